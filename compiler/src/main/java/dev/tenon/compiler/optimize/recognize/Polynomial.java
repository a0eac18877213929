package dev.tenon.compiler.optimize.recognize;

import dev.tenon.compiler.optimize.match.Match;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A value as a polynomial in x and in a gate, with scalar coefficients: what is left of an
 * activation's formula once its bracketing and the places of its constants are forgotten.
 */
final class Polynomial {
  private static final int MOST_DEPTH = 6;

  /** A product of powers of x and of the gate. */
  private record Term(int x, int gate) {}

  static final Polynomial X = new Polynomial(Map.of(new Term(1, 0), 1.0));
  private static final Polynomial GATE = new Polynomial(Map.of(new Term(0, 1), 1.0));

  private final Map<Term, Double> terms;

  private Polynomial(Map<Term, Double> terms) {
    this.terms = terms;
  }

  private static Polynomial number(double value) {
    return new Polynomial(Map.of(new Term(0, 0), value));
  }

  /** Null if the op also depends on something else, or in another way. */
  static @Nullable Polynomial of(@Nullable Op op, Value x, Value gate) {
    return of(op, x, gate, MOST_DEPTH);
  }

  static @Nullable Polynomial of(Value value, Value x) {
    return of(value, x, x, MOST_DEPTH);
  }

  private static @Nullable Polynomial of(Value value, Value x, Value gate, int depth) {
    if (value == x) return X;
    if (value == gate) return GATE;
    double scalar = Match.scalar(value);
    return Double.isNaN(scalar) ? of(value.producer(), x, gate, depth - 1) : number(scalar);
  }

  private static @Nullable Polynomial of(@Nullable Op op, Value x, Value gate, int depth) {
    if (depth == 0 || op == null || !isArithmetic(op)) return null;
    Polynomial a = of(op.operands().getFirst(), x, gate, depth);
    if (a == null) return null;
    if (op instanceof Unary unary) return a.times(unary.kind() == Unary.Kind.NEG ? number(-1) : a);
    Binary binary = (Binary) op;
    double scalar = Match.scalar(binary.rhs());
    Polynomial b = of(binary.rhs(), x, gate, depth);
    if (b == null) return null;
    return switch (binary.kind()) {
      case ADD -> a.plus(b);
      case SUB -> a.plus(b.times(number(-1)));
      case MUL -> a.times(b);
      case DIV -> Double.isFinite(1 / scalar) ? a.times(number(1 / scalar)) : null;
      default -> scalar == 3 ? a.times(a).times(a) : null;
    };
  }

  static boolean isArithmetic(Op op) {
    return switch (op) {
      case Unary(var kind, var _) -> kind == Unary.Kind.NEG || kind == Unary.Kind.SQUARE;
      case Binary(var kind, var _, var _) ->
          switch (kind) {
            case ADD, SUB, MUL, DIV, POW -> true;
            default -> false;
          };
      default -> false;
    };
  }

  private Polynomial plus(Polynomial other) {
    Map<Term, Double> sum = new HashMap<>(terms);
    other.terms.forEach((term, factor) -> sum.merge(term, factor, Double::sum));
    return new Polynomial(sum);
  }

  private Polynomial times(Polynomial other) {
    Map<Term, Double> product = new HashMap<>();
    terms.forEach(
        (a, p) ->
            other.terms.forEach(
                (b, q) -> product.merge(new Term(a.x + b.x, a.gate + b.gate), p * q, Double::sum)));
    return new Polynomial(product);
  }

  double coefficient(int x, int gate) {
    return terms.getOrDefault(new Term(x, gate), 0.0);
  }

  /** Whether this is {@code x * (a + b * gate)}, for any a and b. */
  boolean isGated() {
    return terms.entrySet().stream()
        .allMatch(
            each -> each.getValue() == 0 || (each.getKey().x == 1 && each.getKey().gate <= 1));
  }

  /** Whether this has just these coefficients of x, from the constant up. */
  boolean is(double... wanted) {
    return terms.entrySet().stream()
            .allMatch(
                each ->
                    each.getValue() == 0
                        || (each.getKey().gate == 0 && each.getKey().x < wanted.length))
        && IntStream.range(0, wanted.length)
            .allMatch(i -> Match.near(coefficient(i, 0), wanted[i]));
  }
}
