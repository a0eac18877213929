/**
 * The scalar expressions that fused elementwise ops become, and the register allocation that turns
 * them into vector code. Read {@link dev.tenon.engine.formula.Formula} first.
 */
package dev.tenon.engine.formula;
