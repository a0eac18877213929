package dev.tenon.engine.run;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.DimTracking;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.engine.memory.SizeTable;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * A specializer for open sizes that decides each comparison of sizes as it comes out in one call.
 * Exporters spell broadcasting and branches with such comparisons, and the shapes after them are
 * otherwise unknown. The copy holds only for calls in which they all come out the same.
 */
final class Speculator extends Specializer {
  private final long[] symbols;
  private final Set<Dim> conditions = new LinkedHashSet<>();

  Speculator(long[] symbols) {
    this.symbols = symbols;
  }

  /** The expressions that must not be negative. */
  List<Dim> conditions() {
    return List.copyOf(conditions);
  }

  @Override
  protected List<Value> emit(Op op, Builder b) {
    if (!(op instanceof Compare compare) || !comparesSizes(compare)) return super.emit(op, b);
    TensorType type = b.infer(op).getFirst();
    List<Dim> left = compare.lhs().contents();
    List<Dim> right = compare.rhs().contents();
    long[] outcomes = new long[(int) type.shape().count()];
    for (int i = 0; i < outcomes.length; i++) {
      Dim difference = left.get(i % left.size()).minus(right.get(i % right.size()));
      outcomes[i] = decide(compare.kind(), difference) ? 1 : 0;
    }
    return List.of(Value.of(Tensor.ofLongs(type, at -> outcomes[(int) at])));
  }

  private static boolean comparesSizes(Compare op) {
    return op.operands().stream()
        .allMatch(
            x ->
                x.rank() <= 1
                    && DimTracking.isTracked(x.type())
                    && SizeTable.canEvaluate(x.contents()));
  }

  private boolean decide(Compare.Kind kind, Dim difference) {
    return switch (kind) {
      case GREATER_EQUAL -> isAtLeast(difference, 0);
      case GREATER -> isAtLeast(difference, 1);
      case LESS -> !isAtLeast(difference, 0);
      case LESS_EQUAL -> !isAtLeast(difference, 1);
      case EQUAL -> isAtLeast(difference, 0) && !isAtLeast(difference, 1);
      case NOT_EQUAL -> !decide(Compare.Kind.EQUAL, difference);
    };
  }

  /** Notes the condition under which the answer stays the same. */
  private boolean isAtLeast(Dim size, long least) {
    boolean holds = SizeTable.evaluate(size, symbols) >= least;
    if (!size.isStatic()) conditions.add(holds ? size.plus(-least) : Dim.of(least - 1).minus(size));
    return holds;
  }
}
