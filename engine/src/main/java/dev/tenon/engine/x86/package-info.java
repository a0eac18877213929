/**
 * The back end that emits x86-64 machine code for AVX2, AVX-512, VNNI and AMX. Read {@link
 * dev.tenon.engine.x86.X86} first.
 */
package dev.tenon.engine.x86;
