/**
 * Rewrites a program into the operators that a LiteRT target executes, and encodes them as a
 * .tflite. Read {@link dev.tenon.formats.tflite.write.LiteWriter} first.
 */
package dev.tenon.formats.tflite.write;
