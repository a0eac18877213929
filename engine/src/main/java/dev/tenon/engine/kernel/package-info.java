/**
 * The kernels, each written once for all back ends: GEMM microkernels, sliding windows, elementwise
 * and row loops, transposes and Winograd transforms. Read {@link dev.tenon.engine.kernel.MapKernel}
 * first, which is the simplest that ends in an epilogue.
 */
package dev.tenon.engine.kernel;
