package dev.tenon.engine;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.engine.arm.Arm;
import dev.tenon.engine.emit.Backend;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.portable.Portable;
import dev.tenon.engine.x86.X86;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Finds what can run on this computer. */
public final class Backends {

  private static final int AVX2_LANES = 8;

  private Backends() {}

  /**
   * The first back end that passes its self-test.
   *
   * @param setback why a better one cannot be used, if there is one
   */
  record Choice(Optional<Backend> backend, Optional<String> setback) {
    static Choice among(List<? extends Backend> candidates) {
      @Nullable String setback = null;
      for (Backend candidate : candidates) {
        Optional<String> fault = SelfTest.fault(candidate);
        if (fault.isEmpty())
          return new Choice(Optional.of(candidate), Optional.ofNullable(setback));
        if (setback == null) {
          setback =
              "the %s kernels get a wrong result for %s on this computer"
                  .formatted(candidate.machine().name(), fault.get());
        }
      }
      return new Choice(Optional.empty(), Optional.ofNullable(setback));
    }
  }

  /** Asking and testing the processor takes a while, and the answer stays. */
  private static final class Emitted {
    static final Choice BEST = find(0);

    /** A width of 0 stands for any. */
    static Choice find(int lanes) {
      try {
        List<Backend> candidates = new ArrayList<>(X86.available());
        candidates.addAll(Arm.available());
        if (lanes != 0) candidates.removeIf(each -> each.machine().lanes() != lanes);
        return Choice.among(candidates);
      } catch (Refusal denied) {
        return new Choice(Optional.empty(), Optional.of(denied.diagnostics().getFirst().message()));
      }
    }
  }

  /** The best that emits AVX2 code, where that runs. */
  public static Optional<Backend> avx2() {
    return Emitted.find(AVX2_LANES).backend;
  }

  /** Why the best machine code for this processor is not used, if it is not. */
  public static Optional<String> setback() {
    return Emitted.BEST.setback;
  }

  /** Whether these are the portable kernels of a JVM without the Vector API. */
  public static boolean lacksVectors(Machine machine) {
    return machine.equals(new Portable(false).machine());
  }

  public static Backend portable() {
    return Portable.best();
  }

  /** Machine code is emitted for x86-64 with AVX2 and for AArch64, if the system lets it run. */
  public static Backend best() {
    return Emitted.BEST.backend.orElseGet(Backends::portable);
  }
}
