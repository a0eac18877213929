/**
 * How a reference kernel is declared, found and called. Read {@link
 * dev.tenon.core.eval.kernel.Evaluates} first, and then {@link
 * dev.tenon.core.eval.kernel.KernelTable}.
 */
package dev.tenon.core.eval.kernel;
