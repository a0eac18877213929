package dev.tenon.core.eval.hlo;

import dev.tenon.core.eval.kernel.KernelTable;
import java.lang.invoke.MethodHandles;

/** The table of the StableHLO ops that have no region. */
public final class HloKernels {
  public static final KernelTable TABLE =
      KernelTable.scan(
          MethodHandles.lookup(),
          HloCheckKernels.class,
          HloElementwiseKernels.class,
          HloLayoutKernels.class,
          HloLinearKernels.class,
          HloRandomKernels.class);

  private HloKernels() {}
}
