package dev.tenon.compiler.optimize.layout;

import static java.util.Objects.requireNonNull;

import dev.tenon.compiler.optimize.match.FanInCone;
import dev.tenon.compiler.optimize.match.Match;
import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Shapes.Reshape;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Shape;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Moves reshapes toward the outputs, where they meet and merge. */
final class ReshapeRules {
  static final List<Rule> RULES =
      List.of(
          Rule.exact("cancelReshapes", Reshapes.class, ReshapeRules::cancelReshapes)
              .summary(
                  "Reshapes around dense layers, norms, softmax and elementwise ops become one"),
          Rule.exact("sinkReshape", Op.Single.class, ReshapeRules::sinkReshape)
              .summary("Reshapes move past elementwise ops"));

  private ReshapeRules() {}

  private static @Nullable Value sinkReshape(Op.Single op, RewriteSite site) {
    if (!Match.isElementwise(op)) return null;
    for (Value operand : op.operands()) {
      if (!(operand.producer() instanceof Reshapes view)) continue;
      FanInCone cone = new FanInCone(op.operands(), site, Match::isElementwise);
      if (cone.leaves().stream().noneMatch(leaf -> leaf.rank() > 0 && cone.consumes(leaf)))
        return null;
      UnaryOperator<Value> before = before(operand, cone, op, site.builder());
      if (before == null) continue;
      Value result = site.builder().emitAll(OpSchema.map(op, before, region -> region)).getFirst();
      return Match.again(site.builder(), view, result);
    }
    return null;
  }

  private static @Nullable Value cancelReshapes(Reshapes op, RewriteSite site) {
    boolean spellable = site.shape().isSpellable();
    if (!spellable && !(op instanceof Reshape)) return null;
    FanInCone cone =
        new FanInCone(
            List.of(op.input()), site, each -> Match.isElementwise(each) || Match.isRowwise(each));
    Value leaf = cone.leaves().stream().filter(each -> each.rank() > 0).findFirst().orElse(null);
    if (cone.ops().isEmpty() || leaf == null || !(leaf.producer() instanceof Reshapes view))
      return null;
    boolean keepsRows = view.input().rank() > 0 && view.input().dim(-1).surelyEquals(leaf.dim(-1));
    if (!keepsRows && cone.ops().stream().anyMatch(Match::isRowwise)) return null;
    UnaryOperator<Value> before = before(leaf, cone, op, site.builder());
    if (before == null) return null;
    Value result = before.apply(op.input());
    return spellable
        ? site.builder().reshape(result, site.shape().partialSizes())
        : Match.again(site.builder(), op, result);
  }

  /** The cone's values in the shape that {@code reshaped} came from, if all have such a form. */
  private static @Nullable UnaryOperator<Value> before(
      Value reshaped, FanInCone cone, Op root, Builder b) {
    Shape source = sourceOf(reshaped).shape();
    Shape shape = reshaped.shape();
    if (source.rank() > Math.max(Match.SAFE_RANK, shape.rank())) return null;
    for (Value leaf : cone.leaves()) {
      boolean alike =
          leaf.producer() instanceof Reshapes other
              && leaf.shape().surelyEquals(shape)
              && other.input().shape().surelyEquals(source)
              && !leaf.type().isQuantized();
      if (leaf != reshaped && !alike && (leaf.rank() > 0 || shape.rank() == 0)) return null;
    }
    int shared = 0;
    while (shared < Math.min(source.rank(), shape.rank())
        && source.dim(-1 - shared).surelyEquals(shape.dim(-1 - shared))) shared++;
    for (Op op : Stream.concat(cone.ops().stream(), Stream.of(root)).toList()) {
      if (!Match.isElementwise(op)) continue;
      Shape result = op.inferAll().getFirst().shape();
      Shape widest =
          op.operands().stream()
              .filter(each -> !each.isConstant() && each.rank() > 0)
              .map(Value::shape)
              .findFirst()
              .orElse(Shape.SCALAR);
      for (Value operand : op.operands()) {
        boolean fits =
            operand.isConstant()
                ? operand.shape().fitsInto(widest) && trimmed(operand.shape()).rank() <= shared
                : operand.rank() == 0 || operand.shape().equals(result);
        if (!fits) return null;
      }
    }
    return cone.rebuild(
        leaf ->
            leaf.isConstant()
                ? b.reshape(leaf, trimmed(leaf.shape()).sizes())
                : leaf == reshaped || leaf.rank() > 0 ? sourceOf(leaf) : leaf,
        Match::mapData);
  }

  private static Value sourceOf(Value reshaped) {
    return ((Reshapes) requireNonNull(reshaped.producer())).input();
  }

  /** Without the leading axes of extent 1. */
  private static Shape trimmed(Shape shape) {
    return new Shape(shape.dims().stream().dropWhile(dim -> dim.is(1)).toList());
  }
}
