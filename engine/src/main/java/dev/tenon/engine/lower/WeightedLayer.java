package dev.tenon.engine.lower;

import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Op;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Layers;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.formula.Term;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.View;
import java.lang.foreign.MemorySegment;
import java.util.function.LongToDoubleFunction;
import org.jspecify.annotations.Nullable;

/**
 * What the layers with weights have in common, whether they are float, quantized or hybrid: how the
 * input is to be stored, and how a sum of products becomes the result.
 */
final class WeightedLayer {
  private final PlanSite site;
  private final Weighted op;
  final @Nullable Weights filter;
  private @Nullable View inputScales;

  private WeightedLayer(PlanSite site, Weighted op, @Nullable Weights filter) {
    this.site = site;
    this.op = op;
    this.filter = filter;
  }

  /** Null if the layer's types have no tuned kernels. */
  static @Nullable WeightedLayer of(Weighted op, PlanSite site) {
    Weights filter = Weights.of(op);
    Op whole = site.operation().op();
    if (!ValueStorage.fits(op.input())
        || !ElementwiseFormulas.isTuned(op.input())
        || !ElementwiseFormulas.isTuned(site.operation().result())) return null;
    // Blocks that are too odd for a packed product are widened to floats.
    if (whole instanceof Hybrid hybrid && hybrid.hasBlocks() && op.filter().isConstant())
      return new WeightedLayer(site, op, new Weights(Hybrid.floats(op.filter().tensor()), null));
    if (filter == null)
      return whole == op && ValueStorage.fits(op.filter())
          ? new WeightedLayer(site, op, null)
          : null;
    if (whole != op && filter.grid() == null) return null;
    if (whole instanceof Quantized && !op.bias().isConstant()) return null;
    return new WeightedLayer(site, op, whole instanceof Hybrid ? filter.asHybrid() : filter);
  }

  /** How the input of a quantized product is best stored. */
  static Encoding forProduct(Weighted op, Machine machine) {
    Weights filter = Weights.of(op);
    if (machine.dot() == Machine.Dot.NONE) return Encoding.F32;
    if (filter == null || !multipliesBytes(op, filter, machine)) return Encoding.I16;
    DType bytes = machine.dot() == Machine.Dot.SIGNED_BYTES ? DType.I8 : DType.U8;
    int shift = (int) (bytes.min() - op.input().dtype().min());
    return new Encoding(bytes, Affine.of(op.input().type()).zero() + shift);
  }

  private static boolean multipliesBytes(Weighted op, Weights filter, Machine machine) {
    if (machine.dot() != Machine.Dot.HALVES) return filter.fitsBytes();
    // Winograd's method takes no bytes, and in an integer layer it saves more than they would.
    if (op instanceof Layers.Conv conv && op.bias().dtype().isInteger() && Winograd.suits(conv))
      return false;
    return filter.fitsSevenBits();
  }

  /** The input as a product takes it, with adjacent lanes. */
  View productInput() {
    Machine machine = site.builder.machine();
    return input(
        op.input().type().isQuantized()
            ? site.storage.view(op.input(), forProduct(op, machine))
            : site.view(op.input()),
        machine.dot() == Machine.Dot.NONE || filter == null || filter.grid() == null
            ? Encoding.F32
            : Encoding.I16);
  }

  /** The input in whatever encoding it has, with adjacent lanes. */
  View anyInput() {
    return input(site.view(op.input()), Encoding.F32);
  }

  private View input(View view, Encoding rounded) {
    if (!(site.operation().op() instanceof Hybrid hybrid))
      return site.copies.withAdjacentLanes(view);
    DynamicRange range =
        DynamicRange.round(
            site,
            view,
            op instanceof Layers.FullyConnected ? view.rank() - 1 : 1,
            hybrid.asymmetric(),
            rounded);
    inputScales = range.scales();
    return range.steps();
  }

  /** With some output channels of the filter. */
  Gemm product(GemmInput rows, long first, long channels) {
    if (filter != null) return Gemm.of(site.builder, rows, filter, first, channels);
    View weights = site.view(op.filter()).slice(0, first, channels);
    return Gemm.of(
        site.builder,
        rows,
        site.copies.withAdjacentLanes(
            site.copies.reshaped(weights, channels, weights.count() / channels).swap(0, 1)));
  }

  /** The result, from the total of a product on an input of this encoding. */
  Term result(Encoding input) {
    Term total = site.terms.total();
    return result(
        input.equals(Encoding.F32) ? total : total.apply(Lanewise.INT_TO_FLOAT), input.zero());
  }

  /** The result, from a sum over inputs that were each too large by {@code excess}. */
  Term result(Term sum, int excess) {
    Weights weights = filter;
    if (inputScales != null) sum = sum.times(site.leaf(inputScales));
    if (weights == null || weights.grid() == null)
      return op.bias().isAll(0) ? sum : sum.plus(site.real(op.bias()));
    if (!(site.operation().op() instanceof Quantized)) {
      if (excess != 0) {
        long[] surplus = new long[Limit.narrow(op.bias().shape().count())];
        subtractExcess(weights, excess, surplus);
        sum = sum.plus(perChannel(channel -> (double) surplus[(int) channel]));
      }
      double unit = PlanSite.unit(op.input());
      return sum.timesPlus(
          perChannel(channel -> unit * weights.scale(channel)), site.real(op.bias()));
    }
    long[] bias = op.bias().tensor().toLongs();
    if (excess != 0) subtractExcess(weights, excess, bias);
    return sum.plus(perChannel(channel -> (double) bias[(int) channel]))
        .times(
            perChannel(
                channel -> ByteRounding.product(op.input(), weights.scale(channel), site.unit())));
  }

  private static void subtractExcess(Weights weights, int excess, long[] bias) {
    MemorySegment bytes = weights.stored().bytes();
    int[] row = new int[weights.depth()];
    for (int channel = 0; channel < bias.length; channel++) {
      weights.read(bytes, channel, row);
      long sum = 0;
      for (int weight : row) sum += weight;
      bias[channel] -= excess * sum;
    }
  }

  private Term perChannel(LongToDoubleFunction number) {
    float[] values = new float[Limit.narrow(op.bias().shape().count())];
    for (int channel = 0; channel < values.length; channel++)
      values[channel] = (float) number.applyAsDouble(channel);
    return site.leaf(site.builder.constant(Tensor.floats(Shape.of(values.length), values)));
  }

  /** Two for each product, by the model's own definition of the layer. */
  long operations() {
    long pixels =
        (op instanceof Layers.TransposedConv ? op.input() : site.result()).shape().count();
    return 2
        * op.filter().shape().count()
        * (pixels
            / (op instanceof Layers.TransposedConv ? op.input() : site.result()).shape().size(-1));
  }
}
