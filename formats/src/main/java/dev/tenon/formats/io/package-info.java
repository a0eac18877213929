/**
 * The only code that opens the user's files, so that an output can never replace an input. Read
 * {@link dev.tenon.formats.io.Disk} first for reading, and {@link dev.tenon.formats.io.StagedFile}
 * for writing.
 */
package dev.tenon.formats.io;
