package dev.tenon.compiler.quantize;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layout.BroadcastTo;
import dev.tenon.core.nn.Shapes.Reshapes;
import java.util.Optional;
import java.util.OptionalDouble;
import org.jspecify.annotations.Nullable;

/**
 * A rounding to whole numbers in a model's own arithmetic: {@code clamp(round(gain * real), low,
 * high) + offset}.
 */
record Levels(Value real, double gain, double low, double high, double offset) {
  private static final double UNBOUNDED = Double.POSITIVE_INFINITY;

  /** Empty unless the op rounds to the nearest whole number, in whichever way it breaks ties. */
  static Optional<Levels> at(Op op) {
    if (!(op instanceof Unary(var kind, var x)
        && Dataflow.isReal(x)
        && (kind == Unary.Kind.ROUND || kind == Unary.Kind.FLOOR))) return Optional.empty();
    double offset = kind == Unary.Kind.FLOOR ? -0.5 : 0;
    for (Scalar step = Scalar.of(x.producer());
        step != null && step.kind == Binary.Kind.ADD;
        step = Scalar.of(x.producer())) {
      offset += step.number;
      x = step.operand;
    }
    if (offset != Math.rint(offset)) return Optional.empty();
    Scalar scale = Scalar.of(x.producer());
    boolean scaled = scale != null && scale.kind == Binary.Kind.MUL && scale.number > 0;
    return Optional.of(
        new Levels(
            scaled ? requireNonNull(scale).operand : x,
            scaled ? requireNonNull(scale).number : 1,
            -UNBOUNDED,
            UNBOUNDED,
            offset));
  }

  /** With the clamps before the rounding as its bounds, if they bound it on both sides. */
  Levels withEarlierBounds() {
    Levels bounded = this;
    for (Value x = real; !bounded.isBounded(); ) {
      Bounds bounds = Bounds.of(x.producer());
      if (bounds == null || bounds.low > 0 || bounds.high < 0) return this;
      x = bounds.operand;
      bounded =
          new Levels(
              x,
              gain,
              Math.max(bounded.low, Math.rint(bounds.low * gain)),
              Math.min(bounded.high, Math.rint(bounds.high * gain)),
              offset);
    }
    return bounded;
  }

  boolean isBounded() {
    return Double.isFinite(high - low);
  }

  /** The rounding that the op gives, where its one operand that is not constant is this. */
  Optional<Levels> after(Op op) {
    Scalar step = Scalar.of(op);
    Bounds bounds = Bounds.of(op);
    if (step != null && step.kind == Binary.Kind.ADD && step.number == Math.rint(step.number))
      return Optional.of(new Levels(real, gain, low, high, offset + step.number));
    if (bounds != null
        && bounds.low == Math.rint(bounds.low)
        && bounds.high == Math.rint(bounds.high)) {
      return Optional.of(
          new Levels(
              real,
              gain,
              Math.clamp(low, bounds.low - offset, bounds.high - offset),
              Math.clamp(high, bounds.low - offset, bounds.high - offset),
              offset));
    }
    return op instanceof Cast cast && cast.to().isSigned() && cast.to().bits() >= Integer.SIZE
        ? Optional.of(this)
        : Optional.empty();
  }

  /** An op with one number, with subtraction and division turned into their twins. */
  private record Scalar(Binary.Kind kind, Value operand, double number) {
    static @Nullable Scalar of(@Nullable Op op) {
      if (!(op instanceof Binary(var kind, var lhs, var rhs))) return null;
      boolean swapped = kind.commutes() && number(lhs).isPresent();
      Value operand = swapped ? rhs : lhs;
      OptionalDouble number = number(swapped ? lhs : rhs);
      if (number.isEmpty() || !((Op.Single) op).infer().shape().mayEqual(operand.shape()))
        return null;
      double x = number.getAsDouble();
      return kind == Binary.Kind.SUB
          ? new Scalar(Binary.Kind.ADD, operand, -x)
          : kind == Binary.Kind.DIV && operand.dtype().isFloat()
              ? new Scalar(Binary.Kind.MUL, operand, 1 / x)
              : new Scalar(kind, operand, x);
    }

    private static OptionalDouble number(Value value) {
      if (value.producer() instanceof BroadcastTo || value.producer() instanceof Reshapes)
        return number(requireNonNull(value.producer()).operands().getFirst());
      if (!value.isConstant()
          || !value.dtype().isReal()
          || value.type().isQuantized()
          || value.shape().count() == 0) return OptionalDouble.empty();
      double first = value.tensor().resolved().getDouble(0);
      return value.tensor().allMatch(x -> x == first)
          ? OptionalDouble.of(first)
          : OptionalDouble.empty();
    }
  }

  private record Bounds(Value operand, double low, double high) {
    static @Nullable Bounds of(@Nullable Op op) {
      if (op instanceof Clamp(var x, var low, var high)) return new Bounds(x, low, high);
      Scalar step = Scalar.of(op);
      if (step == null) return null;
      return step.kind == Binary.Kind.MAXIMUM
          ? new Bounds(step.operand, step.number, UNBOUNDED)
          : step.kind == Binary.Kind.MINIMUM
              ? new Bounds(step.operand, -UNBOUNDED, step.number)
              : null;
    }
  }
}
