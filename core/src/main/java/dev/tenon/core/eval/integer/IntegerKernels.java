package dev.tenon.core.eval.integer;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.hlo.HloKernels;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.eval.kernel.KernelTable;
import dev.tenon.core.eval.nn.NnKernels;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.fixed.Multiplier;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Integers.Reinterpret;
import dev.tenon.core.nn.Integers.Requantize;
import dev.tenon.core.nn.Integers.ScaledSoftmax;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.table.AnnotatedMethod;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.lang.invoke.MethodHandles;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.function.LongUnaryOperator;
import java.util.function.UnaryOperator;

/** Reference kernels of the ops that wrap or convert quantized computation. */
public final class IntegerKernels {
  public static final KernelTable TABLE =
      KernelTable.scan(MethodHandles.lookup(), HybridKernels.class, IntegerKernels.class);

  /** The kernels that an integer kernel may apply to the stored integers. */
  private static final KernelTable BUILDING_BLOCKS =
      TABLE.plus(NnKernels.TABLE).plus(HloKernels.TABLE);

  private static final List<AnnotatedMethod<EvaluatesQuantized>> KERNELS =
      AnnotatedMethod.scan(
          MethodHandles.lookup(),
          EvaluatesQuantized.class,
          IntegerArithmetic.class,
          IntegerFunctions.class,
          IntegerImages.class,
          IntegerLayers.class,
          IntegerSoftmax.class);

  private IntegerKernels() {}

  @Evaluates(quantized = true)
  static Tensor quantized(Quantized op, TensorType type) {
    AnnotatedMethod<EvaluatesQuantized> kernel =
        KERNELS.stream()
            .filter(row -> row.subject().isInstance(op.op()))
            .findFirst()
            .orElseThrow(() -> lacking(op));
    Tensor wide = ((Tensor) requireNonNull(kernel.call(op.op(), op))).resolved();
    int min = op.min();
    int max = op.max();
    return Tensor.ofLongs(type, i -> Math.clamp(wide.getLong(i), min, max));
  }

  @Evaluates(quantized = true)
  static Tensor requantize(Requantize op, TensorType type) {
    Affine to = Affine.of(type);
    Multiplier factor = Multiplier.of((double) Affine.of(op.input().type()).scale() / to.scale());
    Tensor x = centred(op.input());
    return Tensor.ofLongs(
        type, i -> to.saturate((long) factor.apply((int) x.getLong(i)) + to.zero()));
  }

  @Evaluates(quantized = true)
  static Tensor reinterpret(Reinterpret op, TensorType type) {
    return op.input().tensor().as(type);
  }

  @Evaluates
  static Tensor scaledSoftmax(ScaledSoftmax op, TensorType type) {
    Tensor x = op.input().tensor();
    Value scaled = Value.of(Tensor.ofDoubles(type, i -> x.getDouble(i) * op.beta()));
    return fold(new Softmax(Softmax.Kind.SOFTMAX, scaled));
  }

  static Refusal lacking(Quantized op) {
    return Code.UNSUPPORTED_OP.refuse(
        "%s has no integer kernel from %s to %s", op.op().mnemonic(), op.operands(), op.storage());
  }

  public static Tensor fold(Op op) {
    return BUILDING_BLOCKS.fold(op).getFirst().resolved();
  }

  /** The value without its scale. */
  public static Value stored(Value x) {
    return Value.of(x.tensor().as(x.type().with(x.dtype())));
  }

  /** The stored integers less their zero points, as i64. */
  public static Tensor centred(Value value) {
    Tensor x = value.tensor();
    Quantization q = value.type().quantization();
    if (q == null) throw Code.INVALID_OP.refuse("expected a quantized tensor, but got %s", value);
    long[] zeros = q.zeroPoints().stream().mapToLong(Long::longValue).toArray();
    LongUnaryOperator index = q.parameterIndex(x.shape());
    return integers(x.shape(), i -> x.getLong(i) - zeros[(int) index.applyAsLong(i)]);
  }

  static Tensor integers(Shape shape, LongUnaryOperator element) {
    return Tensor.ofLongs(new TensorType(DType.I64, shape), element);
  }

  public static Tensor map(Tensor x, IntUnaryOperator function) {
    return integers(x.shape(), i -> function.applyAsInt((int) x.getLong(i)));
  }

  /** Maps each row of the last axis. */
  static Tensor byRow(Tensor x, UnaryOperator<long[]> function) {
    long[] all = x.toLongs();
    int depth = (int) x.shape().size(-1);
    for (int first = 0; first < all.length; first += depth) {
      System.arraycopy(
          function.apply(Arrays.copyOfRange(all, first, first + depth)), 0, all, first, depth);
    }
    return integers(x.shape(), i -> all[(int) i]);
  }
}
