/**
 * Parses and prints MLIR's text form. Read {@link dev.tenon.formats.stablehlo.text.MlirParser}
 * first.
 */
package dev.tenon.formats.stablehlo.text;
