package dev.tenon.core.build;

import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Atom;
import dev.tenon.core.tensor.Atom.Applied;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Dim.Term;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Computes size expressions at run time, from the shapes of a block's parameters alone. */
public final class Sizes {
  private record Source(Value parameter, int axis) {}

  private final Map<Dim, Source> sources = new HashMap<>();

  public Sizes(List<Value> parameters) {
    for (Value parameter : parameters) {
      for (int axis = 0; axis < parameter.rank(); axis++) {
        Dim dim = parameter.dim(axis);
        if (!dim.isStatic() && !dim.isUnknown())
          sources.putIfAbsent(dim, new Source(parameter, axis));
      }
    }
  }

  public boolean canCompute(Dim dim) {
    return dim.hasNumbersWithin(Integer.MIN_VALUE, Integer.MAX_VALUE)
        && (sources.containsKey(dim)
            || dim.symbols().stream().allMatch(name -> sources.containsKey(Dim.symbol(name))));
  }

  /** An i32 scalar. */
  public Value scalar(Dim dim, Builder b) {
    return compute(dim, source -> b.extent(source.parameter, source.axis), b);
  }

  /** An i32 vector. Neighbouring extents of one parameter are taken from its shape in one piece. */
  public Value vector(List<Dim> dims, Builder b) {
    List<Value> pieces = new ArrayList<>();
    for (int at = 0; at < dims.size(); at += (int) pieces.getLast().shape().count()) {
      List<Dim> rest = dims.subList(at, dims.size());
      Source source = sources.get(rest.getFirst());
      if (rest.getFirst().isStatic()) {
        pieces.add(
            b.indices(rest.stream().takeWhile(Dim::isStatic).mapToLong(Dim::size).toArray()));
      } else if (source != null) {
        int length = 1;
        List<Dim> own = source.parameter.shape().from(source.axis).dims();
        while (length < Math.min(rest.size(), own.size())
            && rest.get(length).surelyEquals(own.get(length))) length++;
        pieces.add(extents(source, length, b));
      } else {
        pieces.add(compute(rest.getFirst(), each -> extents(each, 1, b), b));
      }
    }
    return b.concat(pieces, 0);
  }

  private static Value extents(Source first, int count, Builder b) {
    Value shape = b.shapeOf(first.parameter);
    return count == first.parameter.rank() ? shape : b.slice(shape, 0, first.axis, count);
  }

  private Value compute(Dim dim, Function<Source, Value> read, Builder b) {
    Source source = sources.get(dim);
    if (source != null) return read.apply(source);
    Value sum = null;
    for (Term term : dim.terms()) {
      Value product =
          term.atoms().stream().map(atom -> compute(atom, read, b)).reduce(b::mul).orElseThrow();
      if (term.coefficient() != 1) product = b.mul(product, b.index(term.coefficient()));
      sum = sum == null ? product : b.add(sum, product);
    }
    if (sum == null) return b.index(dim.constant());
    return dim.constant() == 0 ? sum : b.add(sum, b.index(dim.constant()));
  }

  private Value compute(Atom atom, Function<Source, Value> read, Builder b) {
    if (!(atom instanceof Applied(var kind, var arguments)))
      return compute(Dim.symbol(atom.toString()), read, b);
    return arguments.stream()
        .map(argument -> compute(argument, read, b))
        .reduce(
            (x, y) ->
                switch (kind) {
                  case FLOORDIV -> b.floorDiv(x, y);
                  case MIN -> b.min(x, y);
                  case MAX -> b.max(x, y);
                  case BROADCAST -> b.select(b.equal(x, 1), y, x);
                })
        .orElseThrow();
  }
}
