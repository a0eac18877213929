package dev.tenon.driver.run;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Attention;
import dev.tenon.core.nn.Composites.Norm;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Most of the time to a JVM's first answer goes into loading and linking classes. So while the
 * first model is being read, another thread takes a tiny one through the optimizer and the engine.
 */
public final class WarmUp {
  private static final AtomicBoolean STARTED = new AtomicBoolean();
  private static final int WIDTH = 16;

  private WarmUp() {}

  /** Returns at once, and does nothing after the first call or on a single processor. */
  public static void start() {
    if (Runtime.getRuntime().availableProcessors() == 1 || STARTED.getAndSet(true)) return;
    Thread.ofPlatform()
        .daemon()
        .inheritInheritableThreadLocals(false)
        .name("tenon-warm-up")
        .start(WarmUp::run);
  }

  static Map<String, Tensor> run() {
    Builder b = new Builder();
    Value x = b.parameter(new TensorType(DType.F32, Shape.partial(-1, WIDTH)));
    Value ones = b.add(b.zeros(DType.F32, Shape.of(WIDTH)), b.scalar(DType.F32, 1));
    Value filter = Value.of(Tensor.ofDoubles(TensorType.of(DType.F32, WIDTH, WIDTH), i -> i % 3));
    Value y = b.unary(Unary.Kind.GELU, b.emit(new FullyConnected(x, filter, ones)));
    Value context = b.emit(new Attention(y, x, x, b.scalar(DType.F32, 0), 1));
    Value result = b.emit(new Norm(Norm.Kind.LAYER, b.add(context, x), ones, ones, 1));
    Executable model =
        new Executable(Program.of(b.finish(List.of(result))), Kernels.AUTO, Map.of());
    try (Execution execution = new Execution(model, 1, true)) {
      return execution.call(Map.of("arg0", Tensor.zeros(TensorType.of(DType.F32, 2, WIDTH))));
    }
  }
}
