package dev.tenon.formats.onnx.lower;

import static java.util.Map.entry;
import static java.util.Objects.requireNonNull;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.DimTracking;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Bitcast;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import dev.tenon.formats.onnx.proto.OnnxTypes;
import dev.tenon.formats.onnx.quantized.ExactSums;
import java.util.Map;

/** Arithmetic, comparisons and logic on single elements. */
final class MathLowerings {
  private static final Map<String, Unary.Kind> UNARY =
      Map.ofEntries(
          entry("Abs", Unary.Kind.ABS),
          entry("Acos", Unary.Kind.ACOS),
          entry("Acosh", Unary.Kind.ACOSH),
          entry("Asin", Unary.Kind.ASIN),
          entry("Asinh", Unary.Kind.ASINH),
          entry("Atan", Unary.Kind.ATAN),
          entry("Atanh", Unary.Kind.ATANH),
          entry("BitwiseNot", Unary.Kind.NOT),
          entry("Ceil", Unary.Kind.CEIL),
          entry("Cos", Unary.Kind.COS),
          entry("Cosh", Unary.Kind.COSH),
          entry("Erf", Unary.Kind.ERF),
          entry("Exp", Unary.Kind.EXP),
          entry("Floor", Unary.Kind.FLOOR),
          entry("Log", Unary.Kind.LOG),
          entry("Neg", Unary.Kind.NEG),
          entry("Not", Unary.Kind.NOT),
          entry("Round", Unary.Kind.ROUND),
          entry("Sigmoid", Unary.Kind.SIGMOID),
          entry("Sign", Unary.Kind.SIGN),
          entry("Sin", Unary.Kind.SIN),
          entry("Sinh", Unary.Kind.SINH),
          entry("Softplus", Unary.Kind.SOFTPLUS),
          entry("Sqrt", Unary.Kind.SQRT),
          entry("Tan", Unary.Kind.TAN),
          entry("Tanh", Unary.Kind.TANH));

  private static final Map<String, Binary.Kind> BINARY =
      Map.ofEntries(
          entry("Add", Binary.Kind.ADD),
          entry("Sub", Binary.Kind.SUB),
          entry("Mul", Binary.Kind.MUL),
          entry("Div", Binary.Kind.DIV),
          entry("And", Binary.Kind.AND),
          entry("Or", Binary.Kind.OR),
          entry("Xor", Binary.Kind.XOR),
          entry("BitwiseAnd", Binary.Kind.AND),
          entry("BitwiseOr", Binary.Kind.OR),
          entry("BitwiseXor", Binary.Kind.XOR),
          entry("Sum", Binary.Kind.ADD),
          entry("Mean", Binary.Kind.ADD),
          entry("Max", Binary.Kind.MAXIMUM),
          entry("Min", Binary.Kind.MINIMUM));

  private static final Map<String, Compare.Kind> COMPARISONS =
      Map.of(
          "Equal", Compare.Kind.EQUAL,
          "Less", Compare.Kind.LESS,
          "LessOrEqual", Compare.Kind.LESS_EQUAL,
          "Greater", Compare.Kind.GREATER,
          "GreaterOrEqual", Compare.Kind.GREATER_EQUAL);

  private MathLowerings() {}

  @LowersOnnx({
    "Abs",
    "Acos",
    "Acosh",
    "Asin",
    "Asinh",
    "Atan",
    "Atanh",
    "BitwiseNot",
    "Ceil",
    "Cos",
    "Cosh",
    "Erf",
    "Exp",
    "Floor",
    "Log",
    "Neg",
    "Not",
    "Round",
    "Sigmoid",
    "Sign",
    "Sin",
    "Sinh",
    "Softplus",
    "Sqrt",
    "Tan",
    "Tanh"
  })
  static Value unary(OnnxNode node, Builder b) {
    return b.unary(requireNonNull(UNARY.get(node.type())), node.input(0));
  }

  @LowersOnnx({
    "Add",
    "Sub",
    "Mul",
    "Div",
    "And",
    "Or",
    "Xor",
    "BitwiseAnd",
    "BitwiseOr",
    "BitwiseXor"
  })
  static Value binary(OnnxNode node, Builder b) {
    return b.binary(requireNonNull(BINARY.get(node.type())), node.input(0), right(node, b));
  }

  @LowersOnnx({"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"})
  static Value compare(OnnxNode node, Builder b) {
    Compare.Kind kind = requireNonNull(COMPARISONS.get(node.type()));
    Value x = node.input(0);
    Value y = right(node, b);
    return kind == Compare.Kind.EQUAL && areSameSize(x, y)
        ? b.reshape(b.scalar(DType.BOOL, 1), x.shape().sizes())
        : b.compare(kind, x, y);
  }

  /**
   * The builder keeps a comparison of a named size with itself, since it may belong to an
   * assertion. ONNX has no assertions, and its exporters branch on such comparisons.
   */
  private static boolean areSameSize(Value x, Value y) {
    return DimTracking.isTracked(x.type())
        && x.type().equals(y.type())
        && x.shape().count() == 1
        && x.contents().getFirst().surelyEquals(y.contents().getFirst());
  }

  /** Before opset 7, an attribute said at which axis of the left operand the right one begins. */
  private static Value right(OnnxNode node, Builder b) {
    Value y = node.input(1);
    if (!node.has("axis") || !node.flag("broadcast", false)) return y;
    int rank = node.input(0).rank();
    int first = node.axis(0, rank);
    while (first + y.rank() < rank) y = b.expandDims(y, y.rank());
    return y;
  }

  @LowersOnnx({"Sum", "Mean", "Max", "Min"})
  static Value variadic(OnnxNode node, Builder b) {
    Binary.Kind kind = requireNonNull(BINARY.get(node.type()));
    Value result = node.input(0);
    for (Value x : node.inputsFrom(1)) result = b.binary(kind, result, x);
    return node.type().equals("Mean") ? b.div(result, b.like(result, node.inputCount())) : result;
  }

  @LowersOnnx("Reciprocal")
  static Value reciprocal(OnnxNode node, Builder b) {
    return b.div(b.like(node.input(0), 1), node.input(0));
  }

  @LowersOnnx("Mod")
  static Value mod(OnnxNode node, Builder b) {
    Binary.Kind kind = node.flag("fmod", false) ? Binary.Kind.REMAINDER : Binary.Kind.FLOOR_MOD;
    return b.binary(kind, node.input(0), node.input(1));
  }

  /** The exponent may be of another type than the base, whose type the result has. */
  @LowersOnnx("Pow")
  static Value pow(OnnxNode node, Builder b) {
    Value x = node.input(0);
    Value y = right(node, b);
    DType type = x.dtype();
    // An f32 holds every integer up to 2^24, so a narrower base does not round its exponent.
    if (y.dtype() != type && type.isFloat()) type = type == DType.F64 ? type : DType.F32;
    if (type.isInteger() && y.dtype().isFloat()) type = DType.F64;
    return b.cast(b.binary(Binary.Kind.POW, b.cast(x, type), b.cast(y, type)), x.dtype());
  }

  /** The IR clamps the count, where ONNX shifts every bit out. */
  @LowersOnnx("BitShift")
  static Value shift(OnnxNode node, Builder b) {
    String direction = node.attribute("direction").text();
    Check.that(direction.matches("LEFT|RIGHT"), "the direction is '%s'", direction);
    Value x = node.input(0);
    Value count = node.input(1);
    Value shifted =
        b.binary(
            direction.equals("LEFT") ? Binary.Kind.SHIFT_LEFT : Binary.Kind.SHIFT_RIGHT, x, count);
    return b.select(b.less(count, x.dtype().bits()), shifted, b.like(x, 0));
  }

  @LowersOnnx("Where")
  static Value where(OnnxNode node, Builder b) {
    return b.select(node.input(0), node.input(1), node.input(2));
  }

  @LowersOnnx("IsNaN")
  static Value isNan(OnnxNode node, Builder b) {
    return b.compare(Compare.Kind.NOT_EQUAL, node.input(0), node.input(0));
  }

  @LowersOnnx("IsInf")
  static Value isInfinite(OnnxNode node, Builder b) {
    Value x = node.input(0);
    boolean positive = node.flag("detect_positive", true);
    boolean negative = node.flag("detect_negative", true);
    if (positive && negative) return b.equal(b.abs(x), Double.POSITIVE_INFINITY);
    if (!positive && !negative) return b.broadcastTo(b.scalar(DType.BOOL, 0), b.shapeOf(x));
    return b.equal(x, positive ? Double.POSITIVE_INFINITY : Double.NEGATIVE_INFINITY);
  }

  /** Bounds that cross give the upper one everywhere. */
  @LowersOnnx("Clip")
  static Value clip(OnnxNode node, Builder b) {
    Value x = node.input(0);
    Value low = bound(node, "min", 1, Double.NEGATIVE_INFINITY, b);
    Value high = bound(node, "max", 2, Double.POSITIVE_INFINITY, b);
    if (x.dtype().isFloat() && low.isConstant() && high.isConstant()) {
      double from = low.tensor().getDouble(0);
      double to = high.tensor().getDouble(0);
      if (from <= to) return b.clamp(x, from, to);
    }
    if (node.has("min") || node.has(1)) x = b.max(x, low);
    return node.has("max") || node.has(2) ? b.min(x, high) : x;
  }

  private static Value bound(OnnxNode node, String name, int input, double absent, Builder b) {
    return node.has(input) ? node.scalar(input) : b.like(node.input(0), node.real(name, absent));
  }

  @LowersOnnx("Cast")
  static Value cast(OnnxNode node, Builder b) {
    return cast(node, OnnxTypes.of(node.integer("to")), b);
  }

  @LowersOnnx("CastLike")
  static Value castLike(OnnxNode node, Builder b) {
    return cast(node, node.input(1).dtype(), b);
  }

  private static Value cast(OnnxNode node, DType to, Builder b) {
    Value x = node.input(0);
    if ((x.dtype() == DType.STRING) != (to == DType.STRING)) return StringLowerings.cast(x, to, b);
    return ExactSums.cast(x, to, b);
  }

  @LowersOnnx("BitCast")
  static Value bitcast(OnnxNode node, Builder b) {
    Value x = node.input(0);
    DType to = OnnxTypes.of(node.integer("to"));
    Check.that(x.dtype().bytes() == to.bytes(), "%s and %s differ in width", x.dtype(), to);
    if (x.dtype() == DType.BOOL || to == DType.BOOL) return b.cast(x, to);
    return x.dtype() == to ? x : b.emit(new Bitcast(x, to));
  }
}
