package dev.tenon.formats.onnx.quantized;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Images.Resize;
import dev.tenon.core.nn.Integers.OnStored;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.DoubleStream;
import org.jspecify.annotations.Nullable;

/**
 * Finds the integer kernel that computes a float value and rounds it to a grid. The value's
 * operands must be dequantized bytes, with only transposes, reshapes and the like in between.
 */
final class IntegerForms {
  /** XNNPACK refuses a model in which an op changes the scale by more than these factors. */
  private static final double LEAST_FACTOR = 0x1p-8;

  private static final double MOST_FACTOR = 0x1p7;

  /** A product's unit is finer than that of its operands, and XNNPACK allows for that. */
  private static final double LEAST_PRODUCT_FACTOR = 0x1p-16;

  /** A kernel with a grid of its own serves only a result whose steps are not much finer. */
  private static final double LEAST_STEP = 0.75;

  /** A table is slower than floats, so it serves only small tensors, such as a channel's gate. */
  private static final long MOST_LOOKED_UP = 4096;

  /** A power of two, so that a lone number is stored exactly. */
  private static final int NUMBER_STEPS = 64;

  private static final Affine FRACTIONS = new Affine(DType.I8, 1f / 256, -128);
  private static final Affine SIGNED_FRACTIONS = new Affine(DType.I8, 1f / 128, 0);

  private static final Set<Unary.Kind> FUNCTIONS =
      Set.of(
          Unary.Kind.ABS,
          Unary.Kind.ELU,
          Unary.Kind.EXP,
          Unary.Kind.GELU,
          Unary.Kind.GELU_TANH,
          Unary.Kind.HARD_SWISH);

  private final Builder b;
  private final Affine grid;
  private final double low;
  private final double high;
  private final boolean clamped;
  private final OrderKeeping search;

  private IntegerForms(Builder b, Affine grid, double low, double high) {
    this.b = b;
    this.grid = grid;
    this.low = low;
    this.high = high;
    clamped = Double.isFinite(low) || Double.isFinite(high);
    search = new OrderKeeping(b, this::source);
  }

  /** The value on the grid, or null if it must be computed in floats. */
  static @Nullable Value of(Value real, Affine grid, Builder b) {
    return new IntegerForms(b, grid, Double.NEGATIVE_INFINITY, Double.POSITIVE_INFINITY)
        .search.rebuild(real);
  }

  private @Nullable Value source(Value x) {
    if (x.dtype() != DType.F32) return null;
    if (x.isConstant()) return constant(x.tensor(), grid, low, high);
    Value stored = stored(x);
    if (stored != null) return rescaled(stored);
    Operation operation = x.operation();
    if (operation == null) return null;
    if (operation.op() instanceof Clamp clamp)
      return clamped
          ? null
          : new IntegerForms(b, grid, clamp.low(), clamp.high()).search.rebuild(clamp.input());
    Location outside = b.location();
    b.at(operation.location());
    Value respelled = KernelSpellings.of(operation.op(), this::keepsGrid, b);
    Value result = respelled != null ? search.rebuild(respelled) : kernel(operation.op());
    b.at(outside);
    return result;
  }

  private static Value constant(Tensor real, Affine grid) {
    return constant(real, grid, Double.NEGATIVE_INFINITY, Double.POSITIVE_INFINITY);
  }

  private static Value constant(Tensor real, Affine grid, double low, double high) {
    Tensor values = real.resolved();
    return Value.of(
        Tensor.ofLongs(
            Bytes.type(grid, real.shape()),
            i -> {
              float steps = (float) Math.clamp(values.getDouble(i), low, high) / grid.scale();
              return grid.saturate((long) (Math.rint(steps) + grid.zero()));
            }));
  }

  /** The signed bytes that a value is exactly the dequantization of, or null. */
  private @Nullable Value stored(Value x) {
    Value first = x;
    for (int i = 0; i < OrderKeeping.MOST_DEPTH && OrderKeeping.keepsOrder(first.producer()); i++)
      first = OrderKeeping.data(requireNonNull(first.producer()), DType.F32).getFirst();
    if (!(first.producer() instanceof Dequantize(Value bytes))
        || !Bytes.hasGrid(bytes)
        || bytes.dtype() != DType.I8) return null;
    Affine own = Affine.of(bytes.type());
    return new OrderKeeping(b, each -> exactly(each, own)).rebuild(x);
  }

  private static @Nullable Value exactly(Value x, Affine grid) {
    if (x.isConstant())
      return x.tensor().allMatch(real -> grid.dequantize(grid.quantize((float) real)) == real)
          ? constant(x.tensor(), grid)
          : null;
    return x.producer() instanceof Dequantize(Value bytes)
            && Bytes.hasGrid(bytes)
            && Affine.of(bytes.type()).equals(grid)
        ? bytes
        : null;
  }

  private boolean keepsGrid(Value x) {
    Value stored = stored(x);
    return stored != null && Affine.of(stored.type()).equals(grid);
  }

  /** Bytes on any grid, clamped and brought to this one. */
  private @Nullable Value rescaled(Value x) {
    if (x.isConstant()) return constant(x.tensor().dequantized(), grid, low, high);
    if (!Affine.of(x.type()).equals(grid)) {
      // XNNPACK's QUANTIZE keeps only 8 bits of the factor, and its MUL keeps them all.
      Value one = constant(Tensor.scalar(DType.F32, 1), new Affine(DType.I8, 1, 0));
      Binary product = new Binary(Binary.Kind.MUL, x, one);
      return hasFactors(product) ? withClamp(product, DType.I8) : null;
    }
    if (saturates()) return x;
    return emit(Quantized.of(new Clamp(x, low, high), grid.storage(), Bytes.parameters(grid)));
  }

  /** Whether the ends of the grid already do the clamping. */
  private boolean saturates() {
    return grid.quantize((float) low) == grid.storage().min()
        && grid.quantize((float) high) == grid.storage().max();
  }

  private @Nullable Value kernel(Op op) {
    if (op instanceof Weighted layer) return layer(layer);
    Affine fixed = fixedGrid(op);
    if (!(op instanceof Op.Single) || (fixed == null && !rescales(op))) return null;
    Map<Value, Value> operands = new HashMap<>();
    for (Value operand : OrderKeeping.data(op, DType.F32)) {
      Value stored = isSlope(op, operand) ? operand : operand(operand);
      if (stored == null) return null;
      operands.put(operand, stored);
    }
    Op.Single integer =
        (Op.Single) OpSchema.map(op, each -> operands.getOrDefault(each, each), region -> region);
    if (fixed == null) return hasFactors(integer) ? withClamp(integer, DType.I8) : null;
    if (grid.scale() < fixed.scale() * LEAST_STEP)
      return integer instanceof Unary function ? lookUp(function) : null;
    Value result = emit(Quantized.of(integer, fixed.storage(), Bytes.parameters(fixed)));
    return result == null ? null : rescaled(result);
  }

  /**
   * An operand of a kernel that takes any scale. A lone number fits a byte with a scale of its own,
   * and multiplying by one only changes a scale. A hard sigmoid is made of both.
   */
  private @Nullable Value operand(Value x) {
    if (isNumber(x)) {
      double number = x.tensor().getDouble(0);
      Affine own = new Affine(DType.I8, (float) (Math.abs(number) / NUMBER_STEPS), 0);
      return Bytes.isScale(own.scale()) ? constant(x.tensor(), own) : null;
    }
    if (x.producer() instanceof Binary(Binary.Kind kind, Value lhs, Value factor)
        && kind == Binary.Kind.MUL
        && isNumber(factor)
        && factor.rank() <= lhs.rank()) {
      Value bytes = stored(lhs);
      if (bytes == null) return null;
      Affine own = Affine.of(bytes.type());
      float scale = own.scale() * (float) factor.tensor().getDouble(0);
      return Bytes.isScale(scale)
          ? Bytes.relabelled(bytes, new Affine(own.storage(), scale, own.zero()), b)
          : null;
    }
    return stored(x);
  }

  /** A function of one byte as a table, which can have any grid. */
  private @Nullable Value lookUp(Unary function) {
    Value x = function.input();
    // Layouts are not chosen across a table, so it is read in that of the layer before it.
    if (x.producer() instanceof Transpose(Value earlier, List<Integer> order)
        && !(earlier.producer() instanceof Transpose)) {
      Value result = lookUp(new Unary(function.kind(), earlier));
      return result == null ? null : b.transpose(result, order);
    }
    Dim size = x.shape().from(Math.min(1, x.rank())).product();
    if (!size.isStatic() || size.size() > MOST_LOOKED_UP) return null;
    long least = x.dtype().min();
    Tensor all = Tensor.ofLongs(x.type().with(Shape.of(1 << Byte.SIZE)), i -> least + i);
    Value results = b.unary(function.kind(), Value.of(all.dequantized()));
    Value stored = b.emitAll(new OnStored(new Cast(x, DType.I32))).getFirst();
    return b.gather(constant(results.tensor(), grid, low, high), b.add(stored, (double) -least), 0);
  }

  private static boolean isNumber(Value x) {
    return x.isConstant() && x.tensor().count() == 1;
  }

  private static @Nullable Affine fixedGrid(Op op) {
    return switch (op) {
      case Softmax softmax when softmax.kind() == Softmax.Kind.SOFTMAX -> FRACTIONS;
      case Unary unary when unary.kind() == Unary.Kind.SIGMOID -> FRACTIONS;
      case Unary unary when unary.kind() == Unary.Kind.TANH -> SIGNED_FRACTIONS;
      default -> null;
    };
  }

  /** Whether the op has a kernel that can give its result on this grid. */
  private boolean rescales(Op op) {
    return switch (op) {
      case MatMul _ -> true;
      case Unary unary -> FUNCTIONS.contains(unary.kind());
      case Binary binary ->
          switch (binary.kind()) {
            case ADD, SUB, MUL, PRELU -> true;
            default -> false;
          };
      case Reduce reduce -> reduce.kind() == Reduce.Kind.MEAN || reduce.kind() == Reduce.Kind.SUM;
      case Pool pool -> pool.kind() == Pool.Kind.AVERAGE && keepsGrid(pool.input());
      case Resize resize -> resize.kind() == Resize.Kind.BILINEAR && keepsGrid(resize.input());
      default -> false;
    };
  }

  /** The slope of a leaky ReLU stays a float. */
  private static boolean isSlope(Op op, Value operand) {
    return op instanceof Binary binary
        && binary.kind() == Binary.Kind.PRELU
        && operand == binary.rhs()
        && operand.isConstant()
        && operand.rank() == 0;
  }

  private boolean hasFactors(Op op) {
    double[] scales =
        op.operands().stream().filter(Bytes::hasGrid).mapToDouble(IntegerForms::scale).toArray();
    if (op instanceof MatMul) return isModerate(scales[0] * scales[1], QdqLayer.LEAST_FACTOR);
    if (op instanceof Binary binary && binary.kind() == Binary.Kind.MUL)
      return isModerate(scales[0] * scales[1], LEAST_PRODUCT_FACTOR);
    if (op instanceof Binary binary && binary.kind() == Binary.Kind.PRELU)
      return isModerate(scales[0], LEAST_FACTOR);
    // An addend may be four times finer still.
    double least = op instanceof Binary ? LEAST_FACTOR / 4 : LEAST_FACTOR;
    return DoubleStream.of(scales).allMatch(scale -> isModerate(scale, least));
  }

  private boolean isModerate(double unit, double leastFactor) {
    double factor = unit / grid.scale();
    return factor > leastFactor && factor < MOST_FACTOR;
  }

  private static double scale(Value x) {
    return Affine.of(x.type()).scale();
  }

  private @Nullable Value layer(Weighted layer) {
    Value input = stored(layer.input());
    QdqLayer integer = input == null ? null : QdqLayer.of(layer, Affine.of(input.type()), grid);
    if (input == null || integer == null) return null;
    DType storage = integer.filter().dtype() == DType.U8 ? DType.U8 : DType.I8;
    Value bytes = Bytes.storedAs(input, storage, b);
    Op op =
        OpSchema.map(
            layer.with(integer.filter(), integer.bias()),
            each -> each == layer.input() ? bytes : each,
            region -> region);
    return withClamp((Op.Single) op, storage);
  }

  /** The op with the clamp inside it if its kernel has one, and otherwise after it. */
  private @Nullable Value withClamp(Op.Single op, DType storage) {
    Quantization q = Bytes.parameters(Bytes.shifted(grid, storage));
    Value whole = saturates() ? null : emit(new Quantized(op, low, high, storage, q));
    if (whole != null) return Bytes.storedAs(whole, DType.I8, b);
    Value unclamped = emit(Quantized.of(op, storage, q));
    return unclamped == null ? null : rescaled(Bytes.storedAs(unclamped, DType.I8, b));
  }

  private @Nullable Value emit(Quantized op) {
    return OrderKeeping.hasKernel(op) ? b.emit(op) : null;
  }
}
