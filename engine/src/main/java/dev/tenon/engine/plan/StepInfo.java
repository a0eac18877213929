package dev.tenon.engine.plan;

import dev.tenon.core.diagnostic.Location;
import dev.tenon.engine.memory.Size;

/**
 * What a step of a plan does, for profiles.
 *
 * @param kernel the kind of kernel that runs it
 * @param ops the mnemonics of the operations that it computes
 * @param work how many multiplications and additions it does, where they dominate
 * @param traffic the sizes of the tensors that it reads and writes
 */
public record StepInfo(String kernel, String ops, Location location, Size work, Size traffic) {
  /** The kernel of a step that has no tuned one. */
  public static final String REFERENCE = "reference";

  /** The kernel of a step that only runs other plans. */
  public static final String CONTROL = "control";

  public StepInfo(String kernel, String ops, Location location, long operations, long bytes) {
    this(kernel, ops, location, Size.of(operations), Size.of(bytes));
  }

  /** The work at the sizes of the last call. */
  public long operations() {
    return work.get();
  }

  /** The traffic at the sizes of the last call. */
  public long bytes() {
    return traffic.get();
  }
}
