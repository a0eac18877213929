/**
 * Turns one signature of a program into a StableHLO module. Read {@link
 * dev.tenon.formats.stablehlo.write.HloWriter} first.
 */
package dev.tenon.formats.stablehlo.write;
