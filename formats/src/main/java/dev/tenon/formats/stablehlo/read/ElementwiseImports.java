package dev.tenon.formats.stablehlo.read;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.hlo.HloEffects.RngBitGenerator;
import dev.tenon.core.hlo.HloElementwise.HloBinary;
import dev.tenon.core.hlo.HloElementwise.HloCompare;
import dev.tenon.core.hlo.HloElementwise.HloSelect;
import dev.tenon.core.hlo.HloElementwise.HloUnary;
import dev.tenon.core.hlo.HloElementwise.ReducePrecision;
import dev.tenon.core.hlo.HloLayout.BroadcastInDim;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Bitcast;
import dev.tenon.core.nn.Randoms.RandomFill;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.stablehlo.mlir.Attribute.Dense;
import dev.tenon.formats.stablehlo.mlir.Direction;
import dev.tenon.formats.stablehlo.mlir.MlirType.QuantizedElement;
import dev.tenon.formats.stablehlo.mlir.MlirType.Shaped;
import dev.tenon.formats.stablehlo.mlir.MlirValue;
import dev.tenon.formats.stablehlo.mlir.NarrowFloat;
import java.util.List;
import java.util.function.UnaryOperator;

/** Constants and elementwise ops. */
final class ElementwiseImports {
  private ElementwiseImports() {}

  @Imports(
      value = {"constant", "chlo.constant"},
      stored = true)
  static Value constant(HloNode node, Builder b) {
    Tensor value = node.op().get("value", Dense.class).tensor().get();
    TensorType type = node.declared(0).tensorType();
    Check.that(
        value.type().mayEqual(type), "a constant of %s is declared as %s", value.type(), type);
    return Value.of(value.as(type.with(value.shape())));
  }

  @Imports({
    "abs",
    "cbrt",
    "ceil",
    "cosine",
    "count_leading_zeros",
    "exponential",
    "exponential_minus_one",
    "floor",
    "imag",
    "is_finite",
    "log",
    "log_plus_one",
    "logistic",
    "negate",
    "not",
    "popcnt",
    "real",
    "round_nearest_afz",
    "round_nearest_even",
    "rsqrt",
    "sign",
    "sine",
    "sqrt",
    "tan",
    "tanh",
    "chlo.tan"
  })
  static Value unary(HloNode node, Builder b) {
    return b.emit(new HloUnary(node.namesake(HloUnary.Kind.class), node.input(0)));
  }

  @Imports({
    "add",
    "and",
    "atan2",
    "complex",
    "divide",
    "maximum",
    "minimum",
    "multiply",
    "or",
    "power",
    "remainder",
    "shift_left",
    "shift_right_arithmetic",
    "shift_right_logical",
    "subtract",
    "xor"
  })
  static Value binary(HloNode node, Builder b) {
    HloBinary.Kind kind = node.namesake(HloBinary.Kind.class);
    if (node.input(0).dtype() == DType.BOOL) {
      kind =
          switch (kind) {
            case ADD, MAXIMUM -> HloBinary.Kind.OR;
            case MULTIPLY, MINIMUM -> HloBinary.Kind.AND;
            default -> kind;
          };
    }
    return b.emit(new HloBinary(kind, node.input(0), node.input(1)));
  }

  @Imports("compare")
  static Value compare(HloNode node, Builder b) {
    boolean total =
        node.op().has("compare_type") && node.op().text("compare_type").equals("TOTALORDER");
    return b.emit(
        new HloCompare(
            node.input(0),
            node.input(1),
            node.op().choice("comparison_direction", Direction.class).kind(),
            total));
  }

  @Imports("select")
  static Value select(HloNode node, Builder b) {
    return b.emit(new HloSelect(node.input(0), node.input(1), node.input(2)));
  }

  @Imports("clamp")
  static Value clamp(HloNode node, Builder b) {
    Value x = node.input(1);
    UnaryOperator<Value> spread =
        bound ->
            bound.rank() == x.rank()
                ? bound
                : b.emit(new BroadcastInDim(bound, b.shapeOf(x), List.of()));
    boolean logical = x.dtype() == DType.BOOL;
    Value raised =
        b.emit(
            new HloBinary(
                logical ? HloBinary.Kind.OR : HloBinary.Kind.MAXIMUM,
                x,
                spread.apply(node.input(0))));
    return b.emit(
        new HloBinary(
            logical ? HloBinary.Kind.AND : HloBinary.Kind.MINIMUM,
            raised,
            spread.apply(node.input(2))));
  }

  /** The importer has already dequantized the operand, and quantizes the result. */
  @Imports({"convert", "uniform_quantize", "uniform_dequantize"})
  static Value convert(HloNode node, Builder b) {
    Value x = node.input(0);
    DType to = node.dtype(0);
    // XLA saturates, whereas nn.cast wraps around in the narrow types.
    if (x.dtype().part().isFloat() && to.isInteger() && to.bits() < Integer.SIZE) {
      x =
          b.clamp(
              b.cast(x, x.dtype().part() == DType.F64 ? DType.F64 : DType.F32),
              (double) to.min(),
              (double) to.max());
    }
    return b.cast(x, to);
  }

  @Imports("bitcast_convert")
  static Value bitcast(HloNode node, Builder b) {
    for (MlirValue side :
        List.of(node.op().operands().getFirst(), node.op().results().getFirst())) {
      if (side.type() instanceof Shaped(var _, var element)
          && (element instanceof QuantizedElement || NarrowFloat.of(element).isPresent())) {
        throw Code.UNSUPPORTED_OP.refuse("the bits of %s cannot be read as another type", element);
      }
    }
    Value x = node.input(0);
    DType to = node.dtype(0);
    int from = x.dtype().bits();
    if (from == to.bits() && !x.dtype().part().isFloat() && !to.part().isFloat())
      return b.cast(x, to);
    if (from >= Byte.SIZE && to.bits() >= Byte.SIZE)
      return x.dtype() == to ? x : b.emit(new Bitcast(x, to));
    // The narrow elements are the digits of the wide one, lowest first.
    int digit = Math.min(from, to.bits());
    int wide = Math.max(from, to.bits());
    DType word = wide > Integer.SIZE ? DType.I64 : DType.I32;
    DType unsigned = DType.valueOf("U" + Math.min(wide, Long.SIZE));
    Value shifts = Value.of(Tensor.ofLongs(TensorType.of(word, wide / digit), i -> i * digit));
    Value mask = b.scalar(word, (1 << digit) - 1);
    if (from == wide) {
      Value whole =
          b.expandDims(
              b.cast(x.dtype().isInteger() ? x : b.emit(new Bitcast(x, unsigned)), word), x.rank());
      return b.cast(b.and(b.binary(Binary.Kind.SHIFT_RIGHT, whole, shifts), mask), to);
    }
    Value digits = b.binary(Binary.Kind.SHIFT_LEFT, b.and(b.cast(x, word), mask), shifts);
    Value sum = b.reduce(Reduce.Kind.SUM, digits, List.of(x.rank() - 1), false);
    return to.isInteger() ? b.cast(sum, to) : b.emit(new Bitcast(b.cast(sum, unsigned), to));
  }

  @Imports("reduce_precision")
  static Value reducePrecision(HloNode node, Builder b) {
    return b.emit(
        new ReducePrecision(
            node.input(0), node.op().integer("exponent_bits"), node.op().integer("mantissa_bits")));
  }

  @Imports("rng")
  static Value random(HloNode node, Builder b) {
    Value first = node.input(0);
    Value second = node.input(1);
    DType type = first.dtype();
    RandomFill.Kind kind = node.op().choice("rng_distribution", RandomFill.Kind.class);
    Value drawn =
        b.emit(
            new RandomFill(
                kind,
                node.resultShape(node.input(2), b),
                type == DType.F32 ? type : DType.F64,
                0,
                0));
    Value low = b.cast(first, drawn.dtype());
    Value high = b.cast(second, drawn.dtype());
    Value scaled =
        b.add(b.mul(drawn, kind == RandomFill.Kind.UNIFORM ? b.sub(high, low) : high), low);
    return b.cast(type.isFloat() ? scaled : b.floor(scaled), type);
  }

  @Imports({"rng_bit_generator", "@stablehlo.dynamic_rng_bit_generator"})
  static List<Value> randomBits(HloNode node, Builder b) {
    Shape shape =
        node.inputs().size() > 1 ? new Shape(Check.integers(node.input(1))) : node.shape(1);
    return b.emitAll(
        new RngBitGenerator(
            node.input(0),
            node.op().choice("rng_algorithm", RngBitGenerator.Kind.class),
            node.dtype(1),
            Shape.of(shape.sizes())));
  }
}
