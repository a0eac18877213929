/**
 * What each TensorFlow op means in Tenon's IR, with one class for each family of ops. {@link
 * dev.tenon.formats.tensorflow.lower.Lowerings} lists the classes, and {@link
 * dev.tenon.formats.tensorflow.lower.MathOps} is the one to read first.
 */
package dev.tenon.formats.tensorflow.lower;
