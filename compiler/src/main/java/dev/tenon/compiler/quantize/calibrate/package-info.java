/**
 * Runs samples through a float program, and records the ranges and moments that the quantizer
 * needs. Read {@link dev.tenon.compiler.quantize.calibrate.Calibration} first; {@link
 * dev.tenon.compiler.quantize.calibrate.Statistics} is its result.
 */
package dev.tenon.compiler.quantize.calibrate;
