/**
 * The reference kernels of StableHLO's ops that have no region, written to follow its
 * specification. {@link dev.tenon.core.eval.hlo.HloKernels} lists them, and {@link
 * dev.tenon.core.eval.hlo.HloLayoutKernels} is a short class to read first.
 */
package dev.tenon.core.eval.hlo;
