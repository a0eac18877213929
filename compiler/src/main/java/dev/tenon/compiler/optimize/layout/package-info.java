/**
 * Chooses the order of axes for each tensor, such as NCHW or NHWC, so that the graph transposes as
 * little data as it can. Read {@link dev.tenon.compiler.optimize.layout.LayoutAssignment} first.
 * The other rules here move reshapes until they cancel.
 */
package dev.tenon.compiler.optimize.layout;
