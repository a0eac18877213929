/**
 * The reference kernels that need a library: regular expressions, hashes, images and protobuf. They
 * live here because core has no dependencies, and the evaluator finds them as a service. Start with
 * {@link dev.tenon.formats.kernel.LibraryKernels}.
 */
package dev.tenon.formats.kernel;
