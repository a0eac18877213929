/**
 * Groups the nodes of a TensorFlow graph as XLA's auto-clustering would. Read {@link
 * dev.tenon.formats.tensorflow.cluster.Clustering} first.
 */
package dev.tenon.formats.tensorflow.cluster;
