/**
 * Rules that canonicalize a program: they drop ops that do nothing, and leave one spelling of the
 * rest for the other passes to match. {@link dev.tenon.compiler.optimize.simplify.SimplifyPass}
 * lists them, and {@link dev.tenon.compiler.optimize.simplify.ArithmeticRules} is the class to read
 * first.
 */
package dev.tenon.compiler.optimize.simplify;
