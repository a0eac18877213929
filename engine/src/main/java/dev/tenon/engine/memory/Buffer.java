package dev.tenon.engine.memory;

import java.lang.foreign.MemorySegment;

/** Native memory that a plan works on. Kernels may read a little past its end. */
public final class Buffer extends Lifetime {
  /** Where a buffer is. */
  public enum Space {
    /** In the plan's arena, which it shares with buffers that live at other times. */
    ARENA,
    /** Filled before the first run, and never written again. */
    CONSTANT,
    /** In the memory of a {@link Cache}, which may be elsewhere in each call. */
    CACHE,
    /** The running thread's own memory, which holds nothing from one task to the next. */
    SCRATCH
  }

  private final Space space;
  private final Size bytes;
  private long room;
  private MemorySegment memory = MemorySegment.NULL;

  public Buffer(Space space, long bytes) {
    this(space, Size.of(bytes));
  }

  Buffer(Space space, Size bytes) {
    this.space = space;
    this.bytes = bytes;
  }

  public Space space() {
    return space;
  }

  public long bytes() {
    return bytes.get();
  }

  Size size() {
    return bytes;
  }

  boolean isOpen() {
    return bytes.isOpen();
  }

  /** How many bytes it is placed with. One of open size may have more than it needs at present. */
  public long room() {
    return isOpen() ? room : bytes();
  }

  void reserve(long newRoom) {
    room = newRoom;
  }

  /** Empty until the buffer has been placed. */
  public MemorySegment memory() {
    return memory;
  }

  public void place(MemorySegment start) {
    memory = start.asSlice(0, room());
  }
}
