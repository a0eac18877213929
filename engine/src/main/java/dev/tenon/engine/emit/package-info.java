/**
 * The interface between kernels and back ends: a small vector instruction set, and a description of
 * the processor. Read {@link dev.tenon.engine.emit.Emitter} first.
 */
package dev.tenon.engine.emit;
