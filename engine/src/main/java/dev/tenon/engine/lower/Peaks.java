package dev.tenon.engine.lower;

import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.tensor.DType;
import dev.tenon.engine.emit.Element;
import dev.tenon.engine.kernel.PeakKernel;
import dev.tenon.engine.kernel.PeakKernel.Work;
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

  /** The best of many short rounds is one that no other process has interrupted. */
  private static final int ROUNDS = 300;

  private static final int CALLS_IN_ROUND = 20;

  /** Interpreted kernels are too slow for all the rounds. */
  private static final long MOST_NANOS = 500_000_000;

  /** Products that stay in registers, and a copy that stays in the first cache. */
  public static Peaks measure(Resources resources) {
    return new Peaks(
        best(resources, builder -> alone(builder, Work.FLOAT_PRODUCTS)),
        best(
            resources,
            builder ->
                builder.machine().tiles()
                    ? onTiles(builder)
                    : alone(builder, Work.INTEGER_PRODUCTS)),
        best(resources, builder -> alone(builder, Work.COPIES)));
  }

  /** What a step is measured against. */
  public double of(StepInfo step) {
    return step.operations() == 0 ? bytes : step.kernel().startsWith(INTEGER) ? integers : floats;
  }

  private record Load(List<KernelCall> calls, long work) {}

  private static Load alone(PlanBuilder builder, Work work) {
    PeakKernel kernel = new PeakKernel(work);
    View memory = View.allocate(Encoding.F32, PeakKernel.BYTES / Float.BYTES);
    return new Load(
        List.of(KernelCall.of(kernel, List.of(KernelCall.Argument.of(memory)))),
        kernel.amount(builder.machine()));
  }

  /** A deep product of bytes for the tile unit. */
  private static Load onTiles(PlanBuilder builder) {
    Encoding encoding = new Encoding(DType.U8, 0);
    long rows = 32;
    long depth = 2048;
    long columns = 64;
    GemmInput left = GemmInput.of(View.allocate(encoding, rows, depth));
    KernelCall.Argument right = KernelCall.Argument.of(View.allocate(encoding, 2 * columns, depth));
    Gemm product =
        Gemm.packed(builder, left, Gemm.tile(builder, left, columns), Element.F32, right, columns);
    BoundEpilogue sink = BoundEpilogue.plain(View.allocate(Encoding.F32, rows, columns));
    return new Load(product.tasks(sink, 1).getFirst(), 2 * rows * depth * columns);
  }

  private static double best(Resources resources, Function<PlanBuilder, Load> make) {

    try (PlanBuilder builder = new PlanBuilder(resources, 1);
        ThreadPool pool = new ThreadPool(resources, 1)) {
      Load load = make.apply(builder);
      builder.kernels(
          new StepInfo("peak", "", Location.unknown(), 0, 0),
          Collections.nCopies(CALLS_IN_ROUND, load.calls));
      try (Plan plan = builder.finish(List.of(), List.of())) {
        long[] least = {Long.MAX_VALUE};
        long start = System.nanoTime();
        for (int round = 0; round < ROUNDS && System.nanoTime() - start < MOST_NANOS; round++)
          plan.run(List.of(), pool, (_, nanos) -> least[0] = Math.min(least[0], nanos));
        return (double) (CALLS_IN_ROUND * load.work) / (double) least[0];
      }
    }
  }
}
