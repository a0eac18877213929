package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.TileUnit;
import dev.tenon.engine.emit.TileUnit.Extent;
import dev.tenon.engine.emit.Word;
import dev.tenon.engine.kernel.GemmKernel.Arguments;
import dev.tenon.engine.kernel.GemmKernel.Run;
import dev.tenon.engine.kernel.Tiling.Tile;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/**
 * A {@link GemmKernel} on the tile unit. Two tiles of each matrix give four of sums, which reach
 * the epilogue through the frame. An open number of rows must be a whole number of tiles.
 */
record AmxGemmKernel(Emitter e, TileUnit unit, Arguments arguments, GemmKernel kernel) {
  private static final int SIDE = 2;
  private static final int FIRST_LEFT = SIDE * SIDE;
  private static final int FIRST_RIGHT = FIRST_LEFT + SIDE;
  private static final int SUMS_STRIDE = SIDE * TileUnit.ROW_BYTES;
  private static final int ROWS_PER_EPILOGUE = 8;

  void emit() {
    Word sums = e.word();
    e.reserve(sums, SIDE * SIDE * TileUnit.MOST_ROWS);
    int size = kernel.tile().rows();
    Word wholeTiles = arguments.wholeTiles().word();
    if (wholeTiles != null) {
      int used = shape(size);
      e.loop(wholeTiles, index -> band(new Tile(index, size, 0, size), used, sums));
      return;
    }
    long ragged = kernel.rows() % size;
    cover(0, kernel.rows() - ragged, sums);
    cover(kernel.rows() - ragged, ragged, sums);
  }

  /** Shaping the tiles is slow, so it is done once for all the bands of one height. */
  private void cover(long first, long rows, Word sums) {
    if (rows == 0) return;
    int used = shape(rows);
    Tiling.cover(e, first, rows, kernel.tile().rows(), down -> band(down, used, sums));
  }

  /** Gives how many tiles of the left matrix a band takes. */
  private int shape(long rows) {
    List<Integer> heights = heights(Math.min(rows, kernel.tile().rows()));
    int steps = kernel.tile().steps();
    List<Extent> extents = new ArrayList<>();
    for (int height : heights)
      extents.addAll(Collections.nCopies(SIDE, new Extent(height, TileUnit.ROW_BYTES)));
    for (int height : heights) extents.add(new Extent(height, 4 * steps));
    extents.addAll(Collections.nCopies(SIDE, new Extent(steps, TileUnit.ROW_BYTES)));
    unit.shape(extents);
    return heights.getLast() == 0 ? 1 : SIDE;
  }

  private void band(Tile down, int used, Word sums) {
    Tiling.cover(
        e,
        0,
        kernel.columns(),
        SIDE * e.lanes(),
        across -> {
          e.scope(() -> accumulate(down, across, used));
          e.scope(() -> spill(across, used, sums));
          Tiling.cover(
              e, 0, down.length(), ROWS_PER_EPILOGUE, part -> finish(down, across, part, sums));
        });
  }

  private int height() {
    return kernel.tile().rows() / SIDE;
  }

  private List<Integer> heights(long rows) {
    int upper = (int) Math.min(rows, height());
    return List.of(upper, (int) rows - upper);
  }

  private void accumulate(Tile down, Tile across, int used) {
    GemmKernel.Left left = kernel.left();
    Word b = e.pointer();
    List<Word> starts = new ArrayList<>();
    for (int i = 0; i < used; i++) {
      Word start = e.pointer(arguments.left());
      if (left.tabled()) {
        e.assign(b, arguments.table());
        down.seek(e, b, 4);
        e.add(start, b.at(4L * i * height()));
      } else {
        down.seek(e, start, left.rowStride());
        e.add(start, (long) i * height() * left.rowStride());
      }
      starts.add(start);
      for (int j = 0; j < across.vectors(e); j++) unit.clear(SIDE * i + j);
    }
    kernel.seekPanel(e, b, arguments, across);
    Word leftStride = e.pointer();
    Word rightStride = e.pointer();
    e.assign(leftStride, left.rowStride());
    e.assign(rightStride, kernel.right().stepStride());
    int steps = kernel.tile().steps();
    List<Run> runs = new ArrayList<>(left.runs());
    runs.add(new Run(runs.removeLast().count() / steps, 4L * steps));
    walk(
        runs,
        starts,
        () -> {
          for (int i = 0; i < used; i++) {
            unit.load(FIRST_LEFT + i, starts.get(i).at(leftStride, 0));
            for (int j = 0; j < across.vectors(e); j++) {
              if (i == 0)
                unit.load(FIRST_RIGHT + j, b.at(rightStride, (long) j * TileUnit.ROW_BYTES));
              unit.addProduct(SIDE * i + j, FIRST_LEFT + i, FIRST_RIGHT + j);
            }
          }
          kernel.prefetch(e, arguments, steps);
          e.add(b, steps * kernel.right().stepStride());
        });
  }

  /** Emits the nested loops, and gives how far they move the pointers. */
  private long walk(List<Run> runs, List<Word> starts, Runnable body) {
    if (runs.isEmpty()) {
      body.run();
      return 0;
    }
    Run run = runs.getFirst();
    e.repeat(
        run.count(),
        () -> {
          long moved = walk(runs.subList(1, runs.size()), starts, body);
          starts.forEach(start -> e.add(start, run.stride() - moved));
        });
    return run.count() * run.stride();
  }

  private void spill(Tile across, int used, Word sums) {
    Word to = e.pointer(sums);
    Word stride = e.pointer();
    e.assign(stride, SUMS_STRIDE);
    for (int i = 0; i < used; i++) {
      for (int j = 0; j < across.vectors(e); j++)
        unit.store(
            to.at(stride, (long) i * height() * SUMS_STRIDE + (long) j * TileUnit.ROW_BYTES),
            SIDE * i + j);
    }
  }

  private void finish(Tile down, Tile across, Tile part, Word sums) {
    List<Cursor.Spot> spots = new ArrayList<>();
    e.scope(
        () -> {
          Word from = e.pointer(sums);
          part.seek(e, from, SUMS_STRIDE);
          for (int row = 0; row < part.length(); row++) {
            for (int v = 0; v < across.vectors(e); v++) {
              Register total = new Register(spots.size());
              e.load(
                  total,
                  from.at((long) row * SUMS_STRIDE + (long) v * TileUnit.ROW_BYTES),
                  Element.F32);
              spots.add(
                  Cursor.Spot.at(
                      total,
                      across.lanesOf(e, v),
                      down.first() + part.first() + row,
                      across.first() + (long) v * e.lanes()));
            }
          }
        });
    new Cursor(e, kernel.epilogue(), arguments.epilogue())
        .move(0, down.index(), down.size())
        .move(0, part.index(), part.size())
        .move(1, across.index(), across.size())
        .finishRows(spots, Cursor.registersFrom(e, spots.size()));
  }
}
