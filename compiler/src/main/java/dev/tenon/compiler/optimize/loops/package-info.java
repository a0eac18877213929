/**
 * Rules that take work out of loops, such as loop-invariant code motion. Read {@link
 * dev.tenon.compiler.optimize.loops.LoopRules} first.
 */
package dev.tenon.compiler.optimize.loops;
