package dev.tenon.engine.memory;

import dev.tenon.core.tensor.Dim;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * An extent, stride or offset in a plan. It is fixed, or it is open: an expression of the inputs'
 * sizes, which has a value only once its {@link SizeTable} has been bound to the inputs of a call.
 *
 * <p>While a plan is made, arithmetic on open sizes builds expressions. Afterwards it works on
 * their current values, and gives numbers that still count as open, so that no kernel is
 * specialized on them.
 */
public final class Size {
  public static final Size ZERO = new Size(0, false);
  public static final Size ONE = new Size(1, false);

  private final boolean open;
  private final @Nullable SizeTable table;
  private final Dim expression;
  private long value;
  private boolean changed;

  private Size(long value, boolean open) {
    this.value = value;
    this.open = open;
    table = null;
    expression = Dim.UNKNOWN;
  }

  Size(SizeTable table, Dim expression) {
    this.table = table;
    this.expression = expression;
    open = true;
  }

  public static Size of(long value) {
    return new Size(value, false);
  }

  public static List<Size> listOf(long... values) {
    Size[] sizes = new Size[values.length];
    for (int i = 0; i < sizes.length; i++) sizes[i] = of(values[i]);
    return Arrays.asList(sizes);
  }

  public static Size product(List<Size> sizes) {
    Size product = ONE;
    for (Size size : sizes) product = product.times(size);
    return product;
  }

  public boolean isOpen() {
    return open;
  }

  /** Whether it is this number in every call. */
  public boolean is(long number) {
    return !open && value == number;
  }

  /** Whether the two are equal in every call. */
  @SuppressWarnings("ReferenceEquality") // A table has one object for each expression.
  public boolean sameAs(Size other) {
    return this == other || (!other.open && is(other.value));
  }

  /** The current value. An open size refuses while its plan is still being made. */
  public long get() {
    return isSymbolic() ? expression.size() : value;
  }

  /** The length of a part of this extent, which varies if this does. */
  Size part(long length) {
    return new Size(length, open && !isSymbolic());
  }

  public Size plus(Size other) {
    if (other.is(0)) return this;
    SizeTable symbolic = tableFor(other);
    return symbolic == null
        ? new Size(value + other.value, open || other.open)
        : symbolic.apply(SizeTable.Operator.PLUS, this, other);
  }

  public Size plus(long other) {
    return plus(of(other));
  }

  public Size minus(Size other) {
    return plus(other.times(-1));
  }

  public Size times(Size other) {
    if (other.is(1) || is(0)) return this;
    if (is(1) || other.is(0)) return other;
    SizeTable symbolic = tableFor(other);
    return symbolic == null
        ? new Size(value * other.value, open || other.open)
        : symbolic.apply(SizeTable.Operator.TIMES, this, other);
  }

  public Size times(long other) {
    return times(of(other));
  }

  /** The quotient, or null unless the division is sure to be exact. */
  public @Nullable Size over(Size other) {
    if (other.is(1)) return this;
    SizeTable symbolic = tableFor(other);
    if (symbolic != null) return symbolic.quotient(this, other);
    return other.value != 0 && value % other.value == 0
        ? new Size(value / other.value, open || other.open)
        : null;
  }

  /**
   * Limits the plan to calls in which this is not above the other. Type inference has already
   * compared sizes that are both fixed.
   */
  public void requireAtMost(Size other) {
    SizeTable symbolic = tableFor(other);
    if (symbolic != null && !sameAs(other)) symbolic.require(this, other);
  }

  public void requireEqual(Size other) {
    requireAtMost(other);
    other.requireAtMost(this);
  }

  /** Whether the last binding of its table gave it another value than the one before. */
  public boolean hasChanged() {
    return changed;
  }

  void update(long current, boolean afresh) {
    changed = afresh || current != value;
    value = current;
  }

  Dim dim() {
    return open ? expression : Dim.of(value);
  }

  private boolean isSymbolic() {
    return table != null && !table.isBound();
  }

  private @Nullable SizeTable tableFor(Size other) {
    return isSymbolic() ? table : other.isSymbolic() ? other.table : null;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Size size && sameAs(size);
  }

  @Override
  public int hashCode() {
    return open ? System.identityHashCode(this) : Long.hashCode(value);
  }

  @Override
  public String toString() {
    return table == null ? Long.toString(value) : expression.toString();
  }
}
