/**
 * The immutable IR: a program holds blocks, a block holds operations, and an operation applies an
 * op to values. Read {@link dev.tenon.core.ir.Op} first, and then {@link dev.tenon.core.ir.Block}.
 */
package dev.tenon.core.ir;
