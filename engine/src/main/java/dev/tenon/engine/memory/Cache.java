package dev.tenon.engine.memory;

import dev.tenon.core.tensor.Tensor;
import java.lang.foreign.MemorySegment;

/**
 * The place of a plan's result that is one of its inputs with a small change, as a decoder's keys
 * and values are. It lies outside the arena, in memory that the result keeps. If that result comes
 * back as the input, and no other call has continued from it, nothing is copied.
 */
public sealed interface Cache extends AutoCloseable permits GrowingCache, FixedCache {
  /** The result. */
  View whole();

  /** Puts the input of a call in place, and tells whether the buffer has moved. */
  boolean receive(Tensor input);

  /** The result of the last call. Its elements are gathered only if somebody reads them. */
  Tensor result();

  void copyTo(MemorySegment target);

  @Override
  void close();
}
