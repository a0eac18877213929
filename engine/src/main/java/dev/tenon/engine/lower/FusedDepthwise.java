package dev.tenon.engine.lower;

import dev.tenon.engine.kernel.SlidingKernel.Slide;
import dev.tenon.engine.lower.TaskSplit.Piece;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import dev.tenon.engine.plan.PlanBuilder;
import java.util.ArrayList;
import java.util.List;

/**
 * A convolution and the depthwise convolution after it, as one step. The tensor between them is
 * made a tile at a time in the thread's scratch memory, and is used while it is still in the cache.
 *
 * <pre>
 *                 block 0   block 1      (channels)
 *               +---------+---------+
 *   band 0      | tile    | tile    |
 *   (rows)      +=========+=========+    rows that the windows of both bands read
 *   band 1      | tile    | tile    |
 *               +---------+---------+
 * </pre>
 *
 * <p>Each tile is one task, and spans the image's width. Cutting the channels costs nothing, but
 * the rows between two bands are computed twice, so the channels are cut first.
 *
 * @param producer the first convolution, as a GEMM with a row for each pixel
 */
record FusedDepthwise(
    PlanBuilder builder, ValueStorage.Deferred producer, SlidingWindow window, BoundEpilogue sink) {
  /** Narrower blocks of channels would write only parts of cache lines. */
  private static final int LEAST_BLOCK = 32;

  /** A band has at least this many times as many input rows as it shares with the next. */
  private static final int LEAST_ROWS_PER_SHARED_ROW = 4;

  List<List<KernelCall>> tasks() {
    long cycles = producer.product().cycles() + window.cycles(builder, sink);
    long tasksPerImage = Math.ceilDiv(TaskSplit.count(builder, cycles), sink.size(0));
    List<Piece> blocks = channelBlocks(tasksPerImage);
    List<Piece> bands =
        rowBands(Math.ceilDiv(tasksPerImage, blocks.size()), blocks.getFirst().length());
    List<List<KernelCall>> tasks = new ArrayList<>();
    for (long image = 0; image < sink.size(0); image++) {
      for (Piece band : bands) {
        for (Piece block : blocks) tasks.add(tile(image, band, block));
      }
    }
    return tasks;
  }

  /** A block is a whole number of the GEMM's panels. */
  private List<Piece> channelBlocks(long wanted) {
    long panel = producer.product().panelWidth();
    long channels = sink.size(3);
    return TaskSplit.cut(
        channels,
        Math.max(wanted, tilesToFitCache(channels)),
        Math.ceilDiv(LEAST_BLOCK, panel) * panel);
  }

  private List<Piece> rowBands(long wanted, long blockChannels) {
    Slide down = window.down();
    long sharedRows = (long) (down.taps() - 1) * down.dilation();
    long most = down.inputs() / Math.max(1, LEAST_ROWS_PER_SHARED_ROW * sharedRows);
    return TaskSplit.cut(
        down.outputs(), Math.min(Math.max(wanted, tilesToFitCache(blockChannels)), most), 1);
  }

  /**
   * Into how many tiles so many channels of an image are cut, for each to fill a quarter of the
   * cache.
   */
  private long tilesToFitCache(long channels) {
    long floats = builder.machine().cacheBytes() / 4 / Float.BYTES;
    return Math.ceilDiv(window.down().inputs() * window.across().inputs() * channels, floats);
  }

  /** The input rows that the windows of a band of output rows read. */
  private Piece inputRows(Piece band) {
    Slide down = window.down();
    long top = Math.max(0, down.position(band.first(), 0));
    long end = down.position(band.first() + band.length() - 1, down.taps() - 1) + 1;
    return new Piece(top, Math.min(down.inputs(), end) - top);
  }

  private List<KernelCall> tile(long image, Piece band, Piece block) {
    long height = window.down().inputs();
    long width = window.across().inputs();
    Piece rows = inputRows(band);
    long firstPixel = (image * height + rows.first()) * width;
    long pixels = rows.length() * width;
    View scratch = View.scratch(Encoding.F32, rows.length(), width, block.length());
    BoundEpilogue intoScratch =
        producer
            .sink()
            .slice(0, firstPixel, pixels)
            .slice(1, block.first(), block.length())
            .into(scratch.as(pixels, block.length()));
    List<KernelCall> calls = new ArrayList<>();
    calls.add(producer.product().call(firstPixel, block.first(), intoScratch));
    // The window numbers rows from the top of the image, so this view starts before the scratch.
    View asWholeImage = scratch.slice(0, -rows.first(), height);
    BoundEpilogue target = sink.pick(0, image).slice(2, block.first(), block.length());
    calls.addAll(window.calls(asWholeImage, block.first(), band, target));
    return calls;
  }
}
