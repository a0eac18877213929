/**
 * Turns a parsed StableHLO module into Tenon's IR, with one class for each family of ops. Read
 * {@link dev.tenon.formats.stablehlo.read.HloImporter} first.
 */
package dev.tenon.formats.stablehlo.read;
