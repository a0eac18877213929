package dev.tenon.engine;

import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.arm.Arm;
import dev.tenon.engine.arm.SimulatedArm;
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
import java.util.function.BiFunction;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assumptions;

/** A back end under test. */
record Rig(String name, int trials, Supplier<Engine> engines) {
  /** A pattern for the names of the rigs to use. */
  private static final String CHOSEN = System.getProperty("tenon.rigs", ".*");

  /** Emulators are slow, so a run under one may lower the number of trials. */
  private static final int ON_HARDWARE = Integer.getInteger("tenon.hardwareTrials", 12);

  /** Hardware that is missing is listed, so that its tests show as skipped. */
  static List<Rig> all() {
    List<Rig> rigs = new ArrayList<>();
    for (Machine machine : Simulated.MACHINES) {
      rigs.add(
          new Rig(
              machine.name() + " on hardware",
              ON_HARDWARE,
              () -> new Engine(hardware(new X86(machine)), new GuardedMemory())));
      rigs.add(simulated(machine, 3, Simulated::new));
    }
    for (Machine machine : Arm.machines(Simulated.CACHE)) {
      Arm arm = new Arm(machine);
      rigs.add(
          new Rig(
              arm.machine().name() + " on hardware",
              ON_HARDWARE,
              () -> new Engine(hardware(arm), new GuardedMemory())));
      // The fullest of them has nearly all the code of the others.
      rigs.add(simulated(machine, machine.matrices() ? 2 : 1, SimulatedArm::new));
    }
    rigs.add(
        new Rig("the best, with a real arena", ON_HARDWARE, () -> new Engine(Backends.best())));
    for (Portable portable : List.of(new Portable(true), new Portable(false)))
      rigs.add(
          new Rig(portable.machine().name(), 2, () -> new Engine(portable, new GuardedMemory())));
    return rigs.stream().filter(rig -> rig.name.matches(CHOSEN)).toList();
  }

  private static Rig simulated(
      Machine machine, int trials, BiFunction<Machine, GuardedMemory, Backend> backends) {
    return new Rig(
        machine.name() + " simulated",
        trials,
        () -> {
          GuardedMemory memory = new GuardedMemory();
          return new Engine(backends.apply(machine, memory), memory);
        });
  }

  private static Backend hardware(Backend wanted) {
    String name = wanted.machine().name();
    Assumptions.assumeTrue(
        Stream.<Backend>concat(X86.available().stream(), Arm.available().stream())
            .anyMatch(each -> each.machine().name().equals(name)),
        "this processor has no " + name);
    return wanted;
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
