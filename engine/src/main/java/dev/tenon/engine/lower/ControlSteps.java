package dev.tenon.engine.lower;

import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ControlFlow.Case;
import dev.tenon.core.nn.ControlFlow.If;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import dev.tenon.engine.plan.StepInfo;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntSupplier;

/** Branches whose shapes never vary, as jumps within the plan, and what loops share with them. */
final class ControlSteps {
  private ControlSteps() {}

  @Plans
  static boolean branch(If op, PlanSite site) {
    if (!isFixed(site.operation())) return false;
    View condition = site.storage.plain(op.condition());
    return choose(
        List.of(op.then(), op.otherwise()), condition, () -> holds(condition) ? 0 : 1, site);
  }

  @Plans
  static boolean choose(Case op, PlanSite site) {
    if (!isFixed(site.operation()) || !IndexSteps.isIndex(op.index())) return false;
    View index = site.storage.plain(op.index());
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
      homes.add(View.allocate(Encoding.of(result.type()), result.shape().sizes()));
      site.storage.bind(result, homes.getLast());
    }
    return homes;
  }

  /** All at once: a value that lies in one of the homes is first moved out of the way. */
  static void assign(List<Value> values, List<View> homes, PlanSite site) {
    List<List<KernelCall>> tasks = new ArrayList<>();
    long bytes = 0;
    for (int i = 0; i < homes.size(); i++) {
      View value = site.view(values.get(i));
      if (value.sameAs(homes.get(i))) continue;
      boolean inTheWay = homes.stream().anyMatch(home -> home.buffer() == value.buffer());
      tasks.addAll(
          site.copies.tasks(
              inTheWay ? site.copies.copy(value, value.encoding()) : value, homes.get(i)));
      bytes += 2 * value.bytes();
    }
    site.copies.add("copy", bytes, tasks);
  }

  /** Whether no shape in the operation's regions depends on data. */
  static boolean isFixed(Operation operation) {
    return operation.results().stream().allMatch(result -> result.shape().isStatic())
        && operation.regions().stream()
            .allMatch(region -> region.operations().stream().allMatch(ControlSteps::isFixed));
  }

  static boolean holds(View condition) {
    return condition.buffer().memory().get(ValueLayout.JAVA_BYTE, condition.offset()) != 0;
  }

  static StepInfo info(PlanSite site) {
    return new StepInfo(
        "jump", site.operation().op().mnemonic(), site.operation().location(), 0, 0);
  }
}
