/**
 * Turns ONNX graphs, subgraphs and local functions into IR, one node at a time. Read {@link
 * dev.tenon.formats.onnx.graph.Scope} first, and {@link dev.tenon.formats.onnx.graph.OnnxNode} to
 * write a lowering.
 */
package dev.tenon.formats.onnx.graph;
