/**
 * The ops of Tenon's own dialect, into which every format is read. Each op is a record in the file
 * of its kind, and {@link dev.tenon.core.nn.Layers} is the file to read first.
 */
package dev.tenon.core.nn;
