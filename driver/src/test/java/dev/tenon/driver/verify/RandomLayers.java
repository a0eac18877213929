package dev.tenon.driver.verify;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.TransposedConv;
import dev.tenon.core.nn.Rearrangements.BatchToSpace;
import dev.tenon.core.nn.Rearrangements.SpaceToBatch;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.LongUnaryOperator;
import java.util.function.UnaryOperator;
import java.util.stream.LongStream;

/** Layers among the ops that frameworks put around them. */
final class RandomLayers {
  private final RandomGraph graph;
  private final Builder b;

  RandomLayers(RandomGraph graph, Builder b) {
    this.graph = graph;
    this.b = b;
  }

  Value any(Value x) {
    List<UnaryOperator<Value>> kinds =
        List.of(
            this::dilated,
            this::dilated,
            this::transposed,
            this::flattened,
            this::joined,
            this::stored,
            this::rounded,
            this::lookup);
    Value y = graph.pick(kinds).apply(x);
    return graph.oneIn(2) ? y : b.add(b.mul(y, graph.constantFor(y)), graph.constantFor(y));
  }

  /** As TensorFlow writes it, with any crop that leaves a result. */
  private Value dilated(Value x) {
    Check.that(x.rank() == 3 || x.rank() == 4, "not an image");
    List<Integer> block =
        x.rank() == 3 ? List.of(graph.between(2, 3)) : List.of(graph.between(1, 3), 2);
    long[] pads = new long[2 * block.size()];
    long[] crops = new long[pads.length];
    for (int i = 0; i < block.size(); i++) {
      pads[2 * i] = graph.between(0, 2);
      pads[2 * i + 1] = 2L * block.get(i) - (x.dim(i + 1).size() + pads[2 * i]) % block.get(i);
      crops[2 * i] = graph.between(0, 1);
      crops[2 * i + 1] = graph.oneIn(2) ? 0 : block.get(i) - crops[2 * i];
    }
    Value y = b.emit(new SpaceToBatch(x, b.reshape(b.indices(pads), block.size(), 2), block));
    if (x.rank() == 3) y = b.expandDims(y, 1);
    Shape filter = Shape.of(2, x.rank() == 3 ? 1 : graph.between(1, 2), 2, x.shape().size(-1));
    Window window = Window.of(List.of(1, 1), List.of(1, 1), graph.oneIn(4));
    y = b.emit(new Conv(y, graph.constant(filter), graph.constant(Shape.of(2)), window));
    if (x.rank() == 3) y = b.squeeze(y, 1);
    if (graph.oneIn(3)) y = b.relu(b.add(y, graph.constantFor(y)));
    if (graph.oneIn(4))
      y = b.pad(y, LongStream.range(0, 2L * x.rank()).map(i -> i == 3 ? 1 : 0).toArray(), 0);
    return b.emit(new BatchToSpace(y, b.reshape(b.indices(crops), block.size(), 2), block));
  }

  private Value transposed(Value x) {
    Shape shape = Check.rank(x, 4);
    int stride = graph.between(1, 2);
    int extent = graph.between(stride, 3);
    boolean same = graph.oneIn(2);
    LongUnaryOperator wider = size -> size * stride + (same ? 0 : extent - stride);
    Value output =
        b.vector(
            b.extents(x, List.of(0)),
            b.indices(wider.applyAsLong(shape.size(1)), wider.applyAsLong(shape.size(2)), 2));
    return b.emit(
        new TransposedConv(
            x,
            graph.constant(Shape.of(2, extent, extent, shape.size(3))),
            graph.constant(Shape.of(2)),
            output,
            Window.of(List.of(stride, stride), List.of(1, 1), same)));
  }

  private Value dense(Value x) {
    Shape shape = Check.leastRank(x, 2);
    long width = graph.between(1, 3);
    return b.emit(
        new FullyConnected(
            x, graph.constant(Shape.of(width, shape.size(-1))), graph.constant(Shape.of(width))));
  }

  private Value flattened(Value x) {
    Check.leastRank(x, 3);
    Value turned = b.moveAxis(x, x.rank() - 1, graph.between(0, x.rank() - 2));
    return dense(b.reshape(turned, -1, turned.shape().from(graph.between(1, 2)).count()));
  }

  private Value joined(Value x) {
    return b.relu(b.concat(List.of(dense(x), graph.oneIn(4) ? x : dense(x)), x.rank() - 1));
  }

  /** With the quantized weights that fake quantization leaves. */
  private Value stored(Value x) {
    Shape shape = Check.leastRank(x, 2);
    Quantization grid =
        graph.oneIn(2)
            ? Quantization.perTensor(0.01, graph.between(-1, 1))
            : new Quantization(List.of(0.0078125, 0.015625), List.of(0L, 0L), 0, 0);
    Tensor filter =
        Tensor.ofDoubles(
            new TensorType(DType.I8, Shape.of(2, shape.size(-1)), grid),
            _ -> graph.between(-128, 127));
    Tensor bias =
        Tensor.ofDoubles(
            new TensorType(DType.I32, Shape.of(2), Quantization.perTensor(0.01, 0)),
            _ -> graph.between(-99, 99));
    return b.emit(
        new FullyConnected(
            x, b.emit(new Dequantize(Value.of(filter))), b.emit(new Dequantize(Value.of(bias)))));
  }

  private Value rounded(Value x) {
    Value y = x;
    for (int i = 0; i < 2; i++) {
      Quantization grid = Quantization.perTensor(graph.oneIn(6) ? 0.07 : 0.03, 3);
      y = b.emit(new Dequantize(b.emit(new Quantize(y, DType.I8, grid))));
    }
    return y;
  }

  private Value lookup(Value x) {
    Value rows = b.cast(b.clamp(x, 0, 2), DType.I32);
    return b.emit(
        new Gather(
            graph.constant(Shape.of(3, 2)),
            graph.oneIn(2) ? rows : b.cast(b.cast(rows, DType.I64), DType.I32),
            0,
            0));
  }
}
