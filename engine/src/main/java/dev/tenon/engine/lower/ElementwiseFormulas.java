package dev.tenon.engine.lower;

import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Integers.Requantize;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.formula.Combine;
import dev.tenon.engine.formula.Functions;
import dev.tenon.engine.formula.Term;
import dev.tenon.engine.formula.Terms;
import java.util.EnumSet;
import java.util.Objects;
import java.util.Set;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The elementwise ops that have tuned code. A bool is 0 or 1, and an i32 keeps its bits. */
final class ElementwiseFormulas {
  private static final Set<DType> HELD = EnumSet.of(DType.F32, DType.I32, DType.BOOL);
  private static final Set<DType> NARROW = EnumSet.of(DType.BOOL, DType.I8, DType.U8, DType.I16);

  /** LiteRT's integer kernels for these round the real function, give or take a step. */
  private static final Set<Object> QUANTIZED =
      Set.of(
          Unary.Kind.ABS,
          Unary.Kind.SIGMOID,
          Unary.Kind.TANH,
          Unary.Kind.HARD_SWISH,
          Unary.Kind.EXP,
          Unary.Kind.ELU,
          Unary.Kind.GELU,
          Unary.Kind.GELU_TANH,
          Binary.Kind.ADD,
          Binary.Kind.SUB,
          Binary.Kind.MUL,
          Binary.Kind.SQUARED_DIFFERENCE,
          Binary.Kind.PRELU);

  private ElementwiseFormulas() {}

  /** Whether the operation can be part of a formula. */
  static boolean cover(Operation operation) {
    Terms trial = new Terms();
    return operation.results().size() == 1
        && ValueStorage.fits(operation.result())
        && operation.operands().stream().allMatch(ValueStorage::fits)
        && of(operation.op(), _ -> trial.total()) != null;
  }

  /** Roughly how many nodes a covered operation adds to a formula. */
  static int size(Operation operation) {
    Terms trial = new Terms();
    return 1
        + Objects.requireNonNull(of(operation.op(), _ -> trial.total())).node()
        + (operation.result().type().isQuantized() ? 4 : 0);
  }

  static boolean isQuantizedByte(Value value) {
    return value.type().isQuantized() && value.dtype().bits() == 8;
  }

  /**
   * Whether kernels compute with such values as real numbers. Floats are too coarse for 16 bits:
   * results would often be a step off, where all of LiteRT's kernels give the same.
   */
  static boolean isTuned(Value value) {
    return value.dtype() == DType.F32 || isQuantizedByte(value);
  }

  /** Whether both are tuned, and a stored number means the same in each. */
  static boolean shareGrid(Value a, Value b) {
    return isTuned(a)
        && a.dtype() == b.dtype()
        && Objects.equals(a.type().quantization(), b.type().quantization());
  }

  /** Whether the value is one known number, which goes into the code. */
  static boolean isNumber(Value value) {
    return value.isConstant() && (value.shape().count() == 1 || value.tensor().isSplat());
  }

  static Term number(Terms terms, Value value) {
    Tensor tensor = value.tensor().resolved();
    if (value.type().isQuantized())
      return terms.constant(Affine.of(value.type()).dequantize((int) tensor.getLong(0)));
    return value.dtype() == DType.I32
        ? terms.bits((int) tensor.getLong(0))
        : terms.constant(tensor.getDouble(0));
  }

  /** The op's result in terms of its operands, or null if it has no tuned code. */
  static @Nullable Term of(Op op, Function<Value, Term> term) {
    return switch (op) {
      case Quantize(Value x, DType to, _) ->
          x.dtype() == DType.F32 && to.bits() == 8 ? term.apply(x) : null;
      case Requantize(Value x, DType to, _) -> isTuned(x) && to.bits() == 8 ? term.apply(x) : null;
      case Dequantize(Value x) -> isTuned(x) ? term.apply(x) : null;
      case Quantized q -> rounds(q) ? real(q.op(), term) : null;
      case Cast(Value x, DType to) when x.dtype() == DType.F32 && HalfFloats.isHalf(to) ->
          HalfFloats.encode(to, term.apply(x));
      case Cast(Value x, DType to) when HalfFloats.isHalf(x.dtype()) && to == DType.F32 ->
          x.isConstant() ? null : HalfFloats.decode(x.dtype(), term.apply(x));
      case Cast(Value x, DType to) when x.dtype() == DType.BOOL && to == DType.I32 ->
          isZero(term.apply(x)).apply(Lanewise.AND_NOT, term.apply(x).terms().bits(1));
      case Cast(Value x, DType to) ->
          to != DType.F32
              ? null
              : NARROW.contains(x.dtype())
                  ? term.apply(x)
                  : x.dtype() == DType.I32 ? term.apply(x).apply(Lanewise.INT_TO_FLOAT) : null;
      case Unary _, Binary _, Clamp _, Compare _, Select _ -> {
        if (!op.operands().stream()
            .allMatch(x -> HELD.contains(x.dtype()) && !x.type().isQuantized())) yield null;
        DType type = op.operands().getLast().dtype();
        yield type == DType.F32 || op instanceof Select
            ? real(op, term)
            : type == DType.I32 ? integer(op, term) : logical(op, term);
      }
      default -> null;
    };
  }

  private static boolean rounds(Quantized q) {
    if (q.storage().bits() != 8 || !q.operands().stream().allMatch(ElementwiseFormulas::isTuned))
      return false;
    return switch (q.op()) {
      case Unary(Unary.Kind kind, _) -> QUANTIZED.contains(kind);
      case Binary(Binary.Kind kind, _, _)
          when kind == Binary.Kind.MAXIMUM || kind == Binary.Kind.MINIMUM ->
          q.operands().stream().allMatch(x -> q.quantization().equals(x.type().quantization()));
      case Binary(Binary.Kind kind, _, _) -> QUANTIZED.contains(kind);
      default -> q.op() instanceof Clamp;
    };
  }

  private static @Nullable Term real(Op op, Function<Value, Term> term) {
    return switch (op) {
      case Unary(Unary.Kind kind, Value x) -> unary(kind, term.apply(x));
      case Binary(Binary.Kind kind, Value a, Value b) -> binary(kind, term.apply(a), term.apply(b));
      case Clamp(Value x, double low, double high) -> term.apply(x).clamp(low, high);
      case Compare(Compare.Kind kind, Value a, Value b) ->
          compare(kind, term.apply(a), term.apply(b), Term::lessThan, Term::equalTo);
      case Select(Value condition, Value a, Value b) ->
          isZero(term.apply(condition)).select(term.apply(b), term.apply(a));
      default -> null;
    };
  }

  private static @Nullable Term unary(Unary.Kind kind, Term x) {
    return switch (kind) {
      case NEG -> x.negated();
      case SQUARE -> x.times(x);
      case ABS -> x.abs();
      case SIGN -> x.like(0).lessThan(x.abs()).select(x.signBit().or(x.like(1)), x);
      case FLOOR -> x.apply(Lanewise.FLOOR);
      case CEIL -> x.apply(Lanewise.CEIL);
      case ROUND -> x.apply(Lanewise.ROUND);
      case SQRT -> x.apply(Lanewise.SQRT);
      case RSQRT -> x.like(1).over(x.apply(Lanewise.SQRT));
      case EXP -> Functions.exp(x);
      case LOG -> Functions.log(x);
      case TANH -> Functions.tanh(x);
      case SIGMOID -> Functions.sigmoid(x);
      case ERF -> Functions.erf(x);
      case ERFC -> Functions.erfc(x);
      case ELU -> Functions.elu(x);
      case SOFTPLUS -> Functions.softplus(x);
      case GELU -> Functions.gelu(x);
      case GELU_TANH -> Functions.geluByTanh(x);
      case HARD_SWISH -> Functions.hardSwish(x);
      default -> null;
    };
  }

  private static @Nullable Term binary(Binary.Kind kind, Term a, Term b) {
    return switch (kind) {
      case ADD -> a.plus(b);
      case SUB -> a.minus(b);
      case MUL -> a.times(b);
      case DIV -> a.over(b);
      case FLOOR_DIV -> a.over(b).apply(Lanewise.FLOOR);
      case MAXIMUM -> Combine.MAX.apply(a, b);
      case MINIMUM -> Combine.MIN.apply(a, b);
      case SQUARED_DIFFERENCE -> a.minus(b).times(a.minus(b));
      case PRELU -> a.lessThan(a.like(0)).select(a.times(b), a);
      default -> null;
    };
  }

  private static Term compare(
      Compare.Kind kind, Term a, Term b, BinaryOperator<Term> less, BinaryOperator<Term> equal) {
    Term mask =
        switch (kind) {
          case EQUAL, NOT_EQUAL -> equal.apply(a, b);
          case LESS -> less.apply(a, b);
          case GREATER -> less.apply(b, a);
          case LESS_EQUAL -> less.apply(a, b).or(equal.apply(a, b));
          case GREATER_EQUAL -> less.apply(b, a).or(equal.apply(a, b));
        };
    return mask.apply(kind == Compare.Kind.NOT_EQUAL ? Lanewise.AND_NOT : Lanewise.AND, a.like(1));
  }

  /** Enough for the counters of loops, and for clamping indices. */
  private static @Nullable Term integer(Op op, Function<Value, Term> term) {
    return switch (op) {
      case Binary(Binary.Kind kind, Value a, Value b) when kind == Binary.Kind.ADD ->
          term.apply(a).apply(Lanewise.INT_ADD, term.apply(b));
      case Binary(Binary.Kind kind, Value a, Value b) when kind == Binary.Kind.SUB ->
          difference(term.apply(a), term.apply(b));
      case Binary(Binary.Kind kind, Value a, Value b) when kind == Binary.Kind.MINIMUM ->
          isLess(term.apply(a), term.apply(b)).select(term.apply(a), term.apply(b));
      case Binary(Binary.Kind kind, Value a, Value b) when kind == Binary.Kind.MAXIMUM ->
          isLess(term.apply(a), term.apply(b)).select(term.apply(b), term.apply(a));
      case Compare(Compare.Kind kind, Value a, Value b) ->
          compare(
              kind,
              term.apply(a),
              term.apply(b),
              ElementwiseFormulas::isLess,
              (x, y) -> isZero(x.xor(y).apply(Lanewise.INT_TO_FLOAT)));
      default -> null;
    };
  }

  private static Term difference(Term a, Term b) {
    Term ones = a.terms().bits(-1);
    return a.xor(ones).apply(Lanewise.INT_ADD, b).xor(ones);
  }

  /** Where the signs differ a's decides, and elsewhere the difference cannot overflow. */
  private static Term isLess(Term a, Term b) {
    return a.xor(b).select(a, difference(a, b)).apply(Lanewise.INT_TO_FLOAT).lessThan(a.like(0));
  }

  private static @Nullable Term logical(Op op, Function<Value, Term> term) {
    return switch (op) {
      case Unary(_, Value x) -> isZero(term.apply(x)).and(term.apply(x).like(1));
      case Binary(Binary.Kind kind, Value a, Value b) when kind == Binary.Kind.AND ->
          term.apply(a).apply(Lanewise.MIN, term.apply(b));
      case Binary(Binary.Kind kind, Value a, Value b) when kind == Binary.Kind.OR ->
          term.apply(a).apply(Lanewise.MAX, term.apply(b));
      default -> null;
    };
  }

  private static Term isZero(Term x) {
    return x.equalTo(x.like(0));
  }
}
