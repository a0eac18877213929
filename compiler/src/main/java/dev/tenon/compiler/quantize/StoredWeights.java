package dev.tenon.compiler.quantize;

import static java.util.Objects.requireNonNull;

import dev.tenon.compiler.quantize.Recipe.Choice;
import dev.tenon.compiler.quantize.calibrate.Distribution;
import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Integers.Reinterpret;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.DoubleConsumer;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The precisions that shrink only constants, and need no calibration. */
final class StoredWeights {
  /** Smaller weights save less than their scales take. */
  static final int LEAST_QUANTIZED = 1024;

  /** Smaller constants save less than the op that widens them takes. */
  private static final int LEAST_HALVED = 64;

  /** A constant that f16 holds worse than this is beyond its range. */
  private static final double MOST_HALF_NOISE = 0.01;

  private static final int MOST_RAW_CHANNELS = 4;

  /**
   * Rounded weights, the bias's correction, and what the input must be multiplied by, if anything.
   */
  @SuppressWarnings("ArrayRecordComponent") // It is never compared.
  private record Stored(
      Tensor integers, double[] shifts, double noise, @Nullable Tensor attenuation) {}

  /**
   * What is rounded for one layer's {@code inputs} serves no other user of the same weights.
   *
   * @param forKernel whether the blocks must suit LiteRT's own kernel
   */
  private record Key(Tensor weights, int axis, Choice choice, boolean inputs, boolean forKernel) {
    Key(Tensor weights, int axis, Choice choice) {
      this(weights, axis, choice, false, false);
    }
  }

  private static final Choice BY_ROWS = new Choice(Precision.WEIGHTS_INT8, false);

  private final Target target;
  private final Vocabulary vocabulary;

  /** A search tries the same choices many times, and layers that share weights should still. */
  private final Map<Key, Stored> cache = new HashMap<>();

  StoredWeights(Target target, Vocabulary vocabulary) {
    this.target = target;
    this.vocabulary = vocabulary;
  }

  /**
   * Emits the op with smaller constants where it can.
   *
   * @param inputs null if they were not observed, or if another layer shares the weights
   * @param noise is told the relative error of each constant that changes
   */
  List<Value> emit(
      Op op, Choice choice, Rounding.@Nullable Inputs inputs, Builder b, DoubleConsumer noise) {
    if (choice.precision() == Precision.FP16) {
      Op halved =
          op instanceof Weighted layer
              ? halve(layer, b, noise)
              : OpSchema.map(
                  op,
                  operand ->
                      operand.isConstant() && operand.shape().count() >= LEAST_HALVED
                          ? halve(operand, b, noise)
                          : operand,
                  region -> region);
      return b.emitAll(target.runs().test(halved) ? halved : op);
    }
    Value weights = weights(op);
    if (weights == null) return b.emitAll(op);
    if (op instanceof Gather gather && vocabulary.isTable(op) && !choice.perTensor())
      return List.of(
          pickRows(gather, store(new Key(weights.tensor(), 0, BY_ROWS), null, noise), b));
    if (op instanceof Gather gather) {
      // The rows are widened after they are picked, so the table never is.
      Stored table =
          store(
              new Key(weights.tensor(), -1, new Choice(Precision.WEIGHTS_INT8, true)), null, noise);
      Gather picked =
          new Gather(
              Value.of(table.integers()), gather.indices(), gather.axis(), gather.batchAxes());
      return List.of(widen(b.emit(picked), weights.dtype(), b));
    }
    int axis =
        op instanceof Weighted layer
            ? layer.filterOutputAxis()
            : choice.precision() == Precision.WEIGHTS_INT4 ? 0 : -1;
    boolean head = vocabulary.isHead(op) && !choice.perTensor();
    boolean forKernel =
        target.multipliesBlocks()
            && choice.precision() == Precision.WEIGHTS_INT4
            && !choice.perTensor()
            && !head
            && op instanceof FullyConnected
            && weights.dtype() == DType.F32
            && WeightScales.suitsKernel(weights.tensor());
    Stored stored =
        head
            ? store(new Key(weights.tensor(), axis, BY_ROWS), null, noise)
            : store(
                new Key(weights.tensor(), axis, choice, inputs != null, forKernel), inputs, noise);
    Op corrected =
        inputs != null && op instanceof Weighted layer ? corrected(layer, stored, b) : op;
    Function<Value, Op> with =
        other ->
            OpSchema.map(
                corrected, operand -> operand == weights ? other : operand, region -> region);
    Value integers = Value.of(stored.integers());
    if ((choice.precision() == Precision.DYNAMIC || forKernel)
        && weights.dtype() == DType.F32
        && op.operands().get(1) == weights
        && hasHybridKernel(op)) {
      Op.Single inner = (Op.Single) with.apply(integers);
      Hybrid hybrid = new Hybrid(inner, !(inner instanceof Conv conv) || Hybrid.isAsymmetric(conv));
      if (target.runs().test(hybrid)) return b.emitAll(hybrid);
    }
    Quantization grid = requireNonNull(integers.type().quantization());
    Value widened =
        grid.blockSize() == 0
            ? widen(integers, weights.dtype(), b)
            : b.cast(b.emit(new Dequantize(integers)), weights.dtype());
    Op plain =
        with.apply(
            widened.shape().equals(weights.shape())
                ? widened
                : b.reshape(widened, weights.shape().sizes()));
    return b.emitAll(target.runs().test(plain) ? plain : op);
  }

  private static Op corrected(Weighted layer, Stored stored, Builder b) {
    Value bias = shifted(layer.bias(), stored.shifts());
    Tensor attenuation = stored.attenuation();
    return attenuation == null
        ? layer.with(layer.filter(), bias)
        : new FullyConnected(b.mul(layer.input(), Value.of(attenuation)), layer.filter(), bias);
  }

  /** A gather takes no table with a scale for each row, so the scales are gathered beside it. */
  private static Value pickRows(Gather gather, Stored table, Builder b) {
    Tensor integers = table.integers();
    List<Double> scales = requireNonNull(integers.type().quantization()).scales();
    DType type = gather.input().dtype();
    Tensor steps =
        integers.as(new TensorType(DType.I8, integers.shape(), Quantization.perTensor(1, 0)));
    Tensor column =
        Tensor.ofDoubles(
            TensorType.of(type, integers.shape().size(0), 1), row -> scales.get((int) row));
    Value rows = b.emit(new Dequantize(b.gather(Value.of(steps), gather.indices(), 0)));
    return b.mul(b.cast(rows, type), b.gather(Value.of(column), gather.indices(), 0));
  }

  /** The constant that an op multiplies by or picks from, if it is worth quantizing. */
  static @Nullable Value weights(Op op) {
    Value weights =
        switch (op) {
          case Weighted layer -> layer.filter();
          case MatMul product -> product.rhs().isConstant() ? product.rhs() : product.lhs();
          case Gather gather -> gather.input();
          default -> null;
        };
    return weights != null
            && weights.isConstant()
            && (weights.dtype() == DType.F32 || weights.dtype() == DType.BF16)
            && weights.shape().count() >= LEAST_QUANTIZED
            && isFinite(weights.tensor())
        ? weights
        : null;
  }

  private static boolean isFinite(Tensor weights) {
    return weights.dtype() == DType.F32
        ? Distribution.isFinite(weights)
        : weights.allMatch(Double::isFinite);
  }

  /**
   * A layer that is depthwise, or that reads a raw image, has too few products to repay rounding
   * its input.
   */
  private static boolean hasHybridKernel(Op op) {
    return op instanceof FullyConnected
        || op instanceof MatMul
        || (op instanceof Conv conv
            && conv.groups() == 1
            && conv.filter().shape().size(-1) > MOST_RAW_CHANNELS
            && conv.window().rank() == 2);
  }

  private Stored store(Key key, Rounding.@Nullable Inputs inputs, DoubleConsumer noise) {
    Stored stored = cache.computeIfAbsent(key, _ -> round(key, inputs));
    noise.accept(stored.noise());
    return stored;
  }

  private static Stored round(Key key, Rounding.@Nullable Inputs inputs) {
    WeightMatrix filter = new WeightMatrix(key.weights(), key.axis());
    boolean perTensor = key.choice().perTensor();
    boolean narrow = key.choice().precision() == Precision.WEIGHTS_INT4;
    boolean searches =
        (key.choice().precision() == Precision.DYNAMIC || inputs != null)
            && filter.size() <= IntegerLayer.MOST_SEARCHED;
    Salience salience =
        narrow && !perTensor && inputs != null ? Salience.of(inputs).orElse(null) : null;
    if (salience != null) salience.amplify(filter);
    WeightScales scales =
        narrow
            ? WeightScales.int4(
                filter, perTensor, key.forKernel(), salience == null ? null : salience.variances())
            : WeightScales.int8(filter, perTensor, searches);
    Rounding rounding = new Rounding(filter, scales, salience == null ? inputs : salience.inputs());
    double[] shifts = IntStream.range(0, filter.rows).mapToDouble(rounding::shift).toArray();
    Tensor integers = rounding.weights(narrow ? DType.I4 : DType.I8);
    if (!narrow || perTensor) {
      Quantization parameters =
          scales.parameters(key.axis(), perTensor, row -> scales.scales()[row]);
      return new Stored(
          integers.as(new TensorType(integers.dtype(), integers.shape(), parameters)),
          shifts,
          rounding.noise(),
          null);
    }
    // A block that runs over several axes of a filter needs a shape in which it has one axis.
    float[] each = scales.scales();
    int axis = key.axis() > 0 ? 0 : 1;
    Shape blocked =
        key.axis() > 0
            ? Shape.of(filter.depth, filter.rows)
            : integers.shape().rank() == 2
                ? integers.shape()
                : Shape.of(each.length, scales.block());
    Tensor factors = Tensor.floats(Shape.of(each.length), each).parked();
    Quantization grid =
        Quantization.of(factors, Tensor.zeros(factors.type().with(DType.I4)), axis, scales.block());
    return new Stored(
        integers.as(new TensorType(DType.I4, blocked, grid)),
        shifts,
        rounding.noise(),
        salience == null ? null : salience.attenuation(key.weights().dtype()));
  }

  private static Value shifted(Value bias, double[] shifts) {
    double[] old = bias.tensor().toDoubles();
    return Value.of(Tensor.ofDoubles(bias.type(), i -> old[(int) i] + shifts[(int) i]));
  }

  /** For bf16 the scale is rounded too, and the product is taken in bf16. */
  private static Value widen(Value integers, DType type, Builder b) {
    if (type == DType.F32) return b.emit(new Dequantize(integers));
    Quantization q = requireNonNull(integers.type().quantization());
    TensorType whole = new TensorType(integers.dtype(), Shape.SCALAR, Quantization.perTensor(1, 0));
    Value counts =
        integers.isConstant()
            ? Value.of(integers.tensor().as(whole.with(integers.shape())))
            : b.emit(new Reinterpret(integers, b.shapeOf(integers), whole));
    Value scales =
        Value.of(
            Tensor.ofDoubles(TensorType.of(type, q.scales().size()), i -> q.scales().get((int) i)));
    return b.mul(
        b.cast(b.emit(new Dequantize(counts)), type),
        q.axis() < 0 ? b.reshape(scales, new long[0]) : b.along(q.axis(), integers.rank(), scales));
  }

  /** XNNPACK fails, or gives NaN, if only one of a filter and its bias is f16. */
  private Op halve(Weighted layer, Builder b, DoubleConsumer noise) {
    if (!layer.filter().isConstant() || layer.filter().shape().count() < 2 * LEAST_HALVED)
      return layer;
    List<Double> added = new ArrayList<>();
    Value filter = halve(layer.filter(), b, added::add);
    boolean omitted = layer instanceof FullyConnected && layer.bias().isAll(0);
    Value bias = omitted ? layer.bias() : halve(layer.bias(), b, _ -> {});
    if (filter == layer.filter() || (!omitted && bias == layer.bias())) return layer;
    added.forEach(noise::accept);
    return layer.with(filter, bias);
  }

  private Value halve(Value operand, Builder b, DoubleConsumer noise) {
    if (!operand.isConstant() || !Dataflow.isReal(operand)) return operand;
    Stored stored =
        cache.computeIfAbsent(
            new Key(operand.tensor(), -1, new Choice(Precision.FP16, false)),
            key -> halve(key.weights()));
    if (!(stored.noise() <= MOST_HALF_NOISE)) return operand;
    noise.accept(stored.noise());
    return b.emit(new Dequantize(Value.of(stored.integers())));
  }

  private static Stored halve(Tensor constant) {
    Tensor whole = constant.resolved();
    TensorBuffer out = new TensorBuffer(constant.type().with(DType.F16));
    double signal = 0;
    double error = 0;
    for (long at = 0; at < whole.count(); at += Tensor.PIECE) {
      float[] values = whole.piece(at);
      short[] halves = new short[values.length];
      for (int i = 0; i < values.length; i++) {
        halves[i] = Float.floatToFloat16(values[i]);
        double miss = values[i] - Float.float16ToFloat(halves[i]);
        signal += (double) values[i] * values[i];
        error += miss * miss;
      }
      out.bytes().asSlice(at * Short.BYTES).copyFrom(MemorySegment.ofArray(halves));
    }
    return new Stored(
        out.freeze().parked(), new double[0], error == 0 ? 0 : Math.sqrt(error / signal), null);
  }
}
