package dev.tenon.engine.plan;

import dev.tenon.engine.emit.Region;
import dev.tenon.engine.memory.Allocator;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * The thread pool of one session, whose first thread is the caller. The others spin between the
 * steps of a call, since waking one takes longer than many steps do, and sleep soon after the last.
 * They end after a long sleep, so a session that nobody calls holds no threads.
 */
public final class ThreadPool implements Parallelism, AutoCloseable {
  /** Longer than any step in Java usually takes, and than the gap between a decoder's calls. */
  private static final long SPIN_NANOS = 1_000_000;

  private static final long SLEEP_NANOS = 5_000_000_000L;

  /** A spinning thread offers its core this often, in case it is in another's way. */
  private static final int SPINS_BETWEEN_YIELDS = 256;

  private final Allocator allocator;
  private final int threads;
  private final List<Thread> helpers = new ArrayList<>();
  private final List<Region> scratch = new ArrayList<>();
  private final AtomicInteger sleepers = new AtomicInteger();
  private long scratchBytes = -1;
  private volatile long[] addresses = new long[0];
  private volatile @Nullable Job job;
  private final AtomicLong started = new AtomicLong();
  private volatile boolean closed;

  /** Whether a helper has ended by itself. The others finish its share of a job. */
  private volatile boolean retired;

  public ThreadPool(Resources resources, int threads) {
    this.allocator = resources.allocator;
    this.threads = threads;
  }

  public int threads() {
    return threads;
  }

  /** Gives each thread at least this much memory of its own. No job may be running. */
  void reserve(long bytes) {
    if (bytes <= scratchBytes) return;
    stopHelpers();
    scratch.forEach(Region::close);
    scratch.clear();
    for (int i = 0; i < threads; i++) scratch.add(allocator.allocate(bytes));
    addresses = scratch.stream().mapToLong(region -> region.memory().address()).toArray();
    scratchBytes = bytes;
  }

  @Override
  public void run(Job next) {
    if (!next.isParallel()) {
      next.runAlone(addresses[0]);
      return;
    }
    if (retired) stopHelpers();
    if (helpers.isEmpty()) startHelpers();
    next.start();
    job = next;
    started.incrementAndGet();
    for (int i = 0; sleepers.get() > 0 && i < helpers.size(); i++)
      LockSupport.unpark(helpers.get(i));
    next.help(0, addresses[0]);
    for (int spins = 1; !next.isDone(); spins++) pause(spins);
    next.check();
  }

  private void startHelpers() {
    closed = false;
    retired = false;
    for (int i = 1; i < threads; i++) {
      int thread = i;
      helpers.add(
          Thread.ofPlatform()
              .daemon()
              .inheritInheritableThreadLocals(false)
              .name("tenon-worker-" + i)
              .start(() -> serve(thread)));
    }
  }

  private void serve(int thread) {
    long scratchAddress = addresses[thread];
    while (!closed) {
      // Only an interrupt of the caller cancels a call. Here the flag would just prevent sleep.
      Thread.interrupted();
      long seen = started.get();
      Job current = job;
      if (current != null) current.help(thread, scratchAddress);
      if (!awaitJobAfter(seen)) {
        retired = true;
        return;
      }
    }
  }

  /** False if the whole of a sleep has passed with no job. */
  private boolean awaitJobAfter(long seen) {
    long deadline = System.nanoTime() + SPIN_NANOS;
    for (int spins = 1; started.get() == seen && !closed; spins++) {
      pause(spins);
      if (spins % SPINS_BETWEEN_YIELDS == 0 && System.nanoTime() - deadline > 0) {
        sleepers.incrementAndGet();
        if (started.get() == seen && !closed) LockSupport.parkNanos(this, SLEEP_NANOS);
        sleepers.decrementAndGet();
        return started.get() != seen || System.nanoTime() - deadline < SLEEP_NANOS;
      }
    }
    return true;
  }

  @SuppressWarnings("ThreadPriorityCheck") // Giving way is the point.
  private static void pause(int spins) {
    if (spins % SPINS_BETWEEN_YIELDS == 0) Thread.yield();
    else Thread.onSpinWait();
  }

  /** No job may be running. */
  public void stopHelpers() {
    closed = true;
    for (Thread helper : helpers) {
      LockSupport.unpark(helper);
      for (int spins = 1; helper.isAlive(); spins++) pause(spins);
    }
    helpers.clear();
  }

  @Override
  public void close() {
    stopHelpers();
    scratch.forEach(Region::close);
    scratch.clear();
  }
}
