package dev.tenon.engine.run;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Block;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.lower.Planner;
import dev.tenon.engine.plan.Plan;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the one plan that serves a block at all sizes. It never reports a failure. A call that it
 * cannot take goes to a plan for its exact shapes, and making that one names what is wrong, if
 * anything is.
 */
final class OpenStage implements AutoCloseable {
  /** After so many patterns that could not be planned, no more are tried. */
  private static final int MOST_FAILURES = 4;

  private final Block block;
  private final EngineSession session;
  private final long[] extents;
  private final Set<SizePattern> failures = new HashSet<>();
  private SizePattern pattern;
  private long[] symbols = {};
  private @Nullable Plan plan;

  OpenStage(Block block, EngineSession session) {
    this.block = block;
    this.session = session;
    pattern = SizePattern.of(block.inputs());
    extents = new long[pattern.symbols().size()];
  }

  /** The plan, resized for these inputs, or null if they need a plan of their own. */
  @Nullable Plan planFor(List<Tensor> tensors) {
    if (!pattern.read(tensors, extents)) return null;
    if (!pattern.match(extents, symbols) && !widen()) return null;
    return plan != null && plan.resize(symbols) ? plan : null;
  }

  private boolean widen() {
    if (failures.size() == MOST_FAILURES) return false;
    SizePattern wider = pattern.widened(extents);
    if (failures.contains(wider)) return false;
    Plan general = plan(wider);
    if (general == null) {
      failures.add(wider);
      return false;
    }
    if (plan != null) session.evict(plan);
    plan = general;
    pattern = wider;
    symbols = new long[wider.symbolCount()];
    return pattern.match(extents, symbols);
  }

  private @Nullable Plan plan(SizePattern wanted) {
    try {
      Specializer specializer = new Specializer();
      List<Shape> shapes = wanted.shapes();
      for (int i = 0; i < shapes.size(); i++)
        specializer.assume(wanted.inputs().get(i), shapes.get(i));
      block.operations().forEach(specializer::add);
      Block specialized = specializer.finish(block.results());
      return Planner.takesOpenSizes(specialized) ? session.plan(specialized) : null;
    } catch (Refusal needsFixedSizes) {
      return null;
    }
  }

  @Override
  public void close() {
    if (plan != null) plan.close();
  }
}
