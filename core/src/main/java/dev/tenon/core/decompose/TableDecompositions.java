package dev.tenon.core.decompose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Shapes.Range;
import dev.tenon.core.nn.Tables.Lookup;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongUnaryOperator;
import org.jspecify.annotations.Nullable;

/** Look-ups for targets with few kinds of hash table, or none. */
final class TableDecompositions {
  static final List<Rule> RULES =
      List.of(
          Rule.of("lookUpByPosition", Lookup.class, TableDecompositions::lookUpByPosition)
              .summary("A look-up becomes a search for the key's position and a gather."));

  /** Up to here, comparing each query with every key is cheaper than the ops of a search. */
  private static final int MOST_SCANNED = 64;

  private TableDecompositions() {}

  /** Finds a position in the values, which follow the default, and gathers from there. */
  private static @Nullable Value lookUpByPosition(Lookup op, RewriteSite site) {
    Builder b = site.builder();
    Value position;
    if (op.keys().dtype() != DType.STRING) {
      boolean large = op.keys().isConstant() && op.keys().tensor().count() > MOST_SCANNED;
      position =
          large ? search(op.keys().tensor(), op.queries(), b) : scan(op.keys(), op.queries(), b);
    } else if (op.keys().isConstant() && op.values().dtype() != DType.I64) {
      Value positions = Value.of(Tensor.ofLongs(op.keys().type().with(DType.I64), i -> i + 1));
      position = b.emit(new Lookup(op.keys(), positions, op.queries(), b.scalar(DType.I64, 0)));
    } else {
      return null;
    }
    Value values = b.concat(List.of(b.reshape(op.otherwise(), 1), op.values()), 0);
    return b.emit(new Gather(values, position, 0, 0));
  }

  private static Value scan(Value keys, Value queries, Builder b) {
    // A key for the default's position keeps the reduction from being empty.
    Value all = b.concat(List.of(b.zeros(keys.dtype(), Shape.of(1)), keys), 0);
    Value positions = b.emit(new Range(b.index(0), b.extent(all, List.of(0)), b.index(1)));
    Value matches = b.equal(b.reshape(queries, -1, 1), all);
    Value found =
        b.reduce(Reduce.Kind.MAX, b.select(matches, positions, b.index(0)), List.of(1), false);
    return b.reshape(found, b.shapeOf(queries));
  }

  /** A binary search, unrolled, for the last key that is no greater than each query. */
  private static Value search(Tensor keys, Value queries, Builder b) {
    Tensor known = keys.resolved();
    List<Long> order = new ArrayList<>(Lookup.positions(known).values());
    order.sort((x, y) -> keys.dtype().compare(known.getLong(x), known.getLong(y)));
    // Repeating the last key up to a power of two keeps every probe in range.
    int count = Integer.highestOneBit(2 * order.size() - 1);
    LongUnaryOperator source = i -> order.get((int) Math.min(i, order.size() - 1));
    Value sorted = Value.of(known.gather(Shape.of(count), source));
    Value positions =
        Value.of(Tensor.ofLongs(TensorType.of(DType.I32, count), i -> source.applyAsLong(i) + 1));
    Value at = b.index(0);
    for (int step = count / 2; step > 0; step /= 2) {
      Value probe = b.add(at, step);
      at = b.select(b.less(queries, b.emit(new Gather(sorted, probe, 0, 0))), at, probe);
    }
    Value found = b.equal(queries, b.emit(new Gather(sorted, at, 0, 0)));
    return b.select(found, b.emit(new Gather(positions, at, 0, 0)), b.index(0));
  }
}
