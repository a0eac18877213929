/**
 * Rules that merge a layer with the ops beside it, such as a batch norm into a convolution's
 * weights. {@link dev.tenon.compiler.optimize.fuse.FusePass} lists them, and {@link
 * dev.tenon.compiler.optimize.fuse.WeightRules} is the class to read first.
 */
package dev.tenon.compiler.optimize.fuse;
