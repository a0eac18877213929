/**
 * The back end that emits AArch64 machine code for NEON and its dot-product extension. Read {@link
 * dev.tenon.engine.arm.Arm} first.
 */
package dev.tenon.engine.arm;
