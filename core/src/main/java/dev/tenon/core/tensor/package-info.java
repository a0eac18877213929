/**
 * Tensors, their types and shapes, and the memory that holds their elements. Read {@link
 * dev.tenon.core.tensor.Tensor} first, and {@link dev.tenon.core.tensor.Dim} for sizes that are
 * known only at run time.
 */
package dev.tenon.core.tensor;
