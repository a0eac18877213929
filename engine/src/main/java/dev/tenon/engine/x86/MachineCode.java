package dev.tenon.engine.x86;

import java.lang.foreign.MemorySegment;

/** Assembled bytes that run at any address: constants, and from {@code entry} on, instructions. */
record MachineCode(MemorySegment bytes, int entry) {}
