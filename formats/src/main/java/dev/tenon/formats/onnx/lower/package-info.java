/**
 * What each ONNX op means in Tenon's IR, with one class for each family of ops. {@link
 * dev.tenon.formats.onnx.lower.OnnxLowerings} lists the classes, and {@code MathLowerings} is a
 * short one to copy.
 */
package dev.tenon.formats.onnx.lower;
