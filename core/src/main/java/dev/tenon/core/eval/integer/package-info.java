/**
 * The reference kernels of quantized ops, which give the same integers as LiteRT's reference
 * kernels. Read {@link dev.tenon.core.eval.integer.IntegerKernels} first.
 */
package dev.tenon.core.eval.integer;
