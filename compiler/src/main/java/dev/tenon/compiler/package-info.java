/**
 * The optimizer's passes and the order in which they run. Read {@link dev.tenon.compiler.Passes}
 * first; the rules themselves are in the packages under {@code optimize}.
 */
package dev.tenon.compiler;
