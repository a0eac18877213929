package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Operand.Memory;
import dev.tenon.engine.emit.Word;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.ObjIntConsumer;
import org.jspecify.annotations.Nullable;

/** Covers an extent with a loop over whole tiles, and then one shorter tile. */
final class Tiling {
  /** A tile starts at {@code index * size + first}, where no index counts as 0. */
  record Tile(@Nullable Word index, int size, long first, int length) {
    /** Moves a pointer to the tile's start. */
    void seek(Emitter e, Word pointer, long stride) {
      if (index != null) e.add(pointer, index, size * stride);
      e.add(pointer, first * stride);
    }

    void seek(Emitter e, Word pointer, Amount stride) {
      if (index != null) stride.addTo(e, pointer, index, size);
      stride.addTo(e, pointer, first);
    }

    int vectors(Emitter e) {
      return Math.ceilDiv(length, e.lanes());
    }

    int lanesOf(Emitter e, int vector) {
      return Math.min(e.lanes(), length - vector * e.lanes());
    }
  }

  /** The most vectors of a row that are visited with no loop. */
  static final int UNROLLED_VECTORS = 8;

  private Tiling() {}

  /**
   * Visits some rows of floats side by side, a vector at a time. The body gets the place in each
   * row, and how many of the lanes are within it. The pointers stay as they are.
   */
  static void vectors(Emitter e, int length, List<Word> rows, ObjIntConsumer<List<Memory>> body) {
    cover(
        e,
        0,
        length,
        e.lanes() * UNROLLED_VECTORS,
        tile -> {
          List<Word> starts = tile.index == null ? rows : rows.stream().map(e::pointer).toList();
          if (tile.index != null) {
            for (Word start : starts) e.add(start, tile.index, (long) Float.BYTES * tile.size);
          }
          for (int vector = 0; vector < tile.vectors(e); vector++) {
            long offset = Float.BYTES * (tile.first + (long) vector * e.lanes());
            body.accept(
                starts.stream().map(start -> start.at(offset)).toList(), tile.lanesOf(e, vector));
          }
        });
  }

  static void cover(Emitter e, long first, long extent, int size, Consumer<Tile> body) {
    long whole = extent / size;
    if (whole == 1) e.scope(() -> body.accept(new Tile(null, size, first, size)));
    else e.loop(whole, index -> body.accept(new Tile(index, size, first, size)));
    if (extent % size != 0)
      e.scope(() -> body.accept(new Tile(null, size, first + whole * size, (int) (extent % size))));
  }
}
