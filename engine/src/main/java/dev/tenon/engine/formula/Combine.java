package dev.tenon.engine.formula;

import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Operand;
import dev.tenon.engine.emit.Operand.Register;

/** How many numbers become one. The extremes are NaN if any of the numbers is. */
public enum Combine {
  SUM(Lanewise.ADD, 0),
  PRODUCT(Lanewise.MUL, 1),
  MAX(Lanewise.CLAMP_BELOW, Float.NEGATIVE_INFINITY),
  MIN(Lanewise.CLAMP_ABOVE, Float.POSITIVE_INFINITY);

  private final Lanewise step;
  private final float identity;

  Combine(Lanewise step, float identity) {
    this.step = step;
    this.identity = identity;
  }

  public Operand.Constant identity() {
    return Operand.Constant.of(identity);
  }

  /** Takes x into the total. */
  public void emit(Emitter e, Register total, Register x, Register spare) {
    // One of the two orders gives the NaN, and a NaN survives an OR with any bits.
    if (!step.commutes()) e.apply(step, spare, x, total);
    e.apply(step, total, total, x);
    if (!step.commutes()) e.apply(Lanewise.OR, total, total, spare);
  }

  public Term apply(Term a, Term b) {
    return step.commutes() ? a.apply(step, b) : a.apply(step, b).or(b.apply(step, a));
  }
}
