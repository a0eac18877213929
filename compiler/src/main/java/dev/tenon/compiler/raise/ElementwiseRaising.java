package dev.tenon.compiler.raise;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Complexes;
import dev.tenon.core.hlo.HloElementwise.HloBinary;
import dev.tenon.core.hlo.HloElementwise.HloCompare;
import dev.tenon.core.hlo.HloElementwise.HloSelect;
import dev.tenon.core.hlo.HloElementwise.HloUnary;
import dev.tenon.core.hlo.HloElementwise.ReducePrecision;
import dev.tenon.core.hlo.HloElementwise.Special;
import dev.tenon.core.hlo.NnEquivalents;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Bitcast;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layout.BroadcastTo;
import dev.tenon.core.nn.Signals.ComplexPart;
import dev.tenon.core.nn.Signals.MakeComplex;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import java.util.EnumSet;
import java.util.List;
import java.util.function.DoublePredicate;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Raises elementwise ops. What nn cannot do to complex numbers stays in StableHLO. */
final class ElementwiseRaising {
  static final List<Rule> RULES =
      List.of(
          Rule.of("raiseUnary", HloUnary.class, ElementwiseRaising::raiseUnary)
              .summary("A function of one number becomes its nn equivalent"),
          Rule.of("raiseSpecial", Special.class, ElementwiseRaising::raiseSpecial)
              .summary("An inverse or hyperbolic function of CHLO becomes its nn equivalent"),
          Rule.of("raiseBinary", HloBinary.class, ElementwiseRaising::raiseBinary)
              .summary(
                  "A function of two numbers becomes its nn equivalent, with guards where nn would refuse an integer"),
          Rule.of("raiseCompare", HloCompare.class, ElementwiseRaising::raiseCompare)
              .summary(
                  "A comparison becomes its nn equivalent, and one in total order compares integers made from the bits"),
          Rule.of("raiseSelect", HloSelect.class, ElementwiseRaising::raiseSelect)
              .summary("A selection becomes its nn equivalent"),
          Rule.of("keepPrecision", ReducePrecision.class, ElementwiseRaising::keepPrecision)
              .summary("Reducing the precision to the type's own does nothing"));

  private ElementwiseRaising() {}

  private static @Nullable Value raiseUnary(HloUnary op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.operand();
    if (x.dtype().isComplex()) {
      return switch (op.kind()) {
        case ABS, REAL, IMAG ->
            b.emit(new ComplexPart(ComplexPart.Kind.valueOf(op.kind().name()), x));
        case NEGATE -> b.neg(x);
        case EXPONENTIAL -> {
          Complexes z = Complexes.of(b, x);
          yield Complexes.polar(b, b.exp(z.re()), z.im()).join(b);
        }
        default -> null;
      };
    }
    Unary.Kind equivalent = NnEquivalents.UNARY.get(op.kind());
    if (equivalent != null) return b.unary(equivalent, x);
    return switch (op.kind()) {
      case REAL -> x;
      case IMAG -> b.broadcastTo(b.like(x, 0), b.shapeOf(x));
      case IS_FINITE -> b.less(b.abs(x), b.like(x, Double.POSITIVE_INFINITY));
      case ROUND_NEAREST_AFZ -> {
        Value even = b.unary(Unary.Kind.ROUND, x);
        Value tie = b.equal(b.abs(b.sub(x, even)), 0.5);
        yield b.select(tie, b.add(x, b.mul(b.unary(Unary.Kind.SIGN, x), 0.5)), even);
      }
      default -> null;
    };
  }

  private static @Nullable Value raiseSpecial(Special op, RewriteSite site) {
    return op.kind().hasTwin() && op.operand().dtype().isFloat()
        ? site.builder().unary(Unary.Kind.valueOf(op.kind().name()), op.operand())
        : null;
  }

  private static @Nullable Value raiseBinary(HloBinary op, RewriteSite site) {
    Builder b = site.builder();
    Value x = unbroadcast(op.lhs(), op.rhs());
    Value y = unbroadcast(op.rhs(), op.lhs());
    Binary.Kind equivalent = NnEquivalents.BINARY.get(op.kind());
    if (equivalent == null)
      return op.kind() == HloBinary.Kind.COMPLEX
          ? b.emit(new MakeComplex(x, y))
          : shift(b, op.kind(), x, y);
    if (x.dtype().isComplex())
      return EnumSet.range(Binary.Kind.ADD, Binary.Kind.DIV).contains(equivalent)
          ? b.binary(equivalent, x, y)
          : null;
    if (x.dtype().isInteger()
        && (equivalent == Binary.Kind.DIV || equivalent == Binary.Kind.REMAINDER)
        && !always(y, value -> value != 0)) {
      Value zero = b.equal(y, 0);
      Value allOnes = b.unary(Unary.Kind.NOT, b.like(x, 0));
      return b.select(
          zero,
          equivalent == Binary.Kind.DIV ? allOnes : x,
          b.binary(equivalent, x, b.select(zero, b.like(y, 1), y)));
    }
    if (x.dtype().isSigned() && equivalent == Binary.Kind.POW && !always(y, value -> value >= 0)) {
      Value negative = b.less(y, 0);
      Value unit =
          b.select(
              b.equal(b.abs(x), 1),
              b.binary(equivalent, x, b.floorMod(y, b.like(y, 2))),
              b.like(x, 0));
      return b.select(negative, unit, b.binary(equivalent, x, b.max(y, b.like(y, 0))));
    }
    return b.binary(equivalent, x, y);
  }

  /**
   * nn shifts by at most one less than the width, and takes the kind of right shift from the type.
   */
  private static Value shift(Builder b, HloBinary.Kind kind, Value x, Value count) {
    int bits = x.dtype().bits();
    DType type =
        kind == HloBinary.Kind.SHIFT_LEFT
            ? x.dtype()
            : DType.valueOf((kind == HloBinary.Kind.SHIFT_RIGHT_LOGICAL ? "U" : "I") + bits);
    Binary.Kind direction =
        kind == HloBinary.Kind.SHIFT_LEFT ? Binary.Kind.SHIFT_LEFT : Binary.Kind.SHIFT_RIGHT;
    UnaryOperator<Value> by =
        amount -> b.cast(b.binary(direction, b.cast(x, type), b.cast(amount, type)), x.dtype());
    if (always(count, value -> value >= 0 && value < bits)) return by.apply(count);
    Value most = b.like(count, bits - 1);
    Value fits = b.equal(count, b.clamp(count, 0, bits - 1));
    return kind == HloBinary.Kind.SHIFT_RIGHT_ARITHMETIC
        ? by.apply(b.select(fits, count, most))
        : b.select(fits, by.apply(count), b.like(x, 0));
  }

  private static boolean always(Value value, DoublePredicate test) {
    return value.producer() instanceof BroadcastTo(var repeated, var _)
        ? always(repeated, test)
        : value.isConstant() && value.tensor().allMatch(test);
  }

  private static @Nullable Value raiseCompare(HloCompare op, RewriteSite site) {
    Builder b = site.builder();
    Value x = unbroadcast(op.lhs(), op.rhs());
    Value y = unbroadcast(op.rhs(), op.lhs());
    if (op.totalOrder()) return b.compare(op.direction(), rank(b, x), rank(b, y));
    boolean ordered =
        op.direction() != Compare.Kind.EQUAL && op.direction() != Compare.Kind.NOT_EQUAL;
    return ordered && x.dtype().isComplex() ? null : b.compare(op.direction(), x, y);
  }

  /**
   * An integer that orders as the float does. Negative floats count down, so their bits are
   * flipped.
   */
  private static Value rank(Builder b, Value x) {
    DType type = DType.valueOf("I" + x.dtype().bits());
    Value bits = b.emit(new Bitcast(x, type));
    return b.select(
        b.less(bits, 0),
        b.sub(b.like(bits, -1), b.sub(bits, b.like(bits, (double) type.min()))),
        bits);
  }

  private static Value raiseSelect(HloSelect op, RewriteSite site) {
    Value whole =
        Stream.of(op.onTrue(), op.onFalse(), op.pred())
            .filter(
                each ->
                    each.rank() == op.onTrue().rank() && !(each.producer() instanceof BroadcastTo))
            .findFirst()
            .orElse(op.onTrue());
    return site.builder()
        .select(
            unbroadcast(op.pred(), whole),
            unbroadcast(op.onTrue(), whole),
            unbroadcast(op.onFalse(), whole));
  }

  /**
   * StableHLO promises that operands have one shape, even where their sizes have different names.
   * So beside an operand that is whole, a broadcast can go, which the optimizer could not prove.
   */
  private static Value unbroadcast(Value operand, Value other) {
    return operand.producer() instanceof BroadcastTo(var x, var _)
            && !(other.producer() instanceof BroadcastTo)
        ? x
        : operand;
  }

  private static @Nullable Value keepPrecision(ReducePrecision op, RewriteSite site) {
    DType type = op.operand().dtype();
    return op.exponentBits() >= op.ownExponentBits()
            && op.mantissaBits() >= type.bits() - 1 - op.ownExponentBits()
        ? op.operand()
        : null;
  }
}
