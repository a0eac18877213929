package dev.tenon.core.nn;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.fixed.Multiplier;
import dev.tenon.core.ir.AxisMap;
import dev.tenon.core.ir.AxisMap.Setting;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Mnemonic;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.Collections;
import java.util.List;
import java.util.function.LongToDoubleFunction;
import java.util.function.LongUnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Computation on quantized tensors. It wraps the op that it approximates, so a rule for floats can
 * never match it. An op that only moves elements needs no wrapper, and keeps its input's scale.
 */
public final class Integers {
  private Integers() {}

  /**
   * An op in integer arithmetic, rounded as LiteRT's reference kernels do, and then clamped to the
   * real numbers {@code low} and {@code high}. Activations have one scale. A filter may have one
   * for each output channel. A bias is i32, or i64 with i16 activations, and its unit is the
   * product of the input's and the filter's scales.
   */
  @Mnemonic("nn.quantized")
  public record Quantized(
      Op.Single op, double low, double high, DType storage, Quantization quantization)
      implements Op.Single, Op.Wrapper {
    /** With no clamp but that of the storage type. */
    public static Quantized of(Op.Single op, DType storage, Quantization quantization) {
      return new Quantized(
          op, Double.NEGATIVE_INFINITY, Double.POSITIVE_INFINITY, storage, quantization);
    }

    @Override
    public TensorType infer() {
      TensorType result = new TensorType(storage, op.infer().shape(), quantization);
      Check.that(low <= high, "the lower bound %s is above the upper bound %s", low, high);
      checkActivation(result);
      checkActivation((op instanceof Select select ? select.ifTrue() : first(op)).type());
      op.operands().forEach(operand -> checkParameters(operand.type()));
      if (op instanceof Weighted layer) checkWeights(layer);
      return result;
    }

    public Affine output() {
      return Affine.of(new TensorType(storage, Shape.SCALAR, quantization));
    }

    /** The least integer that the result may hold. */
    public int min() {
      return output().quantize((float) low);
    }

    public int max() {
      return output().quantize((float) high);
    }

    /** For a {@link Weighted} op, what scales each output channel's sum to the result's unit. */
    public List<Multiplier> multipliers() {
      Weighted layer = (Weighted) op;
      float input = Affine.of(layer.input().type()).scale();
      List<Double> scales = requireNonNull(layer.filter().type().quantization()).scales();
      // The older kernels, which know only one scale, multiply the scales in f32.
      boolean narrow =
          scales.size() == 1 && (op instanceof FullyConnected || layer.input().dtype() == DType.U8);
      double output = output().scale();
      List<Multiplier> multipliers =
          scales.stream()
              .map(scale -> (double) scale.floatValue() * input)
              .map(product -> Multiplier.of((narrow ? product.floatValue() : product) / output))
              .toList();
      int channels = Limit.narrow(layer.filter().shape().size(layer.filterOutputAxis()));
      return scales.size() == 1
          ? Collections.nCopies(channels, multipliers.getFirst())
          : multipliers;
    }

    private static void checkWeights(Weighted layer) {
      checkFilter(layer.filter(), layer.filterOutputAxis());
      DType input = layer.input().dtype();
      DType bias = layer.bias().dtype();
      Check.that(
          (input == DType.U8) == (layer.filter().dtype() == DType.U8)
              && (bias == DType.I32 || (bias == DType.I64 && input == DType.I16)),
          "the filter %s and the bias %s do not suit the input %s",
          layer.filter(),
          layer.bias(),
          layer.input());
    }
  }

  /**
   * A float layer or matrix product with quantized weights, as dynamic-range quantization makes. It
   * rounds its input to 8 bits as it runs, each row or image by its own range, which is symmetric
   * about zero unless {@code asymmetric}. Where only storage is quantized, the weights pass through
   * {@link ElementwiseOps.Dequantize} into the plain op instead.
   */
  @Mnemonic("nn.hybrid")
  public record Hybrid(Op.Single op, boolean asymmetric) implements Op.Single, Op.Wrapper {
    @Override
    public TensorType infer() {
      Check.that(
          op instanceof Weighted || op instanceof MatMul, "%s has no weights", op.mnemonic());
      Check.that(first(op).dtype() == DType.F32, "expected f32, but got %s", first(op));
      if (!hasBlocks())
        checkFilter(weights(), op instanceof Weighted layer ? layer.filterOutputAxis() : -1);
      checkParameters(weights().type());
      Check.that(
          weights().dtype().bits() <= Byte.SIZE, "%s is too wide for a hybrid layer", weights());
      return op.infer();
    }

    /** Whether this is a fully connected layer with a scale for each block of a row. */
    public boolean hasBlocks() {
      Quantization q = weights().type().quantization();
      return op instanceof Layers.FullyConnected && q != null && q.axis() == 1 && q.blockSize() > 0;
    }

    /** How LiteRT's convolution rounds its input, which depends on whether the scales differ. */
    public static boolean isAsymmetric(Conv op) {
      Quantization q = op.filter().type().quantization();
      return q != null && q.scales().stream().distinct().count() > 1;
    }

    public Value weights() {
      return op.operands().get(1);
    }

    /** The numbers that hybrid weights stand for. */
    public static Tensor floats(Tensor weights) {
      return Tensor.ofDoubles(weights.type().with(DType.F32), elements(weights.resolved()));
    }

    /** Hybrid weights have no zero point, and are signed even where an old file says u8. */
    public static LongToDoubleFunction elements(Tensor weights) {
      Quantization q = requireNonNull(weights.type().quantization());
      LongUnaryOperator index = q.parameterIndex(weights.shape());
      return i -> (byte) weights.getLong(i) * q.scales().get((int) index.applyAsLong(i));
    }

    /** The float op that this approximates, given its weights as floats. */
    public Op.Single with(Value floats) {
      return (Op.Single) OpSchema.map(op, each -> each == weights() ? floats : each, r -> r);
    }
  }

  /**
   * Rounds each block of neighbours along the last axis to the nearest of 255 even steps, which
   * reach from minus to plus the block's largest magnitude. Ties go to the even step. A layer whose
   * weights have the same blocks can then multiply in integers.
   */
  @Mnemonic("nn.round_blocks")
  public record RoundBlocks(Value input, int blockSize) implements Op.Single {
    /** The steps on each side of zero. */
    public static final float STEPS = 127;

    /** A block of smaller numbers counts as having this range, so that no quotient overflows. */
    public static final float LEAST_RANGE = 0x1p-100f;

    @Override
    public TensorType infer() {
      Dim length = Check.leastRank(input, 1).dim(-1);
      Check.that(
          blockSize > 0 && length.isStatic() && length.size() % blockSize == 0,
          "the rows of %s are not whole blocks of %d",
          input,
          blockSize);
      return new TensorType(Check.type(DType.F32::equals, input), input.shape());
    }
  }

  /** Rows of an embedding table as f32. The table is quantized as hybrid weights are. */
  @Mnemonic("nn.dequantize_rows")
  public record DequantizeRows(Value table, Value ids) implements Op.Single {
    @Override
    public TensorType infer() {
      Check.that(
          table.type().isQuantized() && table.dtype().bits() <= Byte.SIZE,
          "%s is not a quantized table",
          table);
      Check.type(DType::isInteger, ids);
      return new TensorType(DType.F32, ids.shape().concat(Check.leastRank(table, 1).from(1)));
    }
  }

  /** An op that needs only the stored integers of quantized operands, such as a cast or argmax. */
  @Mnemonic("nn.on_stored")
  public record OnStored(Op op) implements Op.Wrapper {
    @Override
    public List<TensorType> inferAll() {
      op.operands().forEach(operand -> checkParameters(operand.type()));
      return op.inferAll();
    }
  }

  /** Rounds a quantized tensor to another scale or type, in integer arithmetic. */
  @Mnemonic("nn.requantize")
  public record Requantize(Value input, DType storage, Quantization quantization)
      implements Op.Single, Op.Permutable {
    @Override
    public TensorType infer() {
      TensorType result = new TensorType(storage, input.shape(), quantization);
      for (TensorType type : List.of(input.type(), result)) {
        checkParameters(type);
        Check.that(Affine.of(type).storage().bits() <= Integer.SIZE, "%s is too wide", type);
      }
      return result;
    }

    @Override
    public AxisMap axisMap() {
      return AxisMap.keeping(input);
    }
  }

  /**
   * A reshape after which the same integers have the scale of the scalar type {@code element}, or
   * none. A file may give any result a scale of its own, even where the kernel only copies.
   */
  @Mnemonic("nn.reinterpret")
  public record Reinterpret(Value input, Value shape, TensorType element)
      implements Op.Single, Op.Permutable {
    @Override
    public TensorType infer() {
      Check.that(input.dtype() == element.dtype(), "%s is not stored as %s", input, element);
      checkParameters(element);
      return element.with(new Shapes.Reshape(input, shape).infer().shape());
    }

    @Override
    public @Nullable AxisMap axisMap() {
      return AxisMap.reshaping(input.shape(), infer().shape(), Setting.PER_RESULT_AXIS);
    }
  }

  /** The softmax of {@code beta * input}. In integers the product is not a step of its own. */
  @Mnemonic("nn.scaled_softmax")
  public record ScaledSoftmax(Value input, double beta) implements Op.Rowwise {
    @Override
    public TensorType infer() {
      Check.that(beta > 0, "beta is %s, but must be positive", beta);
      return new TensorType(Check.type(DType::isFloat, input), Check.leastRank(input, 1));
    }
  }

  private static Value first(Op op) {
    Check.that(
        !op.operands().isEmpty() && op.regions().isEmpty(),
        "%s has no integer form",
        op.mnemonic());
    return op.operands().getFirst();
  }

  private static void checkActivation(TensorType type) {
    checkParameters(type);
    DType storage = Affine.of(type).storage();
    Check.that(
        storage == DType.I8 || storage == DType.U8 || storage == DType.I16,
        "activations cannot be %s",
        type);
  }

  private static void checkFilter(Value filter, int outputAxis) {
    Quantization q = filter.type().quantization();
    Check.that(
        q != null
            && filter.dtype().bits() <= Short.SIZE
            && (q.axis() < 0 || (q.axis() == outputAxis && q.blockSize() == 0)),
        "the filter %s needs one scale, or one for each output channel",
        filter);
  }

  /** A channel of weights that are all zero may have the scale 0. */
  private static void checkParameters(TensorType type) {
    Quantization q = type.quantization();
    if (q == null) return;
    for (double scale : q.scales()) {
      if (!Float.isFinite((float) scale) || scale < 0 || ((float) scale == 0 && q.axis() < 0)) {
        throw Code.INVALID_OP.refuse("%s has the scale %s", type, scale);
      }
    }
    for (long zero : q.zeroPoints()) {
      if (zero < type.dtype().min() || zero > type.dtype().max()) {
        throw Code.INVALID_OP.refuse("%s cannot have the zero point %d", type, zero);
      }
    }
  }
}
