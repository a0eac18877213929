/**
 * Prepares a TensorFlow graph for lowering: it rebuilds TensorFlow 1's control flow as branches and
 * loops, and spells out TPU replicas. Read {@link dev.tenon.formats.tensorflow.structure.Graph}
 * first.
 */
package dev.tenon.formats.tensorflow.structure;
