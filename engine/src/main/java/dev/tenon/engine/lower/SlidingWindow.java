package dev.tenon.engine.lower;

import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Window;
import dev.tenon.core.nn.Windowed;
import dev.tenon.engine.formula.Combine;
import dev.tenon.engine.kernel.SlidingKernel;
import dev.tenon.engine.kernel.SlidingKernel.Slide;
import dev.tenon.engine.lower.TaskSplit.Piece;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import dev.tenon.engine.plan.KernelCall.Argument;
import dev.tenon.engine.plan.PlanBuilder;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * A window that moves over NHWC images, and the calls of {@link SlidingKernel} that move it.
 *
 * <p>The kernel's code leaves out the taps beside the image. The taps above and below it are left
 * out here: output rows whose windows keep the same taps share one call. For a window of three
 * rows, with one row of padding at each end:
 *
 * <pre>
 * output row   input rows   taps   call
 *     0         .  0  1     1, 2   first
 *     1         0  1  2     all    second
 *     2         1  2  3     all    second
 *     3         2  3  .     0, 1   third
 * </pre>
 *
 * @param weights as [row, column, channel], or null for pooling
 */
record SlidingWindow(Slide down, Slide across, Combine combine, @Nullable View weights) {
  /** The kernel has instructions for each tap of a row, so this bounds the size of its code. */
  static final int MOST_TAPS = 128;

  /** A sequence is treated as an image of one row. */
  private static final Slide ONE_ROW = new Slide(1, 1, 1, 1, 1, 0);

  /** Null if a window lies wholly in the padding, or is too large. */
  static @Nullable SlidingWindow of(Windowed op, Value result, Combine combine) {
    int rank = op.explicitWindow().rank();
    if (rank < 1 || rank > 2) return null;
    Slide down = rank == 1 ? ONE_ROW : slide(op, result, 0);
    Slide across = slide(op, result, rank - 1);
    return across.taps() > MOST_TAPS || hasEmptyWindow(down) || hasEmptyWindow(across)
        ? null
        : new SlidingWindow(down, across, combine, null);
  }

  private static Slide slide(Windowed op, Value result, int axis) {
    Window window = op.explicitWindow();
    return new Slide(
        op.input().shape().size(axis + 1),
        result.shape().size(axis + 1),
        Limit.narrow(op.extents().size(axis)),
        window.strides().get(axis),
        window.dilations().get(axis),
        window.before().get(axis));
  }

  private static boolean hasEmptyWindow(Slide slide) {
    return LongStream.range(0, slide.outputs()).anyMatch(at -> slide.tapsInside(at) == 0);
  }

  SlidingWindow with(View other) {
    return new SlidingWindow(down, across, combine, other);
  }

  /** An estimate, with two taps in a cycle and three cycles for the epilogue. */
  long cycles(PlanBuilder builder, BoundEpilogue sink) {
    return sink.output().count()
        / builder.machine().lanes()
        * ((long) down.taps() * across.taps() / 2 + 3);
  }

  /** Cuts each image into bands of output rows, which threads can compute side by side. */
  List<List<KernelCall>> tasks(PlanBuilder builder, View input, BoundEpilogue sink) {
    long count = TaskSplit.count(builder, cycles(builder, sink));
    List<List<KernelCall>> tasks = new ArrayList<>();
    for (long image = 0; image < sink.size(0); image++) {
      for (Piece band : TaskSplit.cut(down.outputs(), Math.ceilDiv(count, sink.size(0)), 1))
        tasks.add(calls(input.pick(0, image), 0, band, sink.pick(0, image)));
    }
    return TaskSplit.bundle(tasks, count);
  }

  /**
   * Computes a band of output rows for some channels of one image.
   *
   * @param input indexed as the whole image is, but only the rows that the band needs are read
   */
  List<KernelCall> calls(View input, long firstChannel, Piece band, BoundEpilogue image) {
    List<KernelCall> calls = new ArrayList<>();
    long stop = band.first() + band.length();
    for (long first = band.first(), end = first + 1; first < stop; first = end++) {
      while (end < stop && keepSameTaps(first, end)) end++;
      calls.add(call(input, firstChannel, new Piece(first, end - first), image));
    }
    return calls;
  }

  private boolean keepSameTaps(long row, long other) {
    return down.firstTap(row) == down.firstTap(other)
        && down.tapsInside(row) == down.tapsInside(other);
  }

  private KernelCall call(View input, long firstChannel, Piece rows, BoundEpilogue image) {
    int firstTap = down.firstTap(rows.first());
    // An axis of size 1 would lose its stride, and so need a kernel of its own. The output rows and
    // the window's rows are therefore declared with size 2, and their true counts are arguments.
    View source =
        input
            .slice(0, down.position(rows.first(), firstTap), 2, down.dilation())
            .insert(0, 2, down.stride() * input.stride(0));
    return image
        .slice(0, rows.first(), 2)
        .call(
            epilogue ->
                new SlidingKernel(
                    combine,
                    BoundEpilogue.access(source),
                    input.encoding().zero(),
                    weights == null ? 0 : weights.stride(1),
                    across,
                    input.size(2),
                    epilogue),
            Argument.of(source),
            weights == null
                ? Argument.of(0)
                : Argument.of(weights.pick(0, firstTap).pick(1, firstChannel)),
            Argument.of(rows.length()),
            Argument.of(down.tapsInside(rows.first())));
  }
}
