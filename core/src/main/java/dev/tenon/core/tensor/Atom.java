package dev.tenon.core.tensor;

import java.util.List;
import java.util.Locale;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;

/**
 * A variable of a {@link Dim}'s polynomial: a named size, or a function that no polynomial can
 * express.
 */
public sealed interface Atom {
  /** The sizes that it is computed from. */
  List<Dim> arguments();

  /** Its value, given that of each symbol. */
  long evaluate(ToLongFunction<String> symbols);

  /** A size that is only known at run time. It is never negative. */
  record Symbol(String name) implements Atom {
    @Override
    public List<Dim> arguments() {
      return List.of();
    }

    @Override
    public long evaluate(ToLongFunction<String> symbols) {
      return symbols.applyAsLong(name);
    }

    @Override
    public String toString() {
      return name;
    }
  }

  /** A function of sizes. Only {@link Dim} makes these, after it has simplified them. */
  record Applied(Kind kind, List<Dim> arguments) implements Atom {
    /** The functions. */
    public enum Kind {
      /** Its second argument is a number above 1. */
      FLOORDIV,
      MIN,
      MAX,
      /** The extent that its arguments broadcast to: one that is not 1, if there is any. */
      BROADCAST;

      long apply(long a, long b) {
        return switch (this) {
          case FLOORDIV -> Math.floorDiv(a, b);
          case MIN -> Math.min(a, b);
          case MAX -> Math.max(a, b);
          case BROADCAST -> a == 1 ? b : a;
        };
      }
    }

    @Override
    public long evaluate(ToLongFunction<String> symbols) {
      return arguments.stream()
          .mapToLong(each -> each.evaluate(symbols))
          .reduce(kind::apply)
          .orElseThrow();
    }

    @Override
    public String toString() {
      return arguments.stream()
          .map(Dim::toString)
          .collect(Collectors.joining(",", kind.name().toLowerCase(Locale.ROOT) + "(", ")"));
    }
  }
}
