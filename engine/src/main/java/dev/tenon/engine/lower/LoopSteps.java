package dev.tenon.engine.lower;

import static dev.tenon.engine.lower.ControlSteps.assign;
import static dev.tenon.engine.lower.ControlSteps.holds;
import static dev.tenon.engine.lower.ControlSteps.homes;
import static dev.tenon.engine.lower.ControlSteps.info;
import static dev.tenon.engine.lower.ControlSteps.isFixed;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ControlFlow.While;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.PlanBuilder;
import dev.tenon.engine.plan.StepInfo;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntSupplier;

/**
 * Loops whose shapes are the same in every iteration, as jumps within the plan. An iteration then
 * costs no look-up, allocation or copy beyond that of the carried values.
 */
final class LoopSteps {
  private LoopSteps() {}

  @Plans(openSizes = true)
  static boolean loop(While op, PlanSite site) {
    if (!isFixed(site.operation())) return false;
    List<View> carried = homes(site);
    assign(op.initial(), carried, site);
    // What the regions capture is copied in once, and not in each iteration.
    site.operation().inputs().stream().filter(ValueStorage::fits).forEach(site::view);
    int start = site.builder.position();
    int[] exit = new int[1];
    MapLoop parts = MapLoop.of(op, site.builder.threads());
    // Whether threads gain by taking an iteration each depends on the sizes.
    if (parts != null && carried.stream().anyMatch(View::isOpen))
      throw Code.UNSUPPORTED_OP.refuse("a parallel loop needs fixed sizes");
    if (parts == null) iteration(op, carried, exit, site);
    else round(op, parts, carried, exit, site);
    site.builder.jump(info(site), carried.stream().map(View::buffer).toList(), () -> start);
    exit[0] = site.builder.position();
    site.builder.closeLoop(info(site), start);
    return true;
  }

  private static void iteration(While op, List<View> carried, int[] exit, PlanSite site) {
    test(op, carried, () -> exit[0], site);
    site.storage.inRegion(
        () -> {
          bind(op.body(), carried, site);
          site.planner.add(op.body(), op.body().parameters());
          assign(op.body().results(), carried, site);
        });
  }

  /**
   * An iteration for each thread. The counters run ahead, the threads do the work, and then the
   * lists are written in order, so that the outcome is the same wherever the writes fall.
   */
  private static void round(
      While op, MapLoop parts, List<View> carried, int[] exit, PlanSite site) {
    int lanes = site.builder.threads();
    int[] active = new int[1];
    int[] fork = new int[1];
    List<List<View>> arguments = new ArrayList<>();
    for (int lane = 0; lane < lanes; lane++) {
      int before = lane;
      test(
          op,
          carried,
          () -> {
            active[0] = before;
            return before == 0 ? exit[0] : fork[0];
          },
          site);
      List<View> own = new ArrayList<>(carried);
      for (int i : parts.counters())
        own.set(i, site.copies.copy(carried.get(i), carried.get(i).encoding()));
      arguments.add(own);
      site.storage.inRegion(
          () -> {
            bind(op.body(), own, site);
            site.planner.add(parts.advance(), List.of());
            assign(
                parts.advance().results(),
                parts.counters().stream().map(carried::get).toList(),
                site);
          });
    }
    site.builder.java(info(site), List.of(), () -> active[0] = lanes);
    fork[0] = site.builder.position();
    List<List<View>> results = new ArrayList<>();
    site.builder.fork(
        new StepInfo("parallel loop", op.mnemonic(), site.operation().location(), 0, 0),
        () -> active[0],
        lane ->
            site.storage.inRegion(
                () -> {
                  bind(op.body(), arguments.get(lane), site);
                  site.planner.add(parts.work(), List.of());
                  results.add(parts.work().results().stream().map(site::view).toList());
                }));
    for (int lane = 0; lane < lanes; lane++) {
      int number = lane;
      site.storage.inRegion(
          () -> {
            bind(op.body(), carried, site);
            List<Value> written = parts.work().results();
            for (int i = 0; i < written.size(); i++)
              site.storage.bind(written.get(i), results.get(number).get(i));
            site.planner.add(parts.write(), op.body().parameters());
            assign(
                parts.write().results(), parts.lists().stream().map(carried::get).toList(), site);
          });
      site.builder.jump(
          info(site),
          List.of(),
          () -> active[0] == number + 1 && active[0] < lanes ? exit[0] : PlanBuilder.NEXT);
    }
  }

  /** Goes on if the loop's condition holds, and counts the iteration. */
  private static void test(While op, List<View> carried, IntSupplier otherwise, PlanSite site) {
    State state = site.planner.state;
    site.storage.inRegion(
        () -> {
          bind(op.condition(), carried, site);
          site.planner.add(op.condition(), List.of());
          View condition = ControlSteps.single(op.condition().results().getFirst(), site);
          site.builder.jump(
              info(site),
              List.of(condition.buffer()),
              () -> {
                if (!holds(condition)) return otherwise.getAsInt();
                state.step();
                return PlanBuilder.NEXT;
              });
        });
  }

  private static void bind(Block region, List<View> arguments, PlanSite site) {
    for (int i = 0; i < arguments.size(); i++) {
      Value parameter = region.parameters().get(i);
      site.storage.bind(parameter, arguments.get(i).assuming(site.extents(parameter)));
    }
  }
}
