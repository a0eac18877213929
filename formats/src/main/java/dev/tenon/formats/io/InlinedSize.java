package dev.tenon.formats.io;

import dev.tenon.core.diagnostic.Limit;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/**
 * How large functions are once their calls are inlined. Forty functions that each call the next
 * twice make a small file, and must be refused before the work begins.
 */
public final class InlinedSize {
  /** A function's own operators, and the function that each of its calls names. */
  public record Body(long operators, List<String> callees) {}

  private final Function<String, Body> bodies;
  private final Map<String, Double> sizes = new HashMap<>();

  public InlinedSize(Function<String, Body> bodies) {
    this.bodies = bodies;
  }

  public void check(String function) {
    Limit.OPERATORS.check((long) size(function, 0), "the model with its calls inlined");
  }

  private double size(String function, int depth) {
    // Recursion adds nothing here. The readers refuse it where they meet it.
    Double known = sizes.putIfAbsent(function, 0.0);
    if (known != null) return known;
    Limit.NESTING.check(depth, "a chain of calls");
    Body body = bodies.apply(function);
    double size = (double) body.operators();
    for (String callee : body.callees()) size += size(callee, depth + 1);
    sizes.put(function, size);
    return size;
  }
}
