package dev.tenon.engine.lower;

import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.tensor.DType;
import dev.tenon.engine.emit.Element;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import dev.tenon.engine.plan.Plan;
import dev.tenon.engine.plan.PlanBuilder;
import dev.tenon.engine.plan.Resources;
import dev.tenon.engine.plan.StepInfo;
import dev.tenon.engine.plan.ThreadPool;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;

/** The most that one thread achieves here, in operations or bytes for each nanosecond. */
public record Peaks(double floats, double integers, double bytes) {
  static final String INTEGER = "integer";

  private static final int ROUNDS = 40;

  /** Products that fit the first cache, and a copy that fits the second. */
  public static Peaks measure(Resources resources) {
    Encoding integers =
        switch (resources.machine().dot()) {
          case NONE -> Encoding.F32;
          case HALVES -> Encoding.I16;
          case BYTES -> new Encoding(DType.U8, 0);
        };
    return new Peaks(
        best(resources, builder -> product(builder, Encoding.F32)),
        best(resources, builder -> product(builder, integers)),
        best(resources, Peaks::copy));
  }

  /** What a step is measured against. */
  public double of(StepInfo step) {
    return step.operations() == 0 ? bytes : step.kernel().startsWith(INTEGER) ? integers : floats;
  }

  private record Load(List<KernelCall> calls, long work) {}

  private static Load product(PlanBuilder builder, Encoding encoding) {
    boolean onTiles = builder.machine().tiles() && encoding.bytes() == 1;
    long rows = onTiles ? 32 : 24;
    long depth = (onTiles ? 2048 : 256) / encoding.bytes();
    long columns = 64;
    GemmInput left = GemmInput.of(View.allocate(encoding, rows, depth));
    KernelCall.Argument right = KernelCall.Argument.of(View.allocate(encoding, 2 * columns, depth));
    Gemm product =
        Gemm.packed(builder, left, Gemm.tile(builder, left, columns), Element.F32, right, columns);
    BoundEpilogue sink = BoundEpilogue.plain(View.allocate(Encoding.F32, rows, columns));
    return new Load(product.tasks(sink, 1).getFirst(), 2 * rows * depth * columns);
  }

  private static Load copy(PlanBuilder builder) {
    View from = View.allocate(Encoding.F32, builder.machine().cacheBytes() / 16);
    return new Load(
        new Copies(builder, Location.unknown())
            .tasks(from, View.allocate(Encoding.F32, from.count()))
            .getFirst(),
        2 * from.bytes());
  }

  private static double best(Resources resources, Function<PlanBuilder, Load> make) {
    int repeats = 200;
    try (PlanBuilder builder = new PlanBuilder(resources, 1);
        ThreadPool pool = new ThreadPool(resources, 1)) {
      Load load = make.apply(builder);
      builder.kernels(
          new StepInfo("peak", "", Location.unknown(), 0, 0),
          Collections.nCopies(repeats, load.calls));
      try (Plan plan = builder.finish(List.of(), List.of())) {
        long[] least = {Long.MAX_VALUE};
        for (int round = 0; round < ROUNDS; round++)
          plan.run(List.of(), pool, (_, nanos) -> least[0] = Math.min(least[0], nanos));
        return (double) (repeats * load.work) / (double) least[0];
      }
    }
  }
}
