package dev.tenon.compiler.raise;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.ScalarRegions;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.hlo.HloIndexing.HloGather;
import dev.tenon.core.hlo.HloIndexing.HloScatter;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.Scatters.Scatter;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Raises gathers and scatters. */
final class IndexingRaising {
  static final List<Rule> RULES =
      List.of(
          Rule.of("raiseGather", HloGather.class, IndexingRaising::raiseGather)
              .summary(
                  "A gather becomes a look-up of rows, as for an embedding, with its indices clamped"),
          Rule.of("raiseScatter", HloScatter.class, IndexingRaising::raiseScatter)
              .summary(
                  "A scatter that replaces, adds, subtracts, multiplies or takes an extreme becomes one of rows"));

  private IndexingRaising() {}

  private static @Nullable Value raiseGather(HloGather op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.operand();
    if (x.shape().product().is(0) || site.shape().product().is(0))
      return site.skip("a tensor is empty");
    List<Value> sizes =
        IntStream.range(0, x.rank())
            .mapToObj(axis -> b.gather(op.sliceSizes(), b.index(axis), 0))
            .toList();
    RowAccess rows = new RowAccess(b, op.addressing(), x, op.indices(), sizes);
    Value numbers = rows.numbers();
    List<Integer> places = new ArrayList<>(rows.windowAxes());
    if (rows.picked.size() != 1)
      return b.transpose(b.gather(rows.table(), numbers, 0), Axes.inverse(places));
    // One axis can be picked where it is. The whole axes before it then come first.
    int axis = rows.picked.getFirst();
    Collections.rotate(places.subList(0, numbers.rank() + axis), axis);
    return b.transpose(b.gather(x, numbers, axis), Axes.inverse(places));
  }

  private static @Nullable Value raiseScatter(HloScatter op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.inputs().getFirst();
    Value updates = op.updates().getFirst();
    if (op.inputs().size() > 1) return site.skip("there are several inputs");
    if (x.shape().product().is(0) || updates.shape().product().is(0)) return x;
    Binary.Kind function = ScalarRegions.function(op.combiner()).orElse(null);
    Scatter.Kind kind =
        switch (function) {
          case ADD, SUB -> Scatter.Kind.SUM;
          case MUL -> Scatter.Kind.PROD;
          case MAXIMUM -> Scatter.Kind.MAX;
          case MINIMUM -> Scatter.Kind.MIN;
          case OR -> x.dtype() == DType.BOOL ? Scatter.Kind.MAX : null;
          case AND -> x.dtype() == DType.BOOL ? Scatter.Kind.MIN : null;
          case null, default ->
              op.combiner().results().getFirst() == op.combiner().parameters().getLast()
                  ? Scatter.Kind.REPLACE
                  : null;
        };
    if (kind == null || (x.dtype().isComplex() && kind != Scatter.Kind.REPLACE))
      return site.skip("nn cannot combine the updates this way");

    DType type = x.dtype() == DType.BOOL ? DType.I32 : x.dtype();
    List<Integer> spanned = op.addressing().spanned(x.rank());
    List<Value> sizes =
        IntStream.range(0, x.rank())
            .mapToObj(
                axis ->
                    spanned.contains(axis)
                        ? b.extent(updates, op.addressing().windowDims().get(spanned.indexOf(axis)))
                        : b.index(1))
            .toList();
    RowAccess rows = new RowAccess(b, op.addressing(), b.cast(x, type), op.indices(), sizes);
    Value table = rows.table();
    Value count = b.extent(table, 0);
    Value numbers = rows.numbers();
    // The windows that stick out go to a spare row, which is then cut off.
    Value inside = rows.inside();
    boolean spare = !inside.isConstant() || !inside.tensor().allMatch(holds -> holds != 0);
    if (spare) {
      table = b.concat(List.of(table, b.slice(table, 0, 0, 1)), 0);
      numbers = b.select(inside, numbers, count);
    }
    Value values =
        b.transpose(
            b.cast(function == Binary.Kind.SUB ? b.neg(updates) : updates, type),
            rows.windowAxes());
    Value result = b.emit(new Scatter(kind, table, b.expandDims(numbers, numbers.rank()), values));
    List<Integer> order = Lists.concat(rows.picked, rows.whole);
    result =
        b.reshapeTo(spare ? b.slice(result, 0, b.index(0), count) : result, b.extents(x, order));
    return b.cast(b.transpose(result, Axes.inverse(order)), x.dtype());
  }
}
