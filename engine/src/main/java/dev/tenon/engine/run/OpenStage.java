package dev.tenon.engine.run;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Block;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.lower.Planner;
import dev.tenon.engine.memory.SizeTable;
import dev.tenon.engine.plan.Output;
import dev.tenon.engine.plan.Plan;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the plan that serves a block at all sizes, or a few if its shapes depend on comparisons of
 * sizes. It never reports a failure. A call that it cannot take goes to a plan for its exact
 * shapes, and making that one names what is wrong, if anything is.
 */
final class OpenStage implements AutoCloseable {
  private static final int MOST_VARIANTS = 4;

  /** After so many valid calls for which no plan could be made, no more is tried. */
  private static final int MOST_FAILURES = 2;

  /** A plan for the calls in which no condition is negative. */
  private record Variant(Plan plan, List<Dim> conditions, boolean reliesOnData) {
    boolean holdsFor(long[] symbols) {
      return conditions.stream().allMatch(each -> SizeTable.evaluate(each, symbols) >= 0);
    }
  }

  private final Block block;
  private final EngineSession session;
  private final List<Variant> variants = new ArrayList<>();
  private final long[] extents;
  private SizePattern pattern;
  private int failures;
  private boolean justFailed;

  /** The extents of the last call, and the plan that is ready for them if there is one. */
  private long @Nullable [] lastExtents;

  private @Nullable Plan last;

  /**
   * Takes the calls that this stage cannot take in which an open size is 1, as when a decoder's
   * mask for one token broadcasts. It sees no others, so to its plan that size stays 1.
   */
  private final @Nullable OpenStage forOnes;

  OpenStage(Block block, EngineSession session) {
    this(block, session, new OpenStage(block, session, null));
  }

  private OpenStage(Block block, EngineSession session, @Nullable OpenStage forOnes) {
    this.forOnes = forOnes;
    this.block = block;
    this.session = session;
    pattern = SizePattern.of(block.inputs());
    extents = new long[pattern.symbols().size()];
  }

  /** The results, or null if these inputs need a plan of their own. */
  @Nullable List<Output> run(List<Tensor> tensors) {
    Plan resized = planFor(tensors);
    if (resized == null)
      return forOnes != null && pattern.leavesOneOpen(extents) ? forOnes.run(tensors) : null;
    try {
      return session.execute(resized, tensors);
    } catch (Refusal failure) {
      if (variants.stream().anyMatch(each -> each.plan == resized && each.reliesOnData))
        return null;
      throw failure;
    }
  }

  private @Nullable Plan planFor(List<Tensor> tensors) {
    justFailed = false;
    if (!pattern.read(tensors, extents)) return null;
    if (Arrays.equals(extents, lastExtents) && (last == null || last.isReady())) return last;
    lastExtents = null;
    try {
      last = resized();
    } catch (Refusal overflow) {
      last = null;
    }
    lastExtents = extents.clone();
    return last;
  }

  /** Notes that the last call had valid sizes. Only such a call shows that trying is in vain. */
  void wasValid() {
    if (forOnes != null) forOnes.wasValid();
    if (justFailed) failures++;
    justFailed = false;
  }

  private @Nullable Plan resized() {
    long[] symbols = pattern.match(extents);
    if (symbols == null) return add(pattern.widened(extents));
    for (Variant variant : variants) {
      if (variant.holdsFor(symbols)) return variant.plan.resize(symbols) ? variant.plan : null;
    }
    // With no symbol every extent is 1, and a plan for that exact shape is the best.
    return symbols.length == 0 || variants.size() == MOST_VARIANTS ? null : add(pattern);
  }

  /** Makes a plan for the call at hand. One for a wider pattern replaces all the others. */
  private @Nullable Plan add(SizePattern wanted) {
    long[] symbols = wanted.match(extents);
    if (symbols == null || failures == MOST_FAILURES) return null;
    Variant variant = plan(wanted, symbols);
    justFailed = variant == null;
    if (variant == null) return null;
    if (!wanted.equals(pattern)) {
      variants.forEach(narrower -> session.evict(narrower.plan));
      variants.clear();
      pattern = wanted;
    }
    variants.add(variant);
    return variant.plan.resize(symbols) ? variant.plan : null;
  }

  private @Nullable Variant plan(SizePattern wanted, long[] symbols) {
    for (Speculator.Scope scope : Speculator.Scope.values()) {
      Speculator speculator = new Speculator(block, symbols, scope);
      Plan plan = plan(wanted, speculator);
      if (plan != null)
        return new Variant(plan, speculator.conditions(), speculator.reliesOnData());
    }
    return null;
  }

  private @Nullable Plan plan(SizePattern wanted, Specializer specializer) {
    try {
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
    variants.forEach(variant -> variant.plan.close());
    if (forOnes != null) forOnes.close();
  }
}
