package dev.tenon.engine.os;

/** A system's calls for whole pages. Lengths are rounded up to those. */
interface VirtualMemory {
  /** What may be done with a page, other than the reading and writing that it starts with. */
  enum Rights {
    NONE,
    READ_EXECUTE
  }

  int pageBytes();

  /** The address of zeroed pages, or 0 if there is no room. */
  long map(long bytes);

  void unmap(long address, long bytes);

  /** Whether the system allowed it. */
  boolean protect(long address, long bytes, Rights rights);
}
