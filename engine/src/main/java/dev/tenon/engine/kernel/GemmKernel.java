package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Operand;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Word;
import dev.tenon.engine.kernel.Tiling.Tile;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;

/**
 * The GEMM microkernel, with the loops that repeat it over a block of the result. The microkernel
 * keeps the sums of one {@link RegisterTile} in registers. A convolution is a GEMM too: each row of
 * its left matrix is some runs of memory around a pixel. The arguments are the left matrix, the
 * table of its rows, the right matrix, what to prefetch, and those of the epilogue, whose axes are
 * row and column.
 *
 * @param prefetchBytes how much to prefetch in the course of the block
 */
public record GemmKernel(
    GemmTypes arithmetic,
    RegisterTile tile,
    long rows,
    long columns,
    Left left,
    Right right,
    long prefetchBytes,
    Epilogue epilogue)
    implements KernelSpec {
  private static final int UNROLL = 4;
  private static final int LINE = 64;

  /** So many positions, so many bytes apart. */
  public record Run(long count, long stride) {}

  /**
   * The left matrix.
   *
   * @param tabled whether a table of 32-bit offsets gives the rows. The stride then holds only
   *     within a line of the image
   * @param runs nested loops through a row, of which the last counts steps of four bytes
   */
  public record Left(boolean tabled, long rowStride, List<Run> runs) {
    public long steps() {
      return runs.stream().mapToLong(Run::count).reduce(1, Math::multiplyExact);
    }
  }

  /**
   * The right matrix, in panels as wide as the tile.
   *
   * @param element how the lanes of one step are stored
   */
  public record Right(Element element, long stepStride, long panelStride) {}

  record Arguments(Word left, Word table, Word right, Word ahead, List<Word> epilogue) {}

  @Override
  public void emit(Emitter e) {
    Word a = e.argument();
    Word table = e.argument();
    Word b = e.argument();
    Word ahead = e.argument();
    List<Word> rest = epilogue.arguments(e);
    Arguments arguments = new Arguments(a, table, b, e.pointer(ahead), rest);
    if (tile.steps() > 1) {
      new AmxGemmKernel(e, e.tiles(), arguments, this).emit();
      return;
    }
    Tiling.cover(
        e,
        0,
        rows,
        tile.rows(),
        down ->
            Tiling.cover(
                e,
                0,
                columns,
                tile.vectors() * e.lanes(),
                across -> e.apart(new TileCode(e, arguments, down, across, this)::emit)));
  }

  void seekPanel(Emitter e, Word pointer, Arguments arguments, Tile across) {
    e.assign(pointer, arguments.right);
    Word panel = across.index();
    if (panel != null) e.add(pointer, panel, right.panelStride);
    e.add(pointer, across.first() / across.size() * right.panelStride);
  }

  /** Prefetches the share that falls to so many steps of one tile. */
  void prefetch(Emitter e, Arguments arguments, int steps) {
    long tiles =
        Math.ceilDiv(rows, tile.rows()) * Math.ceilDiv(columns, (long) tile.vectors() * e.lanes());
    long ahead = Math.ceilDiv(prefetchBytes * steps, tiles * Math.max(1, left.steps()));
    for (long offset = 0; offset < ahead; offset += LINE) e.prefetch(arguments.ahead.at(offset));
    e.add(arguments.ahead, ahead);
  }

  private record TileCode(
      Emitter e, Arguments arguments, Tile down, Tile across, GemmKernel kernel) {
    void emit() {
      for (int sum = 0; sum < sums(); sum++) e.move(new Register(sum), Operand.Constant.of(0));
      e.scope(this::accumulate);
      Cursor cursor =
          new Cursor(e, kernel.epilogue, arguments.epilogue)
              .move(0, down.index(), down.size())
              .move(1, across.index(), across.size());
      List<Cursor.Spot> spots = new ArrayList<>();
      for (int row = 0; row < down.length(); row++) {
        for (int v = 0; v < across.vectors(e); v++) {
          spots.add(
              Cursor.Spot.at(
                  sum(row, v),
                  across.lanesOf(e, v),
                  down.first() + row,
                  across.first() + (long) v * e.lanes()));
        }
      }
      cursor.finish(spots, Cursor.registersFrom(e, sums()));
    }

    private int sums() {
      return down.length() * across.vectors(e);
    }

    private Register sum(int row, int vector) {
      return new Register(row * across.vectors(e) + vector);
    }

    private void accumulate() {
      Word a = e.pointer(arguments.left);
      Word b = e.pointer();
      List<Operand.Memory> starts = new ArrayList<>();
      if (kernel.left.tabled) {
        e.assign(b, arguments.table);
        down.seek(e, b, 4);
      } else {
        down.seek(e, a, kernel.left.rowStride);
      }
      for (int row = 0; row < down.length(); row++) {
        if (kernel.left.tabled) {
          Word offset = e.pointer();
          e.assign(offset, 0);
          e.add(offset, b.at(4L * row));
          starts.add(a.at(offset, 0));
        } else {
          starts.add(a.at(row * kernel.left.rowStride));
        }
      }
      kernel.seekPanel(e, b, arguments, across);
      walk(kernel.left.runs, a, b, starts);
    }

    /** Emits the nested loops, and gives how far they move the left pointer. */
    private long walk(List<Run> runs, Word a, Word b, List<Operand.Memory> starts) {
      Run run = runs.getFirst();
      if (runs.size() > 1) {
        e.repeat(
            run.count,
            () -> e.add(a, run.stride - walk(runs.subList(1, runs.size()), a, b, starts)));
      } else {
        e.repeat(run.count / unroll(), () -> steps(unroll(), run.stride, a, b, starts));
        steps((int) (run.count % unroll()), run.stride, a, b, starts);
      }
      return run.count * run.stride;
    }

    private int unroll() {
      return e.machine().unrolls() ? UNROLL : 1;
    }

    private void steps(int count, long stride, Word a, Word b, List<Operand.Memory> starts) {
      for (int step = 0; step < count; step++) {
        step(starts, step * stride, b.at(step * kernel.right.stepStride));
      }
      kernel.prefetch(e, arguments, count);
      e.add(a, count * stride);
      e.add(b, count * kernel.right.stepStride);
    }

    /** The shorter side of the tile waits in registers while the other passes through one. */
    private void step(List<Operand.Memory> starts, long offset, Operand.Memory b) {
      int rows = down.length();
      int vectors = across.vectors(e);
      Element element = kernel.right.element;
      BiConsumer<Register, Integer> loadLeft =
          (to, row) -> e.broadcast(to, starts.get(row).plus(offset), Element.F32);
      BiConsumer<Register, Integer> loadRight =
          (to, v) -> e.load(to, b.plus((long) v * e.lanes() * element.bytes()), element);
      boolean rightWaits = vectors <= rows;
      int waiting = Math.min(rows, vectors);
      Register passing = new Register(sums() + waiting);
      for (int i = 0; i < waiting; i++)
        (rightWaits ? loadRight : loadLeft).accept(new Register(sums() + i), i);
      for (int j = 0; j < Math.max(rows, vectors); j++) {
        (rightWaits ? loadLeft : loadRight).accept(passing, j);
        for (int i = 0; i < waiting; i++) {
          Register held = new Register(sums() + i);
          Register spare = new Register(passing.id() + 1);
          if (rightWaits) multiply(sum(j, i), passing, held, spare);
          else multiply(sum(i, j), held, passing, spare);
        }
      }
    }

    private void multiply(Register sum, Register a, Register b, Register spare) {
      switch (kernel.arithmetic) {
        case FLOATS -> e.addProduct(sum, a, b);
        case BYTES -> e.dotBytes(sum, a, b);
        case HALVES -> {
          e.apply(Lanewise.DOT_HALVES, spare, a, b);
          e.apply(Lanewise.INT_ADD, sum, sum, spare);
        }
      }
    }
  }
}
