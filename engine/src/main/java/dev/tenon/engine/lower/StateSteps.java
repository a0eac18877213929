package dev.tenon.engine.lower;

import dev.tenon.core.eval.Probe;
import dev.tenon.core.eval.State;
import dev.tenon.core.nn.Variables.ReadVariable;
import dev.tenon.core.nn.Variables.WriteVariable;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.FixedCache;
import dev.tenon.engine.memory.View;
import java.util.List;

/** The ops that pass tensors between the arena and the session, with no allocation. */
final class StateSteps {
  private StateSteps() {}

  @Plans
  static boolean read(ReadVariable op, PlanSite site) {
    if (site.planner.caches.holding(site.result()) != null) return true;
    View view = View.allocate(Encoding.of(site.result().type()), site.sizes());
    State state = site.planner.state;
    long bytes = view.bytes();
    site.java(
        "state",
        List.of(view.buffer()),
        () -> state.copyTo(op.name(), view.buffer().memory(), 0, bytes));
    return site.is(view);
  }

  @Plans
  static boolean write(WriteVariable op, PlanSite site) {
    if (!ValueStorage.fits(op.value())) return false;
    State state = site.planner.state;
    if (site.planner.caches.holding(op.value()) instanceof FixedCache cache) {
      site.java(
          "state", List.of(cache.whole().buffer()), () -> state.write(op.name(), cache.result()));
      return true;
    }
    View view = site.storage.plain(op.value());
    site.java(
        "state",
        List.of(view.buffer()),
        () -> state.copyFrom(op.name(), op.value().type(), view.buffer().memory(), view.offset()));
    return true;
  }

  /** The observer keeps nothing, so it can look at the arena. */
  @Plans
  static boolean probe(Probe op, PlanSite site) {
    if (!ValueStorage.fits(op.input())) return false;
    View view = site.storage.plain(op.input());
    site.java(
        "probe",
        List.of(view.buffer()),
        () -> op.observer().accept(Tensor.wrap(op.input().type(), view.memory())));
    return true;
  }
}
