package dev.tenon.engine;

import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.emit.Backend;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.portable.Portable;
import dev.tenon.engine.run.EngineSession;
import dev.tenon.engine.x86.GuardedMemory;
import dev.tenon.engine.x86.Simulated;
import dev.tenon.engine.x86.X86;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Supplier;
import org.junit.jupiter.api.Assumptions;

/** A back end under test. */
record Rig(String name, int trials, Supplier<Engine> engines) {
  /** Hardware that is missing is listed, so that its tests show as skipped. */
  static List<Rig> all() {
    List<Rig> rigs = new ArrayList<>();
    for (Machine machine : Simulated.MACHINES) {
      rigs.add(
          new Rig(
              machine.name() + " on hardware",
              12,
              () -> new Engine(hardware(machine), new GuardedMemory())));
      rigs.add(
          new Rig(
              machine.name() + " simulated",
              3,
              () -> {
                GuardedMemory memory = new GuardedMemory();
                return new Engine(new Simulated(machine, memory), memory);
              }));
    }
    rigs.add(
        new Rig(
            "the best, with a real arena", 12, () -> new Engine(Backends.best().orElseThrow())));
    for (int lanes : List.of(4, 8, 16))
      rigs.add(
          new Rig(
              "portable with " + lanes + " lanes",
              2,
              () -> new Engine(new Portable(lanes), new GuardedMemory())));
    return rigs;
  }

  private static Backend hardware(Machine wanted) {
    Assumptions.assumeTrue(
        X86.available().stream().anyMatch(each -> each.machine().name().equals(wanted.name())),
        "this processor has no " + wanted.name());
    return new X86(wanted);
  }

  /** The results, and the names of the kernels that ran. */
  record Outcome(List<Tensor> results, Set<String> kernels) {}

  /** A call after the first meets what that left in the arena. */
  static Outcome run(Engine engine, Block block, List<Tensor> inputs, int threads, int calls) {
    try (EngineSession session = engine.open(new State(List.of()), threads)) {
      Set<String> kernels = new TreeSet<>();
      session.time((step, _) -> kernels.add(step.info().kernel()));
      for (int call = 1; call < calls; call++) session.run(block, inputs);
      return new Outcome(session.run(block, inputs), kernels);
    }
  }

  @Override
  public String toString() {
    return name;
  }
}
