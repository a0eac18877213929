/**
 * Reads TensorFlow's stored tensors, from protobuf messages and from checkpoints. Read {@link
 * dev.tenon.formats.tensorflow.data.Checkpoint} first.
 */
package dev.tenon.formats.tensorflow.data;
