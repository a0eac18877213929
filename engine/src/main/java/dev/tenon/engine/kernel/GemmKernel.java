package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Word;
import dev.tenon.engine.kernel.Tiling.Tile;
import java.util.List;
import java.util.Objects;

/**
 * Repeats a GEMM microkernel over a block of the result. A convolution is a GEMM too: each row of
 * its left matrix is some runs of memory around a pixel. The arguments are:
 *
 * <ol>
 *   <li>the left matrix, the table of its rows, the right matrix, and what to prefetch;
 *   <li>if it works in blocks, their number, and how many bytes to prefetch in each step;
 *   <li>if the rows are open, the number of whole tiles and that of the rows after them;
 *   <li>those that are {@link Amount#OPEN} among the left matrix's row stride, the count and the
 *       stride of its steps, and the stride of the right matrix's steps;
 *   <li>those of the epilogue, whose axes are row and column.
 * </ol>
 *
 * @param prefetchBytes how much to prefetch in the course of the block. If it is open, each block
 *     prefetches the next
 * @param inBlocks whether one call covers any number of such blocks side by side. Only such a
 *     kernel may have open numbers
 */
public record GemmKernel(
    GemmTypes arithmetic,
    RegisterTile tile,
    long rows,
    long columns,
    Left left,
    Right right,
    long prefetchBytes,
    boolean inBlocks,
    Epilogue epilogue)
    implements KernelSpec {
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

  record Arguments(
      Word left,
      Word table,
      Word right,
      Word ahead,
      Amount blocks,
      Amount prefetched,
      Amount wholeTiles,
      Amount lastRows,
      Amount rowStride,
      Amount steps,
      Amount leftStep,
      Amount rightStep,
      List<Word> epilogue) {}

  @Override
  public void emit(Emitter e) {
    Arguments arguments = arguments(e);
    Word blocks = arguments.blocks.word();
    if (blocks == null) {
      block(e, arguments);
      return;
    }
    long blockBytes = columns / panelWidth(e) * right.panelStride;
    e.loop(
        blocks,
        _ -> {
          e.assign(arguments.ahead, arguments.right);
          e.add(arguments.ahead, blockBytes);
          block(e, arguments);
          e.add(arguments.right, blockBytes);
          for (int i = 0; i < epilogue.tensors().size(); i++)
            e.add(arguments.epilogue.get(i), columns * epilogue.tensors().get(i).stride(1));
        });
  }

  private Arguments arguments(Emitter e) {
    Word a = e.argument();
    Word table = e.argument();
    Word b = e.argument();
    Word ahead = e.argument();
    Amount blocks = Amount.take(e, inBlocks ? Amount.OPEN : 1);
    Amount prefetched = Amount.take(e, inBlocks ? Amount.OPEN : 0);
    Amount wholeTiles = Amount.take(e, rows == Amount.OPEN ? rows : rows / tile.rows());
    Amount lastRows = Amount.take(e, rows == Amount.OPEN ? rows : rows % tile.rows());
    Amount rowStride = Amount.take(e, left.rowStride);
    Amount steps = Amount.take(e, left.runs.getLast().count);
    Amount leftStep = Amount.take(e, left.runs.getLast().stride);
    Amount rightStep = Amount.take(e, right.stepStride);
    List<Word> rest = epilogue.arguments(e);
    return new Arguments(
        a,
        table,
        b,
        e.pointer(ahead),
        blocks,
        prefetched,
        wholeTiles,
        lastRows,
        rowStride,
        steps,
        leftStep,
        rightStep,
        rest);
  }

  private void block(Emitter e, Arguments arguments) {
    if (tile.steps() > 1) {
      e.scope(new AmxGemmKernel(e, e.tiles(), arguments, this)::emit);
      return;
    }
    Word wholeTiles = arguments.wholeTiles.word();
    if (wholeTiles == null) {
      Tiling.cover(e, 0, rows, tile.rows(), down -> band(e, arguments, down));
      return;
    }
    int height = tile.rows();
    e.ifAtLeast(
        wholeTiles,
        1,
        () -> e.loop(wholeTiles, index -> band(e, arguments, new Tile(index, height, 0, height))));
    // Each height that the last tile can have is in the code, and the first that fits is taken.
    Word rest = OpenTiling.copy(e, Objects.requireNonNull(arguments.lastRows.word()));
    for (int shorter = height - 1; shorter > 0; shorter--) {
      Tile last = new Tile(wholeTiles, height, 0, shorter);
      e.ifAtLeast(
          rest,
          shorter,
          () -> {
            band(e, arguments, last);
            e.assign(rest, 0);
          });
    }
  }

  private void band(Emitter e, Arguments arguments, Tile down) {
    int panels = inBlocks ? tile.panelsFor(e.machine(), arithmetic, down.length()) : 1;
    Tiling.cover(
        e,
        0,
        columns,
        panels * panelWidth(e),
        across -> new Microkernel(e, arguments, down, across, this).emit());
  }

  private int panelWidth(Emitter e) {
    return tile.vectors() * e.lanes();
  }

  void seekPanel(Emitter e, Word pointer, Arguments arguments, Tile across) {
    e.assign(pointer, arguments.right);
    Word index = across.index();
    if (index != null) e.add(pointer, index, across.size() / panelWidth(e) * right.panelStride);
    e.add(pointer, across.first() / panelWidth(e) * right.panelStride);
  }

  /** Prefetches the share that falls to so many steps of one tile. */
  void prefetch(Emitter e, Arguments arguments, int steps) {
    if (prefetchBytes == 0) return;
    boolean open = prefetchBytes == Amount.OPEN;
    // An open share is at most half of what the steps read.
    long ahead = open ? steps * right.stepStride / 2 : fixedShare(e, steps);
    for (long offset = 0; offset < ahead; offset += LINE) e.prefetch(arguments.ahead.at(offset));
    if (open) arguments.prefetched.addTo(e, arguments.ahead, steps);
    else e.add(arguments.ahead, ahead);
  }

  private long fixedShare(Emitter e, int steps) {
    long tiles = Math.ceilDiv(rows, tile.rows()) * Math.ceilDiv(columns, panelWidth(e));
    return Math.ceilDiv(prefetchBytes * steps, tiles * Math.max(1, left.steps()));
  }
}
