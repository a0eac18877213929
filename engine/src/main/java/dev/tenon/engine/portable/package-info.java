/**
 * The back end for any processor, which interprets kernels in Java. Read {@link
 * dev.tenon.engine.portable.Portable} first.
 */
package dev.tenon.engine.portable;
