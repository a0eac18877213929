package dev.tenon.engine.run;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.DimTracking;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Effect;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.Assertion;
import dev.tenon.core.nn.ControlFlow.If;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Shapes.Reshape;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.engine.lower.Planner;
import dev.tenon.engine.memory.SizeTable;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * A specializer for open sizes that decides each comparison of sizes as it comes out in one call.
 * Exporters spell broadcasting and branches with such comparisons, and the shapes after them are
 * otherwise unknown. The copy holds only for calls in which they all come out the same.
 *
 * <p>Attention chooses in this way between appending to its cache and writing into a padded or
 * fixed one, and there data has a say too. The copy then appends, and checks the condition as it
 * runs.
 */
final class Speculator extends Specializer {
  /** Which comparisons of sizes it decides. The fewer, the more calls the copy holds for. */
  enum Scope {
    APPENDING_BRANCHES,
    ALL
  }

  private final long[] symbols;
  private final Scope scope;
  private final boolean canRestart;
  private final Set<Dim> conditions = new LinkedHashSet<>();
  private final Set<Value> asserted = new HashSet<>();

  /** The first value with each list of open sizes, so that layers share their masks and angles. */
  private final Map<List<Object>, Value> openSizes = new HashMap<>();

  Speculator(Block block, long[] symbols, Scope scope) {
    this.symbols = symbols;
    this.scope = scope;
    boolean[] hasState = {false};
    block.walk(
        each ->
            hasState[0] |= each.op().effect() != Effect.NONE && !(each.op() instanceof Assertion));
    canRestart = !hasState[0];
  }

  /** Whether the copy fails an assertion on some inputs that the original takes. */
  boolean reliesOnData() {
    return !asserted.isEmpty();
  }

  @Override
  public void copy(Operation operation, Builder b) {
    if (!isOutermost(b)
        || !(operation.op() instanceof If branch)
        || !appends(branch)
        || !take(operation, branch, b)) super.copy(operation, b);
    if (isOutermost(b)) operation.results().forEach(this::shareIfOpenSizes);
  }

  /** Whether the first branch gives only joins, perhaps by way of another such branch. */
  private static boolean appends(If branch) {
    List<Value> results = branch.then().results();
    return !results.isEmpty()
        && results.stream()
            .allMatch(
                result ->
                    !result.shape().isStatic()
                        && (result.producer() instanceof Concat
                            || (result.producer() instanceof If inner && appends(inner))));
  }

  /**
   * Copies only one branch. If data decides between them, that is the first, behind an assertion.
   */
  private boolean take(Operation operation, If branch, Builder b) {
    Value condition = copyOf(branch.condition());
    boolean holds = true;
    if (condition.producer() instanceof Compare compare && comparesSizes(compare)) {
      holds = decided(compare, b).tensor().getBoolean(0);
    } else {
      if (condition.isConstant() || !canRestart) return false;
      b.at(operation.location());
      if (asserted.add(condition)) b.require(condition, "the cache is appended to");
    }
    bind(operation.results(), inline(holds ? branch.then() : branch.otherwise(), b, List.of()));
    return true;
  }

  private void shareIfOpenSizes(Value original) {
    Value copy = copyOf(original);
    if (!Planner.isOpenShape(copy)) return;
    Value first = openSizes.computeIfAbsent(List.of(copy.type(), copy.contents()), _ -> copy);
    bind(List.of(original), List.of(first));
  }

  /** The expressions that must not be negative. */
  List<Dim> conditions() {
    return List.copyOf(conditions);
  }

  @Override
  protected List<Value> emit(Op op, Builder b) {
    // A .tflite reshapes some outputs to their own shapes, which would hide that they are caches.
    if (op instanceof Reshape reshape
        && reshape.infer().shape().surelyEquals(reshape.input().shape()))
      return List.of(reshape.input());
    return scope == Scope.ALL && op instanceof Compare compare && comparesSizes(compare)
        ? List.of(decided(compare, b))
        : super.emit(op, b);
  }

  private Value decided(Compare compare, Builder b) {
    TensorType type = b.infer(compare).getFirst();
    List<Dim> left = compare.lhs().contents();
    List<Dim> right = compare.rhs().contents();
    long[] outcomes = new long[(int) type.shape().count()];
    for (int i = 0; i < outcomes.length; i++) {
      Dim difference = left.get(i % left.size()).minus(right.get(i % right.size()));
      outcomes[i] = decide(compare.kind(), difference) ? 1 : 0;
    }
    return Value.of(Tensor.ofLongs(type, at -> outcomes[(int) at]));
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
