package dev.tenon.engine.lower;

import dev.tenon.core.diagnostic.Limit;
import dev.tenon.engine.kernel.GemmKernel;
import dev.tenon.engine.kernel.GemmKernel.Run;
import dev.tenon.engine.kernel.GemmTypes;
import dev.tenon.engine.memory.Buffer;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.PlanBuilder;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The left matrix of a product.
 *
 * @param start has the matrix's first element, and its encoding
 * @param line so many rows at a time are evenly spaced
 * @param table each row's offset from the start, unless the rows are evenly spaced
 * @param taps nested loops over the runs of adjacent elements that make up a row
 * @param run the elements of one run
 */
record GemmInput(
    View start, long count, Run line, @Nullable Buffer table, List<Run> taps, Run run) {
  /** A matrix whose elements, unless they are floats, are adjacent along its rows. */
  static GemmInput of(View matrix) {
    return new GemmInput(
        matrix,
        matrix.size(0),
        new Run(matrix.size(0), matrix.stride(0)),
        null,
        List.of(),
        new Run(matrix.size(1), matrix.stride(1)));
  }

  /**
   * The patches of an image.
   *
   * @param pixels a view with an axis for each of the result's, except the channels
   * @param patch a view of the first patch, with adjacent channels last
   */
  static GemmInput patches(PlanBuilder builder, View pixels, View patch) {
    List<Run> taps = new ArrayList<>();
    Run run = new Run(patch.size(-1), patch.encoding().bytes());
    for (int axis = patch.rank() - 2; axis >= 0; axis--) {
      if (patch.size(axis) == 1) continue;
      if (taps.isEmpty() && patch.stride(axis) == run.count() * run.stride())
        run = new Run(run.count() * patch.size(axis), run.stride());
      else taps.addFirst(new Run(patch.size(axis), patch.stride(axis)));
    }
    View even = pixels.reshape(pixels.count());
    return new GemmInput(
        patch,
        pixels.count(),
        even == null
            ? new Run(pixels.size(-1), pixels.stride(pixels.rank() - 1))
            : new Run(even.size(0), even.stride(0)),
        even == null ? offsets(builder, pixels) : null,
        taps,
        run);
  }

  private static Buffer offsets(PlanBuilder builder, View pixels) {
    List<Run> axes =
        IntStream.range(0, pixels.rank())
            .mapToObj(axis -> new Run(pixels.size(axis), pixels.stride(axis)))
            .toList();
    return builder.constant(
        axes,
        4 * pixels.count(),
        memory -> {
          int[] offsets = new int[(int) pixels.count()];
          int filled = 1;
          for (Run axis : axes.reversed()) {
            for (int i = filled; i < filled * axis.count(); i++)
              offsets[i] = Limit.narrow(offsets[i - filled] + axis.stride());
            filled *= (int) axis.count();
          }
          memory.copyFrom(MemorySegment.ofArray(offsets));
        });
  }

  GemmInput at(View otherStart) {
    return new GemmInput(otherStart, count, line, table, taps, run);
  }

  GemmTypes arithmetic() {
    return arithmetic(start.encoding());
  }

  static GemmTypes arithmetic(Encoding encoding) {
    return switch (encoding.storage()) {
      case F32 -> GemmTypes.FLOATS;
      case I16 -> GemmTypes.HALVES;
      case U8 -> GemmTypes.BYTES;
      case I8 -> GemmTypes.SIGNED_BYTES;
      default -> throw new IllegalStateException("no product takes " + encoding);
    };
  }

  GemmKernel.Left left() {
    Run steps =
        new Run(
            Math.ceilDiv(run.count(), arithmetic().perStep()),
            arithmetic() == GemmTypes.FLOATS ? run.stride() : 4);
    return new GemmKernel.Left(
        table != null, line.stride(), Stream.concat(taps.stream(), Stream.of(steps)).toList());
  }
}
