/**
 * The arithmetic on single numbers that reference kernels share, with their hashes, random bits and
 * Fourier transform. Read {@link dev.tenon.core.eval.math.Scalars} first.
 */
package dev.tenon.core.eval.math;
