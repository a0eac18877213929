/**
 * Reads ONNX models. {@code proto} parses the file, {@code graph} walks its nodes, and {@code
 * lower} says what each op means. Read {@link dev.tenon.formats.onnx.OnnxReader} first.
 */
package dev.tenon.formats.onnx;
