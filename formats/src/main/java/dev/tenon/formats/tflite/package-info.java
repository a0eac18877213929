/**
 * LiteRT's .tflite format. Start at {@link dev.tenon.formats.tflite.LiteFormat}, which calls the
 * reader and the writer in the packages below.
 */
package dev.tenon.formats.tflite;
