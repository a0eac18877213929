package dev.tenon.compiler.optimize.recognize;

import dev.tenon.compiler.optimize.match.Match;
import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.DepthwiseConv;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Finds activations that frameworks spell out in arithmetic. */
final class ActivationRules {
  static final List<Rule> RULES =
      List.of(
          Rule.exact("boundToClamp", Binary.class, ActivationRules::boundToClamp)
              .summary("A maximum or minimum with a number becomes a clamp"),
          Rule.exact("clampBeforeJoin", Clamp.class, ActivationRules::clampBeforeJoin)
              .summary("A ReLU after a join of layers goes to each layer, where it is free"),
          Rule.exact("mergeClamps", Clamp.class, ActivationRules::mergeClamps)
              .summary("Two clamps become one"),
          Rule.of("findSigmoid", Binary.class, ActivationRules::findSigmoid)
              .summary("`1 / (1 + exp(-x))` becomes a sigmoid"),
          Rule.of("gatedActivation", Binary.class, ActivationRules::gatedActivation)
              .summary(
                  "GELU, by erf, erfc or tanh, and hard swish become one op, however they are bracketed"),
          Rule.of("findElu", Select.class, ActivationRules::findElu)
              .summary("`x > 0 ? x : exp(x) - 1` becomes ELU"));

  private static final double INFINITY = Double.POSITIVE_INFINITY;

  /** GELU's approximation takes the tanh of {@code LINEAR * x + CUBIC * x^3}. */
  private static final double LINEAR = Math.sqrt(2 / Math.PI);

  private static final double CUBIC = LINEAR * Unary.GELU_CUBIC;

  /** No formula here has more ops between its result and its gate, or its gate and its input. */
  private static final int MOST_DEPTH = 5;

  private ActivationRules() {}

  private static @Nullable Value boundToClamp(Binary op, RewriteSite site) {
    double bound = Match.scalar(op.rhs());
    // JAX takes the maximum of a row and -inf, which bounds nothing.
    if ((op.kind() == Binary.Kind.MAXIMUM && op.rhs().rank() == 0 && op.rhs().isAll(-INFINITY))
        || (op.kind() == Binary.Kind.MINIMUM && op.rhs().rank() == 0 && op.rhs().isAll(INFINITY)))
      return op.lhs();
    if (Double.isNaN(bound)) return null;
    return switch (op.kind()) {
      case MAXIMUM -> site.builder().clamp(op.lhs(), bound, INFINITY);
      case MINIMUM -> site.builder().clamp(op.lhs(), -INFINITY, bound);
      default -> null;
    };
  }

  /** Clamping the inner bounds by the outer ones is right for ranges that do not meet, too. */
  private static @Nullable Value mergeClamps(Clamp op, RewriteSite site) {
    if (op.is(-INFINITY, INFINITY)) return op.input();
    if (!(op.input().producer() instanceof Clamp(var x, var low, var high))) return null;
    Clamp merged =
        new Clamp(x, Math.clamp(low, op.low(), op.high()), Math.clamp(high, op.low(), op.high()));
    return merged.equals(op.input().producer()) || site.absorbs(op.input())
        ? site.builder().emit(merged)
        : null;
  }

  private static @Nullable Value clampBeforeJoin(Clamp op, RewriteSite site) {
    if (!(op.input().producer() instanceof Concat(var parts, var axis))
        || !(op.is(0, INFINITY) || op.is(0, 6))
        || op.input().dtype() != DType.F32
        || !parts.stream()
            .allMatch(part -> takesActivation(part.producer()) && site.uses(part) == 1)
        || !site.absorbs(op.input())) return null;
    Builder b = site.builder();
    return b.concat(parts.stream().map(part -> b.clamp(part, op.low(), op.high())).toList(), axis);
  }

  private static boolean takesActivation(@Nullable Op op) {
    return op instanceof FullyConnected
        || op instanceof DepthwiseConv
        || (op instanceof Conv conv && conv.window().rank() == 2);
  }

  private static @Nullable Value findSigmoid(Binary op, RewriteSite site) {
    Binary sum = Match.binary(op.rhs(), Binary.Kind.ADD);
    if (op.kind() != Binary.Kind.DIV || sum == null || Match.scalar(sum.rhs()) != 1) return null;
    Value exponent = Match.operandOf(sum.lhs(), Unary.Kind.EXP);
    if (exponent == null
        || exponent.dtype() != DType.F32
        || !site.absorbs(op.rhs())
        || !site.absorbs(sum.lhs())) return null;
    Builder b = site.builder();
    return b.mul(op.lhs(), b.unary(Unary.Kind.SIGMOID, b.neg(exponent)));
  }

  /** Each of these activations is a number times x times a gate that depends on x. */
  private static @Nullable Value gatedActivation(Binary op, RewriteSite site) {
    if (op.lhs().dtype() != DType.F32 || !Polynomial.isArithmetic(op)) return null;
    for (Value gate : ancestors(op.operands())) {
      Op curve = gate.producer();
      if (curve == null || !isGate(curve)) continue;
      // A scaled x, as after batch norm, must not be taken apart, so every ancestor is tried.
      for (Value x : ancestors(curve.operands())) {
        Polynomial whole = Polynomial.of(op, x, gate);
        if (whole == null || !whole.isGated() || whole.coefficient(1, 1) == 0) continue;
        Polynomial argument = Polynomial.of(curve.operands().getFirst(), x);
        if (argument == null) continue;
        double base = whole.coefficient(1, 0);
        double gain = whole.coefficient(1, 1);
        Scaled found =
            curve instanceof Clamp clamp
                ? hardSwish(clamp, argument, base, gain)
                : gelu((Unary) curve, argument, base, gain);
        if (found == null) return site.skip("the constants are not those of GELU or hard swish");
        if (!site.absorbs(gate)) return site.skip("the gate is used elsewhere");
        Builder b = site.builder();
        Value y = b.unary(found.kind, x);
        return Match.near(found.scale, 1) ? y : b.mul(y, found.scale);
      }
    }
    return null;
  }

  /** An activation times a number. */
  private record Scaled(Unary.Kind kind, double scale) {}

  private static boolean isGate(Op op) {
    return switch (op) {
      case Clamp clamp -> Double.isFinite(clamp.low()) && Double.isFinite(clamp.high());
      case Unary(var kind, var _) ->
          kind == Unary.Kind.ERF || kind == Unary.Kind.ERFC || kind == Unary.Kind.TANH;
      default -> false;
    };
  }

  /** The values, and those a few steps of arithmetic before them, nearest first. */
  private static Set<Value> ancestors(List<Value> values) {
    Set<Value> found = new LinkedHashSet<>();
    for (int depth = 0; depth <= MOST_DEPTH && !values.isEmpty(); depth++) {
      List<Value> earlier = new ArrayList<>();
      for (Value value : values) {
        Op op = value.producer();
        if (!value.isConstant() && found.add(value) && op != null && Polynomial.isArithmetic(op))
          earlier.addAll(op.operands());
      }
      values = earlier;
    }
    return found;
  }

  /** {@code base + gain * gate} must rise from 0 at x = -3 to its top at x = 3. */
  private static @Nullable Scaled hardSwish(
      Clamp clamp, Polynomial argument, double base, double gain) {
    double range = clamp.high() - clamp.low();
    boolean matches =
        range > 0
            && Match.near(base, -gain * clamp.low())
            && argument.is(clamp.low() + range / 2, range / 6);
    return matches ? new Scaled(Unary.Kind.HARD_SWISH, gain * range) : null;
  }

  private static @Nullable Scaled gelu(Unary curve, Polynomial argument, double base, double gain) {
    boolean matches =
        switch (curve.kind()) {
          case ERF -> Match.near(base, gain) && argument.is(0, Math.sqrt(0.5));
          case ERFC -> base == 0 && argument.is(0, -Math.sqrt(0.5));
          default -> Match.near(base, gain) && argument.is(0, LINEAR, 0, CUBIC);
        };
    Unary.Kind kind = curve.kind() == Unary.Kind.TANH ? Unary.Kind.GELU_TANH : Unary.Kind.GELU;
    return matches ? new Scaled(kind, 2 * gain) : null;
  }

  private static @Nullable Value findElu(Select op, RewriteSite site) {
    if (!(op.condition().producer() instanceof Compare(var kind, var x, var bound))
        || x.dtype() != DType.F32
        || Match.scalar(bound) != 0) return null;
    boolean above = kind == Compare.Kind.GREATER || kind == Compare.Kind.GREATER_EQUAL;
    boolean below = kind == Compare.Kind.LESS || kind == Compare.Kind.LESS_EQUAL;
    if (!(above || below) || (above ? op.ifTrue() : op.ifFalse()) != x) return null;
    Value tail = above ? op.ifFalse() : op.ifTrue();
    Binary sum = Match.binary(tail, Binary.Kind.ADD);
    Value exponent =
        sum != null && Match.scalar(sum.rhs()) == -1
            ? Match.operandOf(sum.lhs(), Unary.Kind.EXP)
            : Match.operandOf(tail, Unary.Kind.EXPM1);
    return exponent == x ? site.builder().unary(Unary.Kind.ELU, x) : null;
  }
}
