package dev.tenon.compiler.raise;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.build.ScalarRegions;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.hlo.HloReductions.HloSort;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Searches.TopK;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Raises sorts. */
final class SortRaising {
  static final List<Rule> RULES =
      List.of(
          Rule.of("raiseSort", HloSort.class, SortRaising::raiseSort)
              .summary(
                  "A sort by one or more keys becomes a top-k of all elements for each key, and gathers"));

  private SortRaising() {}

  private static @Nullable List<Value> raiseSort(HloSort op, RewriteSite site) {
    Block comparator = op.comparator();
    List<Compare> tests =
        ScalarRegions.isElementwise(comparator)
            ? tests(comparator.results().getFirst())
            : List.of();
    if (tests.isEmpty() || !tests.stream().allMatch(test -> comparesKeys(comparator, test)))
      return null;
    if (site.shape().product().is(0)) return op.inputs();
    Builder b = site.builder();
    int last = site.shape().rank() - 1;
    List<Value> rows = op.inputs().stream().map(x -> b.moveAxis(x, op.dimension(), last)).toList();
    // Each sort is stable, so the least significant key goes first.
    for (Compare test : tests.reversed()) {
      List<Value> pairs = rows.stream().flatMap(x -> Stream.of(x, x)).toList();
      Value key = ScalarRegions.apply(b, computing(comparator, test.lhs()), pairs).getFirst();
      if (key.dtype() == DType.BOOL) key = b.cast(key, DType.I32);
      if (test.kind() == Compare.Kind.LESS)
        key =
            key.dtype().isFloat()
                ? b.neg(key)
                : b.sub(b.unary(Unary.Kind.NOT, b.like(key, 0)), key);
      if (key.dtype().isFloat())
        key = b.select(b.equal(key, 0), b.like(key, 0), key); // The two zeros tie.
      Value order = b.emitAll(new TopK(key, b.extent(key, last))).get(1);
      rows = rows.stream().map(x -> b.emit(new Gather(x, order, last, last))).toList();
    }
    return rows.stream().map(x -> b.moveAxis(x, last, op.dimension())).toList();
  }

  /** The strict comparisons in {@code a < b or (a == b and ...)}; none if that is not the form. */
  private static List<Compare> tests(Value outcome) {
    if (outcome.producer() instanceof Compare test)
      return test.kind() == Compare.Kind.LESS || test.kind() == Compare.Kind.GREATER
          ? List.of(test)
          : List.of();
    if (!(outcome.producer() instanceof Binary(var either, var decided, var tied)
        && either == Binary.Kind.OR
        && tied.producer() instanceof Binary(var both, var tie, var rest)
        && both == Binary.Kind.AND
        && tie.producer() instanceof Compare equal
        && equal.kind() == Compare.Kind.EQUAL)) return List.of();
    List<Compare> first = tests(decided);
    List<Compare> later = tests(rest);
    return first.size() == 1
            && first.getFirst().operands().equals(equal.operands())
            && !later.isEmpty()
        ? Lists.concat(first, later)
        : List.of();
  }

  /** Whether the test's two sides are one function, of the left elements and of the right ones. */
  private static boolean comparesKeys(Block comparator, Compare test) {
    Builder b = new Builder();
    List<Value> own = b.parameters(comparator.parameterTypes());
    List<Value> others = b.parameters(comparator.parameterTypes());
    List<Value> crossed =
        IntStream.range(0, own.size())
            .mapToObj(i -> i % 2 == 0 ? others.get(i) : own.get(i - 1))
            .toList();
    // The builder merges equal ops, so equal functions of the same values give the same value.
    return new Copier()
        .inline(computing(comparator, test.lhs()), b, own)
        .equals(new Copier().inline(computing(comparator, test.rhs()), b, crossed));
  }

  private static Block computing(Block region, Value value) {
    return new Block(region.parameters(), region.operations(), List.of(value)).withoutDeadCode();
  }
}
