package dev.tenon.engine.lower;

import dev.tenon.core.build.Folding;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.emit.Element;
import dev.tenon.engine.kernel.GemmTypes;
import dev.tenon.engine.lower.TaskSplit.Piece;
import dev.tenon.engine.memory.Buffer;
import dev.tenon.engine.plan.PlanBuilder;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ForkJoinTask;
import java.util.function.Predicate;

/**
 * The layout in which a product streams a filter: panels of some output channels, each a sequence
 * of steps with one element for every channel.
 *
 * @param runLength how many weights meet adjacent inputs; each such run is padded to whole steps
 */
record PackedWeights(
    Weights filter,
    long firstChannel,
    long channels,
    int runLength,
    int width,
    GemmTypes arithmetic) {
  private static final long LEAST_BYTES_FOR_THREAD = 256 << 10;

  Element element() {
    return filter.element(arithmetic);
  }

  private int steps() {
    return filter.depth() / runLength * Math.ceilDiv(runLength, arithmetic.perStep());
  }

  long panelBytes() {
    return (long) steps() * width * element().bytes();
  }

  /** The panels, and after them one byte for {@link #isFinite}. */
  Buffer pack(PlanBuilder builder) {
    return builder.constant(this, Math.ceilDiv(channels, width) * panelBytes() + 1, this::fill);
  }

  /** Whether no packed weight is NaN or infinite. Packing notes it, to spare each plan a scan. */
  static boolean isFinite(Buffer packed) {
    return packed.memory().get(ValueLayout.JAVA_BOOLEAN, packed.bytes() - 1);
  }

  private void fill(MemorySegment target) {
    Tensor columns = Folding.untransposed(filter.stored());
    boolean finite =
        (columns != null && filter.grid() == null && channels == columns.shape().size(1))
            ? fillFromColumns(new Weights(columns, null), target)
            : fillFromRows(target);
    target.set(ValueLayout.JAVA_BOOLEAN, target.byteSize() - 1, finite);
    // Otherwise all the weights would be in memory twice by the time that the last are packed.
    filter.stored().pageOut();
  }

  /** A file often has floats with a column for each channel, which is how a panel wants them. */
  private boolean fillFromColumns(Weights columns, MemorySegment target) {
    MemorySegment bytes = columns.stored().bytes();
    target.asSlice(channels / width * panelBytes()).fill((byte) 0);
    return inParallel(steps(), 1, target, steps -> fillSteps(columns, bytes, steps, target));
  }

  private boolean fillSteps(
      Weights columns, MemorySegment bytes, Piece steps, MemorySegment target) {
    int size = element().bytes();
    int[] row = new int[columns.depth()];
    long panelBytes = panelBytes();
    boolean finite = true;
    for (long step = steps.first(); step < steps.first() + steps.length(); step++) {
      columns.read(bytes, step, row);
      finite &= columns.isFinite(row);
      for (long first = 0, to = step * width * size;
          first < channels;
          first += width, to += panelBytes)
        MemorySegment.copy(
            bytes,
            (step * channels + first) * size,
            target,
            to,
            Math.min(width, channels - first) * size);
    }
    return finite;
  }

  private boolean fillFromRows(MemorySegment target) {
    MemorySegment bytes = filter.stored().bytes();
    return inParallel(channels, width, target, some -> fillPanels(bytes, some, target));
  }

  /** Fills pieces of an extent on all processors, and tells whether each of them gave true. */
  private static boolean inParallel(
      long extent, long unit, MemorySegment target, Predicate<Piece> fill) {
    long count =
        Math.min(
            Runtime.getRuntime().availableProcessors(), target.byteSize() / LEAST_BYTES_FOR_THREAD);
    if (count < 2) return fill.test(new Piece(0, extent));
    List<ForkJoinTask<Boolean>> tasks =
        TaskSplit.cut(extent, count, unit).stream()
            .map(piece -> ForkJoinTask.adapt(() -> fill.test(piece)).fork())
            .toList();
    // A failure frees the target, so it is reported only when no task is still writing.
    tasks.reversed().forEach(ForkJoinTask::quietlyJoin);
    return !tasks.stream().map(ForkJoinTask::join).toList().contains(false);
  }

  private boolean fillPanels(MemorySegment bytes, Piece some, MemorySegment target) {
    int[] row = new int[filter.depth()];
    int[] panel = new int[Math.multiplyExact(steps(), width)];
    int bits = 8 * element().bytes() / arithmetic.perStep();
    boolean finite = true;
    for (long first = some.first(); first < some.first() + some.length(); first += width) {
      Arrays.fill(panel, 0);
      for (int lane = 0; lane < Math.min(width, channels - first); lane++) {
        filter.read(bytes, firstChannel + first + lane, row);
        finite &= filter.isFinite(row);
        if (arithmetic == GemmTypes.FLOATS) scatter(row, panel, lane, width);
        else interleave(row, panel, lane, bits);
      }
      target.asSlice(first / width * panelBytes()).copyFrom(narrow(panel, element().bytes()));
    }
    return finite;
  }

  private static void scatter(int[] row, int[] panel, int lane, int width) {
    for (int i = 0; i < row.length; i++) panel[i * width + lane] = row[i];
  }

  private void interleave(int[] row, int[] panel, int lane, int bits) {
    int perStep = arithmetic.perStep();
    int mask = (1 << bits) - 1;
    int at = lane;
    for (int run = 0; run < row.length; run += runLength) {
      for (int i = 0; i < runLength; i += perStep, at += width) {
        for (int part = 0; part < perStep && i + part < runLength; part++)
          panel[at] |= (row[run + i + part] & mask) << (part * bits);
      }
    }
  }

  private static MemorySegment narrow(int[] words, int bytes) {
    if (bytes == 4) return MemorySegment.ofArray(words);
    if (bytes == 2) {
      short[] halves = new short[words.length];
      for (int i = 0; i < words.length; i++) halves[i] = (short) words[i];
      return MemorySegment.ofArray(halves);
    }
    byte[] quarters = new byte[words.length];
    for (int i = 0; i < words.length; i++) quarters[i] = (byte) words[i];
    return MemorySegment.ofArray(quarters);
  }
}
