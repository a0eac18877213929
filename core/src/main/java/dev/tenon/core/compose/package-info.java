/**
 * Formulas that take many ops to write and that several readers share, such as an einsum or a
 * triangular solve. Each class writes one through a builder, and {@link
 * dev.tenon.core.compose.Einsum} is a typical one.
 */
package dev.tenon.core.compose;
