package dev.tenon.core.decompose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Integers.Requantize;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.DepthwiseConv;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Layers.TransposedConv;
import dev.tenon.core.nn.Layout.Unpack;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Window;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Layers in terms of each other. */
final class LayerAlternatives {
  static final List<Rule> RULES =
      List.of(
          Rule.of("byteWeights", Op.class, LayerAlternatives::byteWeights).alsoQuantized(),
          Rule.of("denseByConvolution", Op.Single.class, LayerAlternatives::denseByConvolution)
              .alsoQuantized(),
          Rule.of("meanByPooling", Op.Single.class, LayerAlternatives::meanByPooling)
              .alsoQuantized(),
          Rule.of("productByDense", MatMul.class, LayerAlternatives::productByDense),
          Rule.of("repeatChannels", Op.Single.class, LayerAlternatives::repeatChannels)
              .alsoQuantized(),
          Rule.of("splitGroups", Conv.class, LayerAlternatives::splitGroups),
          Rule.of("separateBias", TransposedConv.class, LayerAlternatives::separateBias));

  private static final Window POINTWISE = Window.of(List.of(1, 1), List.of(1, 1), false);

  /** Bounds the operators that a grouped convolution or a batch of products becomes. */
  private static final int MOST_PIECES = 64;

  private LayerAlternatives() {}

  /** Convolutions had a scale for each channel long before fully connected layers did. */
  private static @Nullable Value denseByConvolution(Op.Single op, RewriteSite site) {
    if (!(op.unwrapped() instanceof FullyConnected layer)
        || !layer.filter().shape().isStatic()
        || (op instanceof Hybrid blocked && blocked.hasBlocks())) return null;
    Builder b = site.builder();
    long depth = layer.filter().shape().size(1);
    if (depth == 0) return null;
    Shape shape = Shape.of(layer.filter().shape().size(0), 1, 1, depth);
    Value filter = reshapedWeights(b, layer.filter(), shape);
    // A hybrid layer rounds each image by its own range, so there a row must be an image.
    Value rows =
        op instanceof Hybrid
            ? b.reshape(layer.input(), -1, 1, 1, depth)
            : b.reshape(layer.input(), 1, 1, -1, depth);
    Conv conv = new Conv(rows, filter, layer.bias(), POINTWISE);
    Op.Single wrapped =
        switch (op) {
          case Quantized q -> new Quantized(conv, q.low(), q.high(), q.storage(), q.quantization());
          case Hybrid hybrid -> new Hybrid(conv, hybrid.asymmetric());
          default -> conv;
        };
    return b.reshapeTo(
        b.emit(wrapped),
        b.extents(layer.input(), 0, layer.input().rank() - 1),
        b.index(shape.size(0)));
  }

  private static Value reshapedWeights(Builder b, Value weights, Shape shape) {
    if (weights.isConstant()) return Value.of(weights.tensor().reshape(shape));
    return weights.producer() instanceof Dequantize(var stored)
            && stored.isConstant()
            && (stored.type().quantization() == null || stored.type().quantization().axis() <= 0)
        ? b.emit(new Dequantize(reshapedWeights(b, stored, shape)))
        : b.reshape(weights, shape.sizes());
  }

  /** Four-bit weights lose nothing in eight. */
  private static @Nullable List<Value> byteWeights(Op op, RewriteSite site) {
    Predicate<Value> narrow = x -> x.isConstant() && x.dtype() == DType.I4;
    if (op.operands().stream().noneMatch(narrow)
        || op.inferAll().stream().anyMatch(type -> type.dtype() == DType.I4)) return null;
    UnaryOperator<Value> widen =
        x ->
            Value.of(
                Tensor.ofLongs(
                    new TensorType(DType.I8, x.shape(), x.type().quantization()),
                    x.tensor().resolved()::getLong));
    return site.builder()
        .emitAll(OpSchema.map(op, x -> narrow.test(x) ? widen.apply(x) : x, r -> r));
  }

  /** Each channel is repeated first, so that the multiplier is 1. */
  private static @Nullable Value repeatChannels(Op.Single op, RewriteSite site) {
    if (!(op.unwrapped() instanceof DepthwiseConv layer) || op instanceof Hybrid) return null;
    Value x = layer.input();
    Dim multiplier = layer.filter().dim(3).over(x.dim(3));
    if (!multiplier.isStatic() || multiplier.is(1) || !x.dim(3).isStatic()) return null;
    Builder b = site.builder();
    Value repeated =
        LayoutAlternatives.pick(
            b, x, 3, layer.filter().shape().size(3), i -> i / multiplier.size());
    return b.emitAll(OpSchema.map(op, each -> each == x ? repeated : each, r -> r)).getFirst();
  }

  private static @Nullable Value splitGroups(Conv op, RewriteSite site) {
    int groups = (int) op.groups();
    if (groups == 1 || groups > MOST_PIECES) return null;
    Builder b = site.builder();
    int channels = op.input().rank() - 1;
    List<Value> inputs = b.split(op.input(), channels, groups);
    List<Value> filters = b.split(op.filter(), 0, groups);
    List<Value> biases = b.split(op.bias(), 0, groups);
    return b.concat(
        IntStream.range(0, groups)
            .mapToObj(
                i -> b.emit(new Conv(inputs.get(i), filters.get(i), biases.get(i), op.window())))
            .toList(),
        channels);
  }

  private static @Nullable Value separateBias(TransposedConv op, RewriteSite site) {
    if (op.bias().isAll(0) || !op.bias().shape().isStatic()) return null;
    Builder b = site.builder();
    Value none = b.zeros(op.bias().dtype(), op.bias().shape());
    return b.add(
        b.emit(new TransposedConv(op.input(), op.filter(), none, op.outputShape(), op.window())),
        op.bias());
  }

  /** A product of stacks of matrices is a fully connected layer for each. */
  private static @Nullable Value productByDense(MatMul op, RewriteSite site) {
    Shape result = site.shape();
    Shape batch = result.slice(0, result.rank() - 2);
    if (!op.lhs().dtype().isFloat()
        || !result.isStatic()
        || batch.count() == 0
        || batch.count() > MOST_PIECES) return null;
    Builder b = site.builder();
    BiFunction<Value, Boolean, List<Value>> matrices =
        (x, swap) -> {
          Value rows = swap ? b.moveAxis(x, x.rank() - 1, x.rank() - 2) : x;
          Value whole =
              b.broadcastTo(
                  rows,
                  b.vector(b.indices(batch.sizes()), b.extents(rows, x.rank() - 2, x.rank())));
          return b.emitAll(
              new Unpack(b.flatten(whole, batch.rank(), batch.rank() + 1), 0, (int) batch.count()));
        };
    List<Value> left = matrices.apply(op.lhs(), op.transposeLhs());
    List<Value> right = matrices.apply(op.rhs(), !op.transposeRhs());
    Value none = b.zeros(op.lhs().dtype(), result.from(result.rank() - 1));
    List<Value> products =
        IntStream.range(0, left.size())
            .mapToObj(i -> b.emit(new FullyConnected(left.get(i), right.get(i), none)))
            .toList();
    return b.reshape(b.concat(products, 0), result.sizes());
  }

  /** A quantized pool keeps its input's scale, so a change of scale rounds once more. */
  private static @Nullable Value meanByPooling(Op.Single op, RewriteSite site) {
    if (!(op.unwrapped() instanceof Reduce(var kind, var x, var axes, var _))
        || kind != Reduce.Kind.MEAN
        || x.rank() != 4
        || !axes.equals(List.of(1, 2))
        || !x.type().expressed().isFloat()
        || !x.shape().slice(1, 3).isStatic()
        || x.shape().slice(1, 3).count() == 0) return null;
    Builder b = site.builder();
    Pool pool = new Pool(Pool.Kind.AVERAGE, x, x.shape().slice(1, 3), POINTWISE);
    Quantization own = x.type().quantization();
    Value mean = b.emit(own == null ? pool : Quantized.of(pool, x.dtype(), own));
    if (op instanceof Quantized q && !q.quantization().equals(own))
      mean = b.emit(new Requantize(mean, q.storage(), q.quantization()));
    return Alternatives.reshaped(b, mean, site.shape());
  }
}
