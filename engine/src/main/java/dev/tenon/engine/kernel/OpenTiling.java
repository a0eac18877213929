package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Word;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.IntConsumer;
import java.util.stream.Stream;

/** Covers an extent that is only known at run time, and is at least one. */
final class OpenTiling {
  private OpenTiling() {}

  /**
   * Takes tiles of each size in turn, for as long as they fit, so the body is emitted once for each
   * size. It must move its own pointers on.
   *
   * @param unit how many elements the sizes count in. The last unit may be incomplete
   * @param sizes from the largest down to 1
   */
  static void cover(Emitter e, Word extent, int unit, List<Integer> sizes, IntConsumer body) {
    e.scope(
        () -> {
          Word left = e.pointer(extent);
          for (int size : sizes) {
            e.whileAtLeast(
                left,
                (size - 1) * unit + 1,
                () -> {
                  body.accept(size);
                  e.add(left, (long) -size * unit);
                });
          }
        });
  }

  /** The body is emitted once, and is told where its block starts and how long it is. */
  static void blocks(Emitter e, Word extent, int size, BiConsumer<Word, Word> body) {
    e.scope(
        () -> {
          Word left = copy(e, extent);
          Word first = constant(e, 0);
          e.whileAtLeast(
              left,
              1,
              () -> {
                Word length = copy(e, left);
                e.ifAtLeast(length, size, () -> e.assign(length, size));
                body.accept(first, length);
                e.add(first, size);
                e.add(left, -size);
              });
        });
  }

  /** From a power of two down to 1. */
  static List<Integer> halving(int largest) {
    return Stream.iterate(largest, size -> size > 0, size -> size / 2).toList();
  }

  static Word copy(Emitter e, Word from) {
    Word word = e.word();
    e.assign(word, from);
    return word;
  }

  static Word constant(Emitter e, long value) {
    Word word = e.word();
    e.assign(word, value);
    return word;
  }
}
