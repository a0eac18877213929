package dev.tenon.engine.memory;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The open sizes of one plan, each expression once, and the guards: what the plan assumes about
 * them. Kernels check nothing, so a plan may run only for inputs that pass all of its guards.
 */
public final class SizeTable {
  /** No model's own symbol starts with this. */
  private static final String PREFIX = "#";

  private static final long LEAST_GROWTH = 32;

  enum Operator {
    PLUS,
    TIMES,
    OVER
  }

  private record Application(Operator operator, Size a, Size b) {}

  private record Guard(Size lesser, Size greater) {}

  private final Map<Dim, Size> known = new HashMap<>();
  private final List<Size> sizes = new ArrayList<>();
  private final Set<Guard> guards = new LinkedHashSet<>();

  /** Every layer of a model asks for the same products, and polynomials are slow to multiply. */
  private final Map<Application, Optional<Size>> results = new HashMap<>();

  /** From the symbol of each capacity to the length that it is for. */
  private final Map<String, Dim> capacities = new HashMap<>();

  private long bindings;

  /** The symbol whose value is at this position in the array that {@link #bind} takes. */
  public static Dim symbol(int number) {
    return Dim.symbol(PREFIX + number);
  }

  /** Whether the extent is fixed, or follows from the sizes of the plan's inputs. */
  public static boolean canEvaluate(Dim dim) {
    return dim.isStatic() || dim.symbols().stream().allMatch(name -> name.startsWith(PREFIX));
  }

  public static boolean canEvaluate(List<Dim> dims) {
    for (Dim dim : dims) {
      if (!canEvaluate(dim)) return false;
    }
    return true;
  }

  public static long evaluate(Dim dim, long[] symbols) {
    return dim.evaluate(name -> value(name, symbols));
  }

  private static long value(String symbol, long[] symbols) {
    if (!symbol.startsWith(PREFIX))
      throw Code.UNSUPPORTED_OP.refuse("the size %s is unknown", symbol);
    return symbols[Integer.parseInt(symbol, PREFIX.length(), symbol.length(), 10)];
  }

  public Size of(Dim dim) {
    if (dim.isStatic()) return Size.of(dim.size());
    Size size = known.get(dim);
    if (size == null) {
      if (!canEvaluate(dim))
        throw Code.UNSUPPORTED_OP.refuse("the size %s does not follow from the inputs'", dim);
      size = new Size(this, dim);
      known.put(dim, size);
      sizes.add(size);
    }
    return size;
  }

  public List<Size> of(Shape shape) {
    return shape.dims().stream().map(this::of).toList();
  }

  /**
   * A size that is at least the length, and grows in steps of up to a quarter. Copying all the rows
   * at each step then costs a constant amount for each row.
   */
  Dim capacityFor(Dim length) {
    String name = PREFIX + "room for " + length;
    capacities.put(name, length);
    return Dim.symbol(name);
  }

  private long value(Dim dim, long[] symbols) {
    return dim.evaluate(
        name ->
            capacities.containsKey(name)
                ? roomFor(evaluate(capacities.get(name), symbols))
                : value(name, symbols));
  }

  private static long roomFor(long length) {
    long step = Math.max(LEAST_GROWTH, Long.highestOneBit(length) / 4);
    return Math.ceilDiv(length, step) * step;
  }

  /** Whether the plan has any open size. */
  public boolean isOpen() {
    return !sizes.isEmpty();
  }

  boolean isBound() {
    return bindings > 0;
  }

  /** How often it has been bound. */
  public long bindings() {
    return bindings;
  }

  /** For something that depends on the sizes alone, and so is kept until they change. */
  public <T> Supplier<T> oncePerBinding(Supplier<T> compute) {
    return new Supplier<>() {
      private @Nullable T kept;
      private long binding;

      @Override
      public T get() {
        if (kept == null || binding != bindings) kept = compute.get();
        binding = bindings;
        return kept;
      }
    };
  }

  Size apply(Operator operator, Size a, Size b) {
    return result(operator, a, b).orElseGet(() -> of(Dim.UNKNOWN));
  }

  @Nullable Size quotient(Size a, Size b) {
    return result(Operator.OVER, a, b).orElse(null);
  }

  private Optional<Size> result(Operator operator, Size a, Size b) {
    return results.computeIfAbsent(
        new Application(operator, a, b),
        _ -> {
          Dim dim =
              switch (operator) {
                case PLUS -> a.dim().plus(b.dim());
                case TIMES -> a.dim().times(b.dim());
                case OVER -> a.dim().over(b.dim());
              };
          return dim.isUnknown() ? Optional.empty() : Optional.of(of(dim));
        });
  }

  void require(Size lesser, Size greater) {
    guards.add(new Guard(lesser, greater));
  }

  /**
   * Evaluates every size, and tells whether the guards hold. Refuses a size that overflows.
   *
   * @param afresh whether to count every size as changed
   */
  public boolean bind(long[] symbols, boolean afresh) {
    bindings++;
    results.clear();
    for (Size size : sizes) size.update(value(size.dim(), symbols), afresh);
    for (Guard guard : guards) {
      if (guard.lesser.get() > guard.greater.get()) return false;
    }
    return true;
  }
}
