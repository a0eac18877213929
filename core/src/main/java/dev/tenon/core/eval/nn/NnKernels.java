package dev.tenon.core.eval.nn;

import dev.tenon.core.eval.kernel.KernelTable;
import java.lang.invoke.MethodHandles;

/** The table of the {@code nn} ops whose results depend only on their operands. */
public final class NnKernels {
  public static final KernelTable TABLE =
      KernelTable.scan(
          MethodHandles.lookup(),
          AudioKernels.class,
          BeamSearchKernels.class,
          CheckKernels.class,
          CompositeKernels.class,
          DetectionKernels.class,
          ElementwiseKernels.class,
          ImageKernels.class,
          IndexingKernels.class,
          LayerKernels.class,
          LayoutKernels.class,
          ProjectionKernels.class,
          RearrangementKernels.class,
          ReductionKernels.class,
          ScatterKernels.class,
          SearchKernels.class,
          SignalKernels.class,
          TextKernels.class);

  private NnKernels() {}
}
