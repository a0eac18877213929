package dev.tenon.engine.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.decompose.WindowDecompositions;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.DepthwiseConv;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.tensor.DType;
import dev.tenon.engine.formula.Combine;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Respells the windows that the sliding kernel does not take, as ops that have tuned steps. */
public final class WindowForms {
  private WindowForms() {}

  /** The op's result in another form, or null if it is best left as it is. */
  public static @Nullable Value of(Windowed op, Builder b) {
    if (op.input().dtype() != DType.F32 || !op.input().shape().isStatic()) return null;
    if (op instanceof Pool pool
        && pool.window().rank() == 3
        && !pool.extents().equals(Windowed.spatial(pool.input())))
      return WindowDecompositions.poolByPlanes(pool, b);
    if (op instanceof DepthwiseConv(var x, var filter, var bias, var window)
        && filter.shape().isStatic()
        && SlidingWindow.of(op, Value.parameter(op.infer()), Combine.SUM) == null)
      return b.emit(new Conv(x, b.transpose(filter, List.of(3, 1, 2, 0)), bias, window));
    return null;
  }
}
