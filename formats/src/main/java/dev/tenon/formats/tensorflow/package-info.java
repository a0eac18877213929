/**
 * Reads TensorFlow's SavedModels and GraphDefs without TensorFlow. Read {@link
 * dev.tenon.formats.tensorflow.SavedModelReader} first; {@code structure} prepares a graph, {@code
 * graph} walks it, and {@code lower} says what each op means.
 */
package dev.tenon.formats.tensorflow;
