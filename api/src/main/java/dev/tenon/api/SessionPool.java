package dev.tenon.api;

import dev.tenon.driver.run.Executable;
import dev.tenon.driver.run.Execution;
import java.lang.ref.Cleaner;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/**
 * Hands the plans of a model's closed sessions on to its next ones, since planning takes longer
 * than a call does. The pool holds them weakly, so a collection frees those that nobody has taken.
 */
final class SessionPool {
  private static final int MOST_IDLE = Runtime.getRuntime().availableProcessors();

  /** An execution, which is closed once neither a session nor a caller can reach this. */
  static final class Lease {
    final Execution execution;
    private final int threads;
    private final Cleaner.Cleanable cleanable;

    private Lease(Execution execution, int threads) {
      this.execution = execution;
      this.threads = threads;
      cleanable = Reclaimer.register(this, execution::close);
    }
  }

  private final Executable executable;
  private final List<WeakReference<Lease>> idle = new ArrayList<>();
  private boolean closed;

  SessionPool(Executable executable) {
    this.executable = executable;
  }

  /** Gives an execution whose variables have their first values. */
  synchronized Lease take(int threads) {
    if (closed) throw new IllegalStateException("the model is closed");
    for (int i = idle.size() - 1; i >= 0; i--) {
      Lease lease = idle.get(i).get();
      if (lease != null && lease.threads == threads) {
        idle.remove(i);
        return lease;
      }
    }
    return new Lease(executable.open(threads), threads);
  }

  /** Takes back an execution that no call is using. */
  void giveBack(Lease lease) {
    lease.execution.reset();
    if (!keep(lease)) lease.cleanable.clean();
  }

  private synchronized boolean keep(Lease lease) {
    idle.removeIf(each -> each.refersTo(null));
    return !closed && idle.size() < MOST_IDLE && idle.add(new WeakReference<>(lease));
  }

  synchronized void close() {
    closed = true;
    idle.stream()
        .map(WeakReference::get)
        .filter(Objects::nonNull)
        .forEach(lease -> lease.cleanable.clean());
    idle.clear();
  }
}
