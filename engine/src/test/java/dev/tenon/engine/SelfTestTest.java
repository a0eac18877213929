package dev.tenon.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.engine.arm.Arm;
import dev.tenon.engine.arm.SimulatedArm;
import dev.tenon.engine.emit.Backend;
import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.x86.GuardedMemory;
import dev.tenon.engine.x86.Simulated;
import java.util.List;
import org.junit.jupiter.api.Test;

final class SelfTestTest {
  /** Its kernels do nothing. */
  private record Idle(Backend real) implements Backend {
    @Override
    public Machine machine() {
      return real.machine();
    }

    @Override
    public Kernel compile(KernelSpec spec) {
      real.compile(spec).close();
      return (_, _) -> {};
    }

    @Override
    public Region allocate(long bytes) {
      return real.allocate(bytes);
    }
  }

  @Test
  void thisComputerGetsItsBestBackEnd() {
    assertThat(Backends.setback()).isEmpty();
  }

  @Test
  void everyEmittingBackEndPasses() {
    for (Machine machine : Arm.machines(Simulated.CACHE))
      assertThat(SelfTest.fault(new SimulatedArm(machine, new GuardedMemory()))).isEmpty();
    for (Machine machine : Simulated.MACHINES)
      assertThat(SelfTest.fault(new Simulated(machine, new GuardedMemory()))).isEmpty();
  }

  @Test
  void aWrongBackEndGivesWayToTheNext() {
    Backend wrong = new Idle(new Simulated(Simulated.MACHINES.getFirst(), new GuardedMemory()));
    Backend right = new Simulated(Simulated.MACHINES.getLast(), new GuardedMemory());
    Backends.Choice choice = Backends.Choice.among(List.of(wrong, wrong, right));
    assertThat(choice.backend()).contains(right);
    assertThat(choice.setback())
        .contains("the avx512-amx kernels get a wrong result for ADD on this computer");
    assertThat(Backends.Choice.among(List.of(wrong)).backend()).isEmpty();
  }
}
