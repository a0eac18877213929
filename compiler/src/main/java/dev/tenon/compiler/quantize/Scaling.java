package dev.tenon.compiler.quantize;

import dev.tenon.compiler.quantize.calibrate.Distribution;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.tensor.Shape;
import java.util.Optional;
import java.util.stream.DoubleStream;

/** An op that computes {@code gain * input + shift}, with constant gains and shifts. */
final class Scaling {
  private final Value input;
  private final double[] gains;
  private final double[] shifts;

  private Scaling(Value input, double[] gains, double[] shifts) {
    this.input = input;
    this.gains = gains;
    this.shifts = shifts;
  }

  static Optional<Scaling> of(Operation operation) {
    if (operation.op() instanceof Unary(var kind, var x) && kind == Unary.Kind.NEG)
      return Optional.of(new Scaling(x, new double[] {-1}, new double[] {0}));
    if (!(operation.op() instanceof Binary op)
        || !Dataflow.isReal(op.lhs())
        || op.lhs().isConstant() == op.rhs().isConstant()) return Optional.empty();
    boolean right = op.rhs().isConstant();
    Value x = right ? op.lhs() : op.rhs();
    Shape shape = (right ? op.rhs() : op.lhs()).shape();
    if (shape.count() == 0 || shape.count() > Distribution.MOST_CHANNELS) return Optional.empty();
    double[] c = (right ? op.rhs() : op.lhs()).tensor().toDoubles();
    return Optional.ofNullable(
        switch (op.kind()) {
          case ADD -> new Scaling(x, new double[] {1}, c);
          case SUB ->
              new Scaling(
                  x,
                  new double[] {right ? 1 : -1},
                  right ? DoubleStream.of(c).map(each -> -each).toArray() : c);
          case MUL -> new Scaling(x, c, new double[] {0});
          case DIV ->
              right
                  ? new Scaling(
                      x, DoubleStream.of(c).map(each -> 1 / each).toArray(), new double[] {0})
                  : null;
          default -> null;
        });
  }

  Value input() {
    return input;
  }

  /** How many gains or shifts there are. */
  int count() {
    return Math.max(gains.length, shifts.length);
  }

  double gain(int channel) {
    return gains[channel % gains.length];
  }

  double apply(int channel, double x) {
    return gain(channel) * x + shifts[channel % shifts.length];
  }

  double invert(int channel, double y) {
    return (y - shifts[channel % shifts.length]) / gain(channel);
  }
}
