/**
 * Turns a float program into one with small weights or integer arithmetic, as a recipe asks for
 * each layer. Read {@link dev.tenon.compiler.quantize.Quantizer} first.
 */
package dev.tenon.compiler.quantize;
