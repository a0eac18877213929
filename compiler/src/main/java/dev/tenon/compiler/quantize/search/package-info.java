/**
 * Measures the error of a quantized program, and searches for the smallest mix of precisions within
 * an error budget. Read {@link dev.tenon.compiler.quantize.search.Search} first.
 */
package dev.tenon.compiler.quantize.search;
