/**
 * Reads and writes StableHLO's portable artifacts, which are MLIR bytecode in the versioned VHLO
 * dialect. Read {@link dev.tenon.formats.stablehlo.bytecode.BytecodeReader} first.
 */
package dev.tenon.formats.stablehlo.bytecode;
