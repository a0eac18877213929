package dev.tenon.core.build;

import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import java.util.List;

/** The half of {@link Builder} that writes scalars and elementwise ops. */
public class ElementwiseBuilder extends BlockBuilder {
  ElementwiseBuilder(Folding folding) {
    super(folding);
  }

  ElementwiseBuilder(BlockBuilder outer) {
    super(outer);
  }

  public Value scalar(DType type, double value) {
    return Value.of(Tensor.scalar(type, value));
  }

  /** A scalar with the element type of another value. */
  public Value like(Value other, double value) {
    return scalar(other.type().expressed(), value);
  }

  public Value unary(Unary.Kind kind, Value x) {
    return emit(new Unary(kind, x));
  }

  public Value binary(Binary.Kind kind, Value lhs, Value rhs) {
    return emit(new Binary(kind, lhs, rhs));
  }

  public Value compare(Compare.Kind kind, Value lhs, Value rhs) {
    return emit(new Compare(kind, lhs, rhs));
  }

  public Value neg(Value x) {
    return unary(Unary.Kind.NEG, x);
  }

  public Value add(Value lhs, Value rhs) {
    return binary(Binary.Kind.ADD, lhs, rhs);
  }

  public Value add(Value lhs, double rhs) {
    return add(lhs, like(lhs, rhs));
  }

  public Value sub(Value lhs, Value rhs) {
    return binary(Binary.Kind.SUB, lhs, rhs);
  }

  public Value mul(Value lhs, Value rhs) {
    return binary(Binary.Kind.MUL, lhs, rhs);
  }

  public Value mul(Value lhs, double rhs) {
    return mul(lhs, like(lhs, rhs));
  }

  public Value div(Value lhs, Value rhs) {
    return binary(Binary.Kind.DIV, lhs, rhs);
  }

  public Value clamp(Value x, double low, double high) {
    return emit(new Clamp(x, low, high));
  }

  public Value relu(Value x) {
    return clamp(x, 0, Double.POSITIVE_INFINITY);
  }

  public Value select(Value condition, Value ifTrue, Value ifFalse) {
    return emit(new Select(condition, ifTrue, ifFalse));
  }

  public Value cast(Value x, DType to) {
    return x.dtype() == to ? x : emit(new Cast(x, to));
  }

  public Value abs(Value x) {
    return unary(Unary.Kind.ABS, x);
  }

  public Value exp(Value x) {
    return unary(Unary.Kind.EXP, x);
  }

  public Value log(Value x) {
    return unary(Unary.Kind.LOG, x);
  }

  public Value sqrt(Value x) {
    return unary(Unary.Kind.SQRT, x);
  }

  public Value floor(Value x) {
    return unary(Unary.Kind.FLOOR, x);
  }

  public Value min(Value lhs, Value rhs) {
    return binary(Binary.Kind.MINIMUM, lhs, rhs);
  }

  public Value max(Value lhs, Value rhs) {
    return binary(Binary.Kind.MAXIMUM, lhs, rhs);
  }

  public Value floorDiv(Value lhs, Value rhs) {
    return binary(Binary.Kind.FLOOR_DIV, lhs, rhs);
  }

  public Value floorMod(Value lhs, Value rhs) {
    return binary(Binary.Kind.FLOOR_MOD, lhs, rhs);
  }

  public Value and(Value lhs, Value rhs) {
    return binary(Binary.Kind.AND, lhs, rhs);
  }

  public Value equal(Value lhs, Value rhs) {
    return compare(Compare.Kind.EQUAL, lhs, rhs);
  }

  public Value equal(Value lhs, double rhs) {
    return equal(lhs, like(lhs, rhs));
  }

  public Value less(Value lhs, Value rhs) {
    return compare(Compare.Kind.LESS, lhs, rhs);
  }

  public Value less(Value lhs, double rhs) {
    return less(lhs, like(lhs, rhs));
  }

  /** Whether {@code low <= x <= high}. */
  public Value within(Value x, Value low, Value high) {
    return and(
        compare(Compare.Kind.GREATER_EQUAL, x, low), compare(Compare.Kind.LESS_EQUAL, x, high));
  }

  /** By Horner's rule. The coefficients run from the constant up. */
  public Value polynomial(Value x, List<Double> coefficients) {
    Value sum = like(x, coefficients.getLast());
    for (double each : coefficients.reversed().subList(1, coefficients.size()))
      sum = add(mul(x, sum), each);
    return sum;
  }
}
