package dev.tenon.compiler.optimize.fuse;

import dev.tenon.compiler.optimize.match.Match;
import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Indexing.OneHot;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Turns products with one-hot rows into look-ups. */
final class LookupRules {
  static final List<Rule> RULES =
      List.of(
          Rule.of("oneHotToLookup", FullyConnected.class, LookupRules::oneHotToLookup)
              .summary(
                  "One-hot times a matrix becomes a look-up that still gives the bias for an index out of range"),
          Rule.exact("foldIntoTable", Binary.class, LookupRules::foldIntoTable)
              .summary("Arithmetic with constants on looked-up rows is done once, in the table"));

  private LookupRules() {}

  /**
   * A one-hot row is all zeros for an index out of range, where a look-up would fail. So the table
   * gets a row for that on each side, and the index is clamped onto them.
   */
  private static @Nullable Value oneHotToLookup(FullyConnected op, RewriteSite site) {
    Value rows = op.input().producer() instanceof Reshapes view ? view.input() : op.input();
    if (!(rows.producer() instanceof OneHot(var indices, var _, var on, var off, var axis)))
      return null;
    Shape batch = op.input().shape().slice(0, op.input().rank() - 1);
    if (axis != indices.rank()
        || !rows.dim(-1).isStatic()
        || !rows.dim(-1).equals(op.input().dim(-1))
        || (rows != op.input() && !batch.isSpellable()))
      return site.skip("the one-hot axis is not the one that is summed");
    if (!off.isAll(0) || !Stream.of(on, op.filter(), op.bias()).allMatch(Match::isFiniteConstant))
      return site.skip("the weights are not finite constants, or the off value is not 0");
    if (!site.absorbs(op.input()) || !site.absorbs(rows))
      return site.skip("the one-hot rows are used elsewhere");
    Builder b = site.builder();
    Value columns = b.mul(b.moveAxis(op.filter(), 1, 0), on);
    Value table = b.add(b.pad(columns, new long[] {1, 1, 0, 0}, 0), op.bias());
    // The indices of other types than these may lack a -1.
    Value index = indices.dtype() == DType.I32 ? indices : b.cast(indices, DType.I64);
    if (rows != op.input()) index = b.reshape(index, batch.partialSizes());
    Value row = b.add(b.clamp(index, -1, (double) rows.dim(-1).size()), 1);
    return b.emit(new Gather(table, row, 0, 0));
  }

  private static @Nullable Value foldIntoTable(Binary op, RewriteSite site) {
    if (!(op.lhs().producer() instanceof Gather(var table, var indices, var axis, var batchAxes))
        || axis != 0
        || !table.isConstant()
        || table.dtype() != DType.F32
        || !op.rhs().isConstant()) return null;
    Shape row = table.shape().from(1);
    if (!op.rhs().shape().fitsInto(row.padTo(op.lhs().rank())))
      return site.skip("the constant differs between rows");
    if (site.uses(table) > 1 || !site.absorbs(op.lhs()))
      return site.skip("the table or its rows are used elsewhere");
    Builder b = site.builder();
    Shape shape = op.rhs().shape();
    Value c = b.reshape(op.rhs(), shape.from(Math.max(0, shape.rank() - row.rank())).sizes());
    Value changed = b.binary(op.kind(), table, c);
    return changed.isConstant() ? b.emit(new Gather(changed, indices, 0, batchAxes)) : null;
  }
}
