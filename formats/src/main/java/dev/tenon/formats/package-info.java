/**
 * Recognizes a model's format, and hands the file to that format's reader or writer. Read {@link
 * dev.tenon.formats.ModelFile} first; each format has a package of its own below this one.
 */
package dev.tenon.formats;
