package dev.tenon.compiler.optimize.fuse;

import static java.util.Objects.requireNonNull;

import dev.tenon.compiler.optimize.match.Match;
import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.DepthwiseConv;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layers.TransposedConv;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Folds constant scales and shifts, and so batch norm, into the layer beside them. */
final class WeightRules {
  static final List<Rule> RULES =
      List.of(
          Rule.of("biasPastSum", Binary.class, WeightRules::biasPastSum)
              .summary(
                  "`(layer + y) + c` becomes `(layer + c) + y`, so that the constant can join the bias"),
          Rule.of("foldIntoWeights", Binary.class, WeightRules::foldIntoWeights)
              .summary(
                  "A scale or shift by one constant per channel, such as batch norm, joins the layer before it"),
          Rule.of("foldScaleAhead", Weighted.class, WeightRules::foldScaleAhead)
              .summary("A scale by one constant per channel joins the layer after it"),
          Rule.of("foldShiftAhead", Weighted.class, WeightRules::foldShiftAhead)
              .summary(
                  "A shift by one constant per channel joins the bias of an unpadded layer after it"),
          Rule.exact("matMulToFullyConnected", MatMul.class, WeightRules::matMulToFullyConnected)
              .summary("A product with a constant matrix becomes a dense layer"),
          Rule.exact("groupsToDepthwise", Conv.class, WeightRules::groupsToDepthwise)
              .summary(
                  "A convolution with one input channel in each group becomes a depthwise one"),
          Rule.of("negateWeights", Op.Single.class, WeightRules::negateWeights)
              .summary("`-layer` and `c - layer` become a layer with negated weights"),
          Rule.exact("reorderWeights", Gather.class, WeightRules::reorderWeights)
              .summary("A constant reordering of channels joins the layer before it"));

  /** Weights of this size may be copied to save an op. */
  private static final long SMALL_BYTES = 16 << 10;

  private WeightRules() {}

  /** Runtimes pack a layer's weights ahead, and can add a bias to it. */
  private static @Nullable Value matMulToFullyConnected(MatMul op, RewriteSite site) {
    Value rhs = op.rhs();
    int extra = rhs.rank() - 2;
    boolean stored =
        rhs.isConstant()
            || (rhs.producer() instanceof Dequantize(var q)
                && q.isConstant()
                && op.transposeRhs()
                && extra == 0);
    if (!stored
        || !rhs.dtype().isFloat()
        || rhs.shape().count() == 0
        || rhs.rank() > op.lhs().rank()
        || rhs.shape().slice(0, extra).count() != 1) {
      return null;
    }
    Builder b = site.builder();
    Value matrix = extra == 0 ? rhs : b.reshape(rhs, rhs.shape().from(extra).sizes());
    Value filter = op.transposeRhs() ? matrix : b.moveAxis(matrix, 1, 0);
    int last = op.lhs().rank() - 1;
    Value x = op.transposeLhs() ? b.moveAxis(op.lhs(), last, last - 1) : op.lhs();
    return b.emit(new FullyConnected(x, filter, b.zeros(rhs.dtype(), Shape.of(filter.dim(0)))));
  }

  /**
   * With one finite constant per channel, (xW + b) + c is xW + (b + c), and (xW + b) * c is x(W *
   * c) + b * c. The layer may be seen through a reshape, as after an einsum or a 1-D convolution.
   */
  private static @Nullable Value foldIntoWeights(Binary op, RewriteSite site) {
    boolean scales = op.kind() == Binary.Kind.MUL || op.kind() == Binary.Kind.DIV;
    if ((!scales && op.kind() != Binary.Kind.ADD) || !op.rhs().isConstant()) return null;
    Reshapes view = op.lhs().producer() instanceof Reshapes reshapes ? reshapes : null;
    Value result = view == null ? op.lhs() : view.input();
    if (!(result.producer() instanceof Weighted layer) || !result.dim(-1).isStatic()) return null;
    if (!isF32Constant(layer.bias()) || result.type().isQuantized())
      return site.skip("the bias is not an f32 constant");
    if (!Match.isFiniteConstant(op.rhs())
        || (op.kind() == Binary.Kind.DIV
            && !op.rhs().tensor().allMatch(x -> Math.abs(x) > 1e-20))) {
      return site.skip("the constant is not finite, or divides by zero");
    }
    Builder b = site.builder();
    Value c = Match.perChannel(b, op.rhs(), op.lhs().shape(), result.dim(-1).size());
    if (c == null) return site.skip("the constant is not one number per channel");
    if (!site.absorbs(op.lhs()) || !site.absorbs(result))
      return site.skip("the layer's result is used elsewhere");
    Value gain = op.kind() == Binary.Kind.DIV ? b.div(b.like(c, 1), c) : c;
    Value filter =
        scales ? scaled(layer.filter(), layer.filterOutputAxis(), gain, site) : layer.filter();
    if (filter == null) return null;
    Value folded = b.emit(layer.with(filter, b.binary(op.kind(), layer.bias(), c)));
    return view == null ? folded : Match.again(b, view, folded);
  }

  /** A pixel shuffle reorders the channels of the layer before it in this way. */
  private static @Nullable Value reorderWeights(Gather op, RewriteSite site) {
    Value result = op.input();
    Value order = op.indices();
    if (!(result.producer() instanceof Weighted layer)
        || op.axis() != result.rank() - 1
        || !order.isConstant()
        || !order.shape().equals(layer.bias().shape())
        || op.batchAxes() != 0
        || !order.tensor().allMatch(i -> i >= 0 && i < order.dim(0).size())) return null;
    if (layer instanceof DepthwiseConv || (layer instanceof Conv conv && conv.groups() > 1))
      return site.skip("the convolution is grouped");
    if (!isF32Constant(layer.filter()) || !isF32Constant(layer.bias()))
      return site.skip("the weights are not f32 constants");
    if (site.uses(layer.filter()) > 1 && layer.filter().type().byteSize() > SMALL_BYTES)
      return site.skip("the weights are shared, and would be stored twice");
    if (!site.absorbs(result)) return site.skip("the layer's result is used elsewhere");
    Builder b = site.builder();
    return b.emit(layer.with(b.gather(layer.filter(), order, 0), b.gather(layer.bias(), order, 0)));
  }

  /** A recurrent cell adds its bias to the sum of two products. */
  private static @Nullable Value biasPastSum(Binary op, RewriteSite site) {
    Binary sum = Match.binary(op.lhs(), Binary.Kind.ADD);
    if (op.kind() != Binary.Kind.ADD || sum == null || !Match.isFiniteConstant(op.rhs()))
      return null;
    for (int side = 0; side < 2; side++) {
      Value result = sum.operands().get(side);
      if (!(result.producer() instanceof Weighted layer) || !isF32Constant(layer.bias())) continue;
      Builder b = site.builder();
      Value c = Match.perChannel(b, op.rhs(), result.shape(), layer.bias().dim(0).size());
      if (c != null
          && c.tensor().allMatch(x -> Math.abs(x) <= Match.MOST_CANCELLED)
          && site.absorbs(result)
          && site.absorbs(op.lhs()))
        return b.add(
            b.emit(layer.with(layer.filter(), b.add(layer.bias(), c))),
            sum.operands().get(1 - side));
    }
    return null;
  }

  private static @Nullable Value negateWeights(Op.Single op, RewriteSite site) {
    Value result =
        switch (op) {
          case Unary(var kind, var x) when kind == Unary.Kind.NEG -> x;
          case Binary(var kind, var c, var x) when kind == Binary.Kind.SUB && c.isConstant() -> x;
          default -> null;
        };
    if (result == null
        || !(result.producer() instanceof Weighted layer)
        || !isF32Constant(layer.bias())
        || !site.absorbs(result)) return null;
    Builder b = site.builder();
    Value minusOnes = Value.of(Tensor.scalar(DType.F32, -1).splat(layer.bias().shape()));
    Value filter = scaled(layer.filter(), layer.filterOutputAxis(), minusOnes, site);
    if (filter == null) return null;
    Value negated = b.emit(layer.with(filter, b.neg(layer.bias())));
    return op instanceof Binary difference ? b.add(negated, difference.lhs()) : negated;
  }

  private static @Nullable Value foldScaleAhead(Weighted op, RewriteSite site) {
    Value c = perInputChannel(op, Binary.Kind.MUL, site);
    if (c == null) return null;
    Builder b = site.builder();
    Value filter = scaled(op.filter(), op.filter().rank() - 1, c, site);
    return filter == null ? null : b.emit(onSource(op.with(filter, op.bias()), b));
  }

  private static @Nullable Value foldShiftAhead(Weighted op, RewriteSite site) {
    if (op instanceof TransposedConv) return null;
    Value c = perInputChannel(op, Binary.Kind.ADD, site);
    if (c == null) return null;
    if (op instanceof Windowed windowed && isPadded(windowed))
      return site.skip("the padding would not be shifted");
    Builder b = site.builder();
    Value terms = b.mul(op.filter(), c);
    List<Integer> summed = Axes.others(List.of(op.filterOutputAxis()), terms.rank());
    Value size = b.reduce(Reduce.Kind.SUM, b.unary(Unary.Kind.SQUARE, terms), summed, false);
    if (!size.isConstant() || !size.tensor().allMatch(x -> Math.sqrt(x) <= Match.MOST_CANCELLED))
      return site.skip("the shift is so large that digits would cancel");
    Value bias = b.add(op.bias(), b.reduce(Reduce.Kind.SUM, terms, summed, false));
    return b.emit(onSource(op.with(op.filter(), bias), b));
  }

  private static boolean isPadded(Windowed op) {
    return op.window().hasExplicitPadding() || (op.window().same() && op.extents().count() > 1);
  }

  /** The constant of the op before the layer, as a vector along the filter's last axis. */
  private static @Nullable Value perInputChannel(Weighted op, Binary.Kind kind, RewriteSite site) {
    Binary before = Match.binary(unflattened(op), kind);
    if (before == null
        || !Match.isFiniteConstant(before.rhs())
        || !isF32Constant(op.filter())
        || !isF32Constant(op.bias())
        || !op.input().dim(-1).isStatic()
        || op.filter().tensor().count() == 0) return null;
    Builder b = site.builder();
    long channels = op.input().dim(-1).size();
    long depth = op.filter().shape().size(-1);
    Value c = Match.perChannel(b, before.rhs(), before.lhs().shape(), channels);
    if (c == null) return site.skip("the constant is not one number per channel");
    if (!site.absorbs(op.input()) || !site.absorbs(unflattened(op)))
      return site.skip("the layer's input is used elsewhere");
    if (before.rhs().tensor().count() == 1)
      return Value.of(before.rhs().tensor().splat(Shape.of(depth)));
    if (depth < channels) return site.skip("the convolution is grouped");
    // A depthwise filter has several neighbouring outputs for each input.
    return Value.of(c.tensor().gather(Shape.of(depth), i -> i / (depth / channels)));
  }

  /** The layer's input, before any reshape. */
  private static Value unflattened(Weighted layer) {
    return layer.input().producer() instanceof Reshapes view ? view.input() : layer.input();
  }

  /** The layer on the operand of the op before it. */
  private static Weighted onSource(Weighted layer, Builder b) {
    Value before = requireNonNull(unflattened(layer).producer()).operands().getFirst();
    Value source =
        layer.input().producer() instanceof Reshapes view ? Match.again(b, view, before) : before;
    return (Weighted)
        OpSchema.map(layer, each -> each == layer.input() ? source : each, region -> region);
  }

  /** The filter times one gain for each position along an axis, or null with a reason. */
  private static @Nullable Value scaled(Value filter, int axis, Value gains, RewriteSite site) {
    Value stored = filter.producer() instanceof Dequantize(var input) ? input : filter;
    if (!stored.isConstant()) return site.skip("the weights are not constant");
    if (site.uses(stored) * site.uses(filter) > 1 && stored.type().byteSize() > SMALL_BYTES)
      return site.skip("the weights are shared, and would be stored twice");
    Builder b = site.builder();
    if (stored.type().isQuantized()) {
      Tensor rescaled = QuantizedWeights.rescale(stored.tensor(), axis, gains.tensor().toDoubles());
      return rescaled == null
          ? site.skip("the quantized weights cannot take these gains")
          : b.emit(new Dequantize(Value.of(rescaled)));
    }
    if (stored.dtype() != DType.F32) return site.skip("the weights are not f32");
    if (!gains.tensor().allMatch(gain -> Math.abs(gain) < 0x1p60))
      return site.skip("a gain is extreme");
    return b.mul(filter, b.along(axis, filter.rank(), gains));
  }

  private static boolean isF32Constant(Value value) {
    return value.isConstant() && value.dtype() == DType.F32;
  }

  private static @Nullable Value groupsToDepthwise(Conv op, RewriteSite site) {
    if (op.window().rank() != 2
        || op.groups() == 1
        || !op.filter().dim(3).is(1)
        || !op.filter().isConstant()) return null;
    Builder b = site.builder();
    Value filter = b.transpose(op.filter(), List.of(3, 1, 2, 0));
    return b.emit(new DepthwiseConv(op.input(), filter, op.bias(), op.window()));
  }
}
