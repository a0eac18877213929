package dev.tenon.compiler;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.ir.Effect;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ControlFlow.While;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import java.util.List;
import java.util.SortedMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Unrolls loops, for devices that have none. */
public final class Unrolling {
  static final List<Rule> RULES =
      List.of(
          Rule.exact("unrollLoop", While.class, Unrolling::unrollLoop)
              .summary("A loop whose number of iterations is constant becomes that many bodies"),
          Rule.exact("joinUpdates", UpdateSlice.class, Unrolling::joinUpdates)
              .summary("Updates that between them replace every row become a concatenation"));

  public static final Pass PASS = new Pass("unroll", RULES);

  /** Beyond this the file grows, and the delegate starts up, more than the loop costs. */
  private static final int MOST_OPS = 8192;

  private Unrolling() {}

  private static @Nullable List<Value> unrollLoop(While op, RewriteSite site) {
    if (op.condition().operations().stream().anyMatch(each -> each.effect() != Effect.NONE))
      return null;
    // The trial keeps a body's effects out of the program until the loop is known to end.
    return unrolled(op, site.builder().region()) == null ? null : unrolled(op, site.builder());
  }

  private static @Nullable List<Value> unrolled(While op, Builder b) {
    List<Value> carried = op.initial();
    for (long size = 0; size <= MOST_OPS; size += Math.max(1, op.body().size())) {
      Value goesOn = new Copier().inline(op.condition(), b, carried).getFirst();
      if (!goesOn.isConstant()) return null;
      if (!goesOn.tensor().resolved().getBoolean(0)) return carried;
      carried = new Copier().inline(op.body(), b, carried);
    }
    return null;
  }

  /** This is what remains of a tensor list that a loop has filled. */
  private static @Nullable Value joinUpdates(UpdateSlice op, RewriteSite site) {
    Shape shape = site.shape();
    if (shape.rank() == 0 || !shape.dim(0).isStatic() || shape.size(0) > MOST_OPS) return null;
    SortedMap<Long, Value> rows = new TreeMap<>();
    for (Op at = op;
        at instanceof UpdateSlice(var input, var row, var begin);
        at = input.producer()) {
      if (!begin.isConstant() || !row.shape().surelyEquals(shape.with(0, Dim.ONE))) break;
      rows.putIfAbsent(Math.clamp(begin.tensor().toLongs()[0], 0, shape.size(0) - 1), row);
      if (rows.size() == shape.size(0)) return site.builder().concat(List.copyOf(rows.values()), 0);
    }
    return null;
  }
}
