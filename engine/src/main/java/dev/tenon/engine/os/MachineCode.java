package dev.tenon.engine.os;

import java.lang.foreign.MemorySegment;

/** Assembled bytes that run at any address: constants, and from {@code entry} on, instructions. */
public record MachineCode(MemorySegment bytes, int entry) {}
