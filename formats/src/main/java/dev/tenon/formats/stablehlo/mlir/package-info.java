/**
 * An MLIR module as plain data, in the one form that text, bytecode and .tflite all share. Read
 * {@link dev.tenon.formats.stablehlo.mlir.MlirOp} first.
 */
package dev.tenon.formats.stablehlo.mlir;
