/**
 * An ONNX file as it is stored, with its weights left in the mapped files. The field numbers are
 * those of onnx.proto. Read {@link dev.tenon.formats.onnx.proto.OnnxModel} first.
 */
package dev.tenon.formats.onnx.proto;
