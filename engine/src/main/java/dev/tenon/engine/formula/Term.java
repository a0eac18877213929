package dev.tenon.engine.formula;

import dev.tenon.engine.emit.Lanewise;
import java.util.List;

/** A value in a formula that is being built. A mask has all bits set where it holds. */
public record Term(Terms terms, int node) {
  public Term apply(Lanewise op) {
    return terms.add(new Formula.Apply(op, List.of(node)));
  }

  public Term apply(Lanewise op, Term b) {
    return terms.add(new Formula.Apply(op, List.of(node, b.node)));
  }

  public Term like(double value) {
    return terms.constant(value);
  }

  public Term plus(Term b) {
    return apply(Lanewise.ADD, b);
  }

  public Term plus(double b) {
    return b == 0 ? this : plus(like(b));
  }

  public Term minus(Term b) {
    return apply(Lanewise.SUB, b);
  }

  public Term times(Term b) {
    return apply(Lanewise.MUL, b);
  }

  public Term times(double b) {
    return (float) b == 1 ? this : times(like(b));
  }

  public Term over(Term b) {
    return apply(Lanewise.DIV, b);
  }

  public Term timesPlus(Term b, Term c) {
    return terms.add(new Formula.MultiplyAdd(List.of(node, b.node, c.node)));
  }

  public Term and(Term b) {
    return apply(Lanewise.AND, b);
  }

  public Term or(Term b) {
    return apply(Lanewise.OR, b);
  }

  public Term xor(Term b) {
    return apply(Lanewise.XOR, b);
  }

  public Term negated() {
    return xor(like(-0.0));
  }

  public Term abs() {
    return and(terms.bits(Integer.MAX_VALUE));
  }

  public Term signBit() {
    return and(like(-0.0));
  }

  public Term lessThan(Term b) {
    return apply(Lanewise.LESS, b);
  }

  public Term equalTo(Term b) {
    return apply(Lanewise.EQUAL, b);
  }

  /** Chooses by this mask. */
  public Term select(Term ifSet, Term otherwise) {
    return and(ifSet).or(apply(Lanewise.AND_NOT, otherwise));
  }

  /** NaN stays NaN. */
  public Term clamp(double low, double high) {
    Term raised =
        low == Double.NEGATIVE_INFINITY ? this : like(low).apply(Lanewise.CLAMP_BELOW, this);
    return high == Double.POSITIVE_INFINITY
        ? raised
        : like(high).apply(Lanewise.CLAMP_ABOVE, raised);
  }

  /** NaN becomes the lower bound. */
  public Term saturate(double low, double high) {
    return apply(Lanewise.MAX, like(low)).apply(Lanewise.CLAMP_ABOVE, like(high));
  }

  /** The coefficients run from the constant up. */
  public Term polynomial(List<Double> coefficients) {
    Term sum = like(coefficients.getLast());
    for (double each : coefficients.reversed().subList(1, coefficients.size()))
      sum = sum.timesPlus(this, like(each));
    return sum;
  }

  public Term acrossRow(Combine combine) {
    return terms.add(new Formula.PerRow(combine, node));
  }

  /** Marks a term that is the same all along a row, so that it is computed once. */
  public Term oncePerRow() {
    return terms.add(new Formula.PerRow(null, node));
  }
}
