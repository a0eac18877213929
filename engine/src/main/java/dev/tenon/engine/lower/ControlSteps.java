package dev.tenon.engine.lower;

import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ControlFlow.Case;
import dev.tenon.core.nn.ControlFlow.If;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.SizeTable;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import dev.tenon.engine.plan.StepInfo;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntSupplier;

/**
 * Branches whose shapes do not depend on data, as jumps within the plan, and what loops share with
 * them.
 */
final class ControlSteps {
  private ControlSteps() {}

  @Plans(openSizes = true)
  static boolean branch(If op, PlanSite site) {
    if (!isFixed(site.operation())) return false;
    View condition = single(op.condition(), site);
    return choose(
        List.of(op.then(), op.otherwise()), condition, () -> holds(condition) ? 0 : 1, site);
  }

  @Plans(openSizes = true)
  static boolean choose(Case op, PlanSite site) {
    if (!isFixed(site.operation()) || !IndexSteps.isIndex(op.index())) return false;
    View index = single(op.index(), site);
    int branches = op.branches().size();
    return choose(
        op.branches(), index, () -> Case.choose(IndexSteps.index(index, 0), branches), site);
  }

  private static boolean choose(
      List<Block> branches, View selector, IntSupplier chosen, PlanSite site) {
    List<View> results = homes(site);
    int[] starts = new int[branches.size() + 1];
    site.builder.jump(info(site), List.of(selector.buffer()), () -> starts[chosen.getAsInt()]);
    for (int i = 0; i < branches.size(); i++) {
      Block branch = branches.get(i);
      starts[i] = site.builder.position();
      site.storage.inRegion(
          () -> {
            site.planner.add(branch, List.of());
            assign(branch.results(), results, site);
          });
      site.builder.jump(info(site), List.of(), () -> starts[starts.length - 1]);
    }
    starts[branches.size()] = site.builder.position();
    return true;
  }

  /** A view of its own for each of the operation's results. */
  static List<View> homes(PlanSite site) {
    List<View> homes = new ArrayList<>();
    for (Value result : site.operation().results()) {
      homes.add(View.allocate(Encoding.of(result.type()), site.extents(result)));
      site.storage.bind(result, homes.getLast());
    }
    return homes;
  }

  /** All at once: a value that lies in one of the homes is first moved out of the way. */
  static void assign(List<Value> values, List<View> homes, PlanSite site) {
    List<List<KernelCall>> tasks = new ArrayList<>();
    Size bytes = Size.ZERO;
    for (int i = 0; i < homes.size(); i++) {
      View value = site.view(values.get(i)).assuming(homes.get(i).extents());
      if (value.sameAs(homes.get(i))) continue;
      boolean inTheWay = homes.stream().anyMatch(home -> home.buffer() == value.buffer());
      tasks.addAll(
          site.copies.tasks(
              inTheWay ? site.copies.copy(value, value.encoding()) : value, homes.get(i)));
      bytes = bytes.plus(value.footprint().times(2));
    }
    site.copies.add("copy", bytes, tasks);
  }

  /** Whether no shape in the operation's regions depends on data. */
  static boolean isFixed(Operation operation) {
    return operation.results().stream()
            .allMatch(result -> SizeTable.canEvaluate(result.shape().dims()))
        && operation.regions().stream()
            .allMatch(region -> region.operations().stream().allMatch(ControlSteps::isFixed));
  }

  /** The view of a condition or a branch's number. */
  static View single(Value selector, PlanSite site) {
    View view = site.storage.plain(selector);
    view.elements().requireEqual(Size.ONE);
    return view;
  }

  static boolean holds(View condition) {
    return condition.buffer().memory().get(ValueLayout.JAVA_BYTE, condition.offset()) != 0;
  }

  static StepInfo info(PlanSite site) {
    return new StepInfo(
        "jump", site.operation().op().mnemonic(), site.operation().location(), 0, 0);
  }
}
