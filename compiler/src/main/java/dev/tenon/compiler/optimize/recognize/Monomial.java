package dev.tenon.compiler.optimize.recognize;

import dev.tenon.compiler.optimize.match.Match;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A product as a number times its factors over its divisors, however it was bracketed. */
record Monomial(double scale, List<Value> factors, List<Value> divisors) {
  /** No formula that the rules look for is deeper. */
  static final int MOST_DEPTH = 4;

  private static Monomial number(double scale) {
    return new Monomial(scale, List.of(), List.of());
  }

  /** The values that are {@code whole} stay factors, even if they are products themselves. */
  static Monomial of(Value value, int depth, Predicate<Value> whole) {
    double scalar = Match.scalar(value);
    if (!Double.isNaN(scalar)) return number(scalar);
    Monomial parts = depth == 0 || whole.test(value) ? null : of(value.producer(), depth, whole);
    return parts == null ? new Monomial(1, List.of(value), List.of()) : parts;
  }

  /** Null if the op is no product. */
  static @Nullable Monomial of(@Nullable Op op, int depth, Predicate<Value> whole) {
    Function<Value, Monomial> part = value -> of(value, depth - 1, whole);
    return switch (op) {
      case Unary(var kind, var x) when kind == Unary.Kind.NEG -> part.apply(x).times(number(-1));
      case Unary(var kind, var x) when kind == Unary.Kind.SQUARE ->
          part.apply(x).times(part.apply(x));
      case Binary(var kind, var x, var y) when kind == Binary.Kind.MUL ->
          part.apply(x).times(part.apply(y));
      case Binary(var kind, var x, var y) when kind == Binary.Kind.DIV ->
          part.apply(x)
              .times(
                  Double.isNaN(Match.scalar(y))
                      ? new Monomial(1, List.of(), List.of(y))
                      : number(1 / Match.scalar(y)));
      case null, default -> null;
    };
  }

  private Monomial times(Monomial other) {
    return new Monomial(
        scale * other.scale,
        Stream.concat(factors.stream(), other.factors.stream()).toList(),
        Stream.concat(divisors.stream(), other.divisors.stream()).toList());
  }

  /** Whether this is the number times just these factors, in any order. */
  boolean is(double wanted, Value... others) {
    List<Value> left = new ArrayList<>(factors);
    return Match.near(scale, wanted)
        && divisors.isEmpty()
        && Stream.of(others).allMatch(left::remove)
        && left.isEmpty();
  }
}
