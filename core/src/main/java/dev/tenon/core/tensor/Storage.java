package dev.tenon.core.tensor;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Where a tensor's elements are. Equality is cheap and never runs a pending computation: equal
 * storage has the same elements, but the same elements may be stored unequally.
 */
sealed interface Storage {
  /** Row-major elements on the heap or in a mapped file. */
  record Dense(MemorySegment data) implements Storage {
    private static final int HASHED_BYTES = 256;

    @Override
    public boolean equals(@Nullable Object other) {
      return this == other || (other instanceof Dense(var theirs) && data.mismatch(theirs) < 0);
    }

    @Override
    public int hashCode() {
      long length = Math.min(data.byteSize(), HASHED_BYTES);
      MemorySegment middle = data.asSlice((data.byteSize() - length) / 2, length);
      return Arrays.hashCode(middle.toArray(ValueLayout.JAVA_BYTE));
    }
  }

  /** One element that stands for all. */
  record Splat(Dense element) implements Storage {}

  /** Elements that are gathered when they are first read, and then kept. */
  final class Lazy implements Storage {
    final Supplier<Tensor> source;
    private volatile @Nullable Dense gathered;

    Lazy(Supplier<Tensor> source) {
      this.source = source;
    }

    Dense dense() {
      Dense dense = gathered;
      if (dense == null) {
        dense = new Dense(source.get().bytes());
        gathered = dense;
      }
      return dense;
    }
  }

  record Strings(List<String> elements) implements Storage {}

  /**
   * Elements that are computed when asked for, and not kept. Weights then pass through any number
   * of transposes and scalings while only the one being written is in memory.
   *
   * @param recipe identifies the computation
   * @param depth the length of the longest chain of pending computations that ends here
   */
  record Pending(Object recipe, List<Tensor> inputs, int depth, Supplier<Tensor> compute)
      implements Storage {
    @Override
    public boolean equals(@Nullable Object other) {
      return this == other
          || (other instanceof Pending theirs
              && recipe.equals(theirs.recipe)
              && inputs.equals(theirs.inputs));
    }

    @Override
    public int hashCode() {
      return 31 * recipe.hashCode() + inputs.hashCode();
    }
  }
}
