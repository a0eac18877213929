package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.hlo.HloElementwise.Special;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Bitcast;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TensorList;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.stream.IntStream;

/** Elementwise arithmetic, comparisons and activations. */
final class MathOps {
  static final double SELU_ALPHA = 1.6732632423543772;
  static final double SELU_SCALE = 1.0507009873554805;

  private MathOps() {}

  @Lowers({
    "Abs",
    "Acos",
    "Acosh",
    "Asin",
    "Asinh",
    "Atan",
    "Atanh",
    "Ceil",
    "Cos",
    "Cosh",
    "Elu",
    "Erf",
    "Erfc",
    "Exp",
    "Expm1",
    "Floor",
    "Log",
    "Log1p",
    "Neg",
    "Rsqrt",
    "Sigmoid",
    "Sign",
    "Sin",
    "Sinh",
    "Softplus",
    "Sqrt",
    "Square",
    "Tan",
    "Tanh"
  })
  static Value unary(TfNode node, Builder b) {
    Unary.Kind kind =
        switch (node.op()) {
          case "Abs" -> Unary.Kind.ABS;
          case "Acos" -> Unary.Kind.ACOS;
          case "Acosh" -> Unary.Kind.ACOSH;
          case "Asin" -> Unary.Kind.ASIN;
          case "Asinh" -> Unary.Kind.ASINH;
          case "Atan" -> Unary.Kind.ATAN;
          case "Atanh" -> Unary.Kind.ATANH;
          case "Ceil" -> Unary.Kind.CEIL;
          case "Cos" -> Unary.Kind.COS;
          case "Cosh" -> Unary.Kind.COSH;
          case "Elu" -> Unary.Kind.ELU;
          case "Erf" -> Unary.Kind.ERF;
          case "Erfc" -> Unary.Kind.ERFC;
          case "Exp" -> Unary.Kind.EXP;
          case "Expm1" -> Unary.Kind.EXPM1;
          case "Floor" -> Unary.Kind.FLOOR;
          case "Log" -> Unary.Kind.LOG;
          case "Log1p" -> Unary.Kind.LOG1P;
          case "Neg" -> Unary.Kind.NEG;
          case "Rsqrt" -> Unary.Kind.RSQRT;
          case "Sigmoid" -> Unary.Kind.SIGMOID;
          case "Sign" -> Unary.Kind.SIGN;
          case "Sin" -> Unary.Kind.SIN;
          case "Sinh" -> Unary.Kind.SINH;
          case "Softplus" -> Unary.Kind.SOFTPLUS;
          case "Sqrt" -> Unary.Kind.SQRT;
          case "Square" -> Unary.Kind.SQUARE;
          case "Tan" -> Unary.Kind.TAN;
          case "Tanh" -> Unary.Kind.TANH;
          default -> throw node.misrouted();
        };
    return node.input(0).dtype().isComplex()
        ? ComplexOps.function(b, kind, node.input(0))
        : b.unary(kind, node.input(0));
  }

  @Lowers({"Digamma", "Erfinv", "Lgamma"})
  static Value special(TfNode node, Builder b) {
    Special.Kind kind =
        switch (node.op()) {
          case "Digamma" -> Special.Kind.DIGAMMA;
          case "Erfinv" -> Special.Kind.ERF_INV;
          case "Lgamma" -> Special.Kind.LGAMMA;
          default -> throw node.misrouted();
        };
    return b.emit(new Special(kind, node.input(0)));
  }

  @Lowers({"Round", "Rint"})
  static Value round(TfNode node, Builder b) {
    return node.input(0).dtype().isInteger()
        ? node.input(0)
        : b.unary(Unary.Kind.ROUND, node.input(0));
  }

  @Lowers({"LogicalNot", "Invert"})
  static Value not(TfNode node, Builder b) {
    return b.unary(Unary.Kind.NOT, node.input(0));
  }

  @Lowers({"Reciprocal", "Inv"})
  static Value reciprocal(TfNode node, Builder b) {
    return b.div(b.like(node.input(0), 1), node.input(0));
  }

  @Lowers({
    "Atan2",
    "Div",
    "FloorDiv",
    "FloorMod",
    "Maximum",
    "Minimum",
    "Mul",
    "Pow",
    "SquaredDifference",
    "Sub"
  })
  static Value binary(TfNode node, Builder b) {
    Binary.Kind kind =
        switch (node.op()) {
          case "Atan2" -> Binary.Kind.ATAN2;
          case "Div" -> Binary.Kind.DIV;
          case "FloorDiv" -> Binary.Kind.FLOOR_DIV;
          case "FloorMod" -> Binary.Kind.FLOOR_MOD;
          case "Maximum" -> Binary.Kind.MAXIMUM;
          case "Minimum" -> Binary.Kind.MINIMUM;
          case "Mul" -> Binary.Kind.MUL;
          case "Pow" -> Binary.Kind.POW;
          case "SquaredDifference" -> Binary.Kind.SQUARED_DIFFERENCE;
          case "Sub" -> Binary.Kind.SUB;
          default -> throw node.misrouted();
        };
    return b.binary(kind, node.input(0), node.input(1));
  }

  @Lowers({"Add", "AddV2", "AddN", "AccumulateNV2"})
  static Object add(TfNode node, Builder b) {
    if (node.value(0) instanceof TensorList) return ListOps.sum(node, b);
    return node.inputs().stream().skip(1).reduce(node.input(0), b::add);
  }

  @Lowers("RealDiv")
  static Value realDiv(TfNode node, Builder b) {
    return b.div(node.input(0), node.input(1));
  }

  @Lowers("TruncateDiv")
  static Value truncateDiv(TfNode node, Builder b) {
    Value quotient = realDiv(node, b);
    return quotient.dtype().isFloat()
        ? b.select(b.less(quotient, 0), b.unary(Unary.Kind.CEIL, quotient), b.floor(quotient))
        : quotient;
  }

  @Lowers({"Mod", "TruncateMod"})
  static Value remainder(TfNode node, Builder b) {
    return b.binary(Binary.Kind.REMAINDER, node.input(0), node.input(1));
  }

  @Lowers({"LeftShift", "RightShift"})
  static Value shift(TfNode node, Builder b) {
    return b.binary(
        node.is("LeftShift") ? Binary.Kind.SHIFT_LEFT : Binary.Kind.SHIFT_RIGHT,
        node.input(0),
        node.input(1));
  }

  @Lowers("Bitcast")
  static Value bitcast(TfNode node, Builder b) {
    return b.emit(new Bitcast(node.input(0), node.dtype("type")));
  }

  @Lowers({"LogicalAnd", "BitwiseAnd", "LogicalOr", "BitwiseOr", "BitwiseXor"})
  static Value bits(TfNode node, Builder b) {
    Binary.Kind kind =
        switch (node.op()) {
          case "LogicalAnd", "BitwiseAnd" -> Binary.Kind.AND;
          case "LogicalOr", "BitwiseOr" -> Binary.Kind.OR;
          case "BitwiseXor" -> Binary.Kind.XOR;
          default -> throw node.misrouted();
        };
    return b.binary(kind, node.input(0), node.input(1));
  }

  @Lowers({"Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual"})
  static Value compare(TfNode node, Builder b) {
    Shape left = node.input(0).shape();
    Shape right = node.input(1).shape();
    boolean clash =
        IntStream.rangeClosed(1, Math.min(left.rank(), right.rank()))
            .anyMatch(
                i ->
                    !left.dim(-i).is(1)
                        && !right.dim(-i).is(1)
                        && !left.dim(-i).mayEqual(right.dim(-i)));
    if (clash && !node.flag("incompatible_shape_error", true))
      return b.scalar(DType.BOOL, node.is("NotEqual") ? 1 : 0);
    Compare.Kind kind =
        switch (node.op()) {
          case "Equal" -> Compare.Kind.EQUAL;
          case "NotEqual" -> Compare.Kind.NOT_EQUAL;
          case "Less" -> Compare.Kind.LESS;
          case "LessEqual" -> Compare.Kind.LESS_EQUAL;
          case "Greater" -> Compare.Kind.GREATER;
          case "GreaterEqual" -> Compare.Kind.GREATER_EQUAL;
          default -> throw node.misrouted();
        };
    return b.compare(kind, node.input(0), node.input(1));
  }

  /** Before V2, a vector condition chooses whole rows. */
  @Lowers({"Select", "SelectV2"})
  static Value select(TfNode node, Builder b) {
    Value condition = node.input(0);
    boolean rows = node.is("Select") && condition.rank() == 1 && node.input(1).rank() > 1;
    return b.select(
        rows ? b.along(0, node.input(1).rank(), condition) : condition,
        node.input(1),
        node.input(2));
  }

  @Lowers(value = "Cast", limits = "Not with `Truncate` to a float")
  static Value cast(TfNode node, Builder b) {
    if (node.flag("Truncate", false) && node.dtype("DstT").isFloat()) {
      throw Code.UNSUPPORTED_OP.refuse("a Cast between floats that truncates is not supported");
    }
    return b.cast(node.input(0), node.dtype("DstT"));
  }

  @Lowers("ClipByValue")
  static Value clip(TfNode node, Builder b) {
    return b.max(b.min(node.input(0), node.input(2)), node.input(1));
  }

  @Lowers("Relu")
  static Value relu(TfNode node, Builder b) {
    return b.relu(node.input(0));
  }

  @Lowers("Relu6")
  static Value relu6(TfNode node, Builder b) {
    return b.clamp(node.input(0), 0, 6);
  }

  @Lowers("LeakyRelu")
  static Value leakyRelu(TfNode node, Builder b) {
    return b.binary(
        Binary.Kind.PRELU, node.input(0), b.like(node.input(0), node.real("alpha", 0.2f)));
  }

  @Lowers("Selu")
  static Value selu(TfNode node, Builder b) {
    Value elu = b.unary(Unary.Kind.ELU, node.input(0));
    return b.mul(b.binary(Binary.Kind.PRELU, elu, b.like(elu, SELU_ALPHA)), SELU_SCALE);
  }

  @Lowers("Softsign")
  static Value softsign(TfNode node, Builder b) {
    return b.div(node.input(0), b.add(b.abs(node.input(0)), 1));
  }

  @Lowers({"BiasAdd", "BiasAddV1"})
  static Value biasAdd(TfNode node, Builder b) {
    int rank = Check.leastRank(node.input(0), 2).rank();
    return b.add(
        node.input(0), b.along(DataFormat.of(node, rank).channelAxis(), rank, node.input(1)));
  }
}
