package dev.tenon.formats.tflite.write;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.WindowSlices;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Layers.TransposedConv;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Window;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Brings windows into the form of the runtime's 2-D operators, which know only SAME and VALID. */
final class WindowExpansions {
  static final List<Rule> RULES =
      List.of(
          Rule.of("addRow", Op.Single.class, WindowExpansions::addRow),
          Rule.of("separateHybridPadding", Hybrid.class, WindowExpansions::separateHybridPadding)
              .alsoQuantized(),
          Rule.of("separatePadding", Windowed.class, WindowExpansions::separatePadding),
          Rule.of(
                  "separateQuantizedPadding",
                  Quantized.class,
                  WindowExpansions::separateQuantizedPadding)
              .alsoQuantized());

  private WindowExpansions() {}

  private static @Nullable Value addRow(Op.Single op, RewriteSite site) {
    Builder b = site.builder();
    UnaryOperator<Value> tall = x -> b.expandDims(x, 1);
    Op.Single flat =
        switch (op) {
          case Conv(var x, var filter, var bias, var window) when window.rank() == 1 ->
              new Conv(tall.apply(x), tall.apply(filter), bias, window.withUnitAxis(0));
          case Pool(var kind, var x, var extents, var window) when window.rank() == 1 ->
              new Pool(kind, tall.apply(x), extents.padTo(2), window.withUnitAxis(0));
          case TransposedConv(var x, var filter, var bias, var shape, var window)
              when window.rank() == 1 ->
              new TransposedConv(
                  tall.apply(x),
                  tall.apply(filter),
                  bias,
                  b.vector(b.slice(shape, 0, 0, 1), b.index(1), b.slice(shape, 0, 1, 2)),
                  window.withUnitAxis(0));
          default -> null;
        };
    return flat == null ? null : b.squeeze(b.emit(flat), 1);
  }

  /** Padding takes no part in an average, so that is divided by the share of real cells. */
  private static @Nullable Value separatePadding(Windowed op, RewriteSite site) {
    if (!needsPad(op)) return null;
    Builder b = site.builder();
    Value x = op.input();
    boolean average = op instanceof Pool pool && pool.kind() == Pool.Kind.AVERAGE;
    Value fill = b.like(x, op instanceof Pool && !average ? Double.NEGATIVE_INFINITY : 0);
    Value result = b.emit(unpadded(b, op, x, fill));
    if (!average) return result;
    Value ones =
        b.broadcastTo(
            b.like(x, 1), b.vector(b.index(1), b.extents(x, 1, x.rank() - 1), b.index(1)));
    return b.div(result, b.emit(unpadded(b, op, ones, fill)));
  }

  private static @Nullable Value separateHybridPadding(Hybrid op, RewriteSite site) {
    if (!(op.op() instanceof Windowed layer) || !needsPad(layer)) return null;
    Builder b = site.builder();
    return b.emit(
        new Hybrid(unpadded(b, layer, layer.input(), b.like(layer.input(), 0)), op.asymmetric()));
  }

  private static @Nullable Value separateQuantizedPadding(Quantized op, RewriteSite site) {
    if (!(op.op() instanceof Windowed layer)
        || !needsPad(layer)
        || (layer instanceof Pool pool && pool.kind() == Pool.Kind.AVERAGE)) return null;
    TensorType type = layer.input().type().with(Shape.SCALAR);
    Value fill =
        Value.of(
            Tensor.ofLongs(
                type, _ -> layer instanceof Pool ? type.dtype().min() : Affine.of(type).zero()));
    Builder b = site.builder();
    return b.emit(
        new Quantized(
            unpadded(b, layer, layer.input(), fill),
            op.low(),
            op.high(),
            op.storage(),
            op.quantization()));
  }

  private static boolean needsPad(Windowed op) {
    return op.window().hasExplicitPadding()
        || (op.window().same() && !LayerEncoders.isSameSafe(op));
  }

  /** The op with a VALID window, on an input that has been padded as the op would. */
  private static Windowed unpadded(Builder b, Windowed op, Value x, Value fill) {
    Window window = op.window();
    WindowSlices taps = new WindowSlices(window, op.extents());
    List<Value> amounts = new ArrayList<>(List.of(b.indices(0, 0), b.indices(0, 0)));
    for (int axis = 0; axis < window.rank(); axis++) {
      amounts.addAll(amounts.size() - 1, taps.padding(b, b.extent(op.input(), axis + 1), axis));
    }
    Value padded =
        b.emit(new Pad(x, b.reshape(b.vector(amounts.toArray(Value[]::new)), x.rank(), 2), fill));
    return op.with(padded, Window.of(window.strides(), window.dilations(), false));
  }
}
