/**
 * Turns TensorFlow's graphs and functions into IR, one node at a time, with their variables, lists
 * and loops. Read {@link dev.tenon.formats.tensorflow.graph.Importer} first, and {@link
 * dev.tenon.formats.tensorflow.graph.TfNode} to write a lowering.
 */
package dev.tenon.formats.tensorflow.graph;
