package dev.tenon.core.tensor;

import dev.tenon.core.tensor.Atom.Applied;
import dev.tenon.core.tensor.Dim.Term;
import java.util.DoubleSummaryStatistics;
import java.util.stream.DoubleStream;

/** An interval that holds every value of a {@link Dim}. Either end may be infinite. */
record DimBounds(double least, double most) {
  static DimBounds of(Dim dim) {
    if (dim.isUnknown()) return new DimBounds(Double.NEGATIVE_INFINITY, Double.POSITIVE_INFINITY);
    double least = (double) dim.constant();
    double most = least;
    for (Term term : dim.terms()) {
      DimBounds product = new DimBounds((double) term.coefficient(), (double) term.coefficient());
      for (Atom atom : term.atoms()) product = product.times(of(atom));
      least += product.least;
      most += product.most;
    }
    return new DimBounds(least, most);
  }

  private static DimBounds of(Atom atom) {
    if (!(atom instanceof Applied(var kind, var arguments)))
      return new DimBounds(0, Double.POSITIVE_INFINITY);
    return arguments.stream()
        .map(DimBounds::of)
        .reduce(
            (a, b) ->
                switch (kind) {
                  case FLOORDIV ->
                      new DimBounds(Math.floor(a.least / b.least), Math.floor(a.most / b.least));
                  case MIN -> new DimBounds(Math.min(a.least, b.least), Math.min(a.most, b.most));
                  case MAX -> new DimBounds(Math.max(a.least, b.least), Math.max(a.most, b.most));
                  case BROADCAST ->
                      new DimBounds(
                          Math.max(0, Math.min(a.least, b.least)), Math.max(a.most, b.most));
                })
        .orElseThrow();
  }

  private DimBounds times(DimBounds other) {
    DoubleSummaryStatistics corners =
        DoubleStream.of(
                least * other.least, least * other.most, most * other.least, most * other.most)
            // Zero times an infinite bound is zero here, since the values themselves are finite.
            .map(corner -> Double.isNaN(corner) ? 0 : corner)
            .summaryStatistics();
    return new DimBounds(corners.getMin(), corners.getMax());
  }
}
