/**
 * The reference kernels of the {@code nn} ops whose results depend only on their operands. {@link
 * dev.tenon.core.eval.nn.NnKernels} lists them, and {@link
 * dev.tenon.core.eval.nn.ElementwiseKernels} is the class to read first.
 */
package dev.tenon.core.eval.nn;
