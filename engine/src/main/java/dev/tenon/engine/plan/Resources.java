package dev.tenon.engine.plan;

import dev.tenon.engine.emit.Backend;
import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.memory.Allocator;
import dev.tenon.engine.memory.SharedCache;

/** What all the plans of an engine share. */
public final class Resources implements AutoCloseable {
  private static final int IDLE_KERNELS = 2048;

  final Backend backend;
  final Allocator allocator;
  final SharedCache<Kernel> kernels;
  final SharedCache<Region> constants;

  /**
   * @param keptGenerations for how many {@link #age generations} to keep what no plan uses
   */
  public Resources(Backend backend, Allocator allocator, int keptGenerations) {
    kernels = new SharedCache<>(IDLE_KERNELS, keptGenerations, Kernel::close);
    constants = new SharedCache<>(0, keptGenerations, Region::close);
    this.backend = backend;
    this.allocator = allocator;
  }

  public Machine machine() {
    return backend.machine();
  }

  /** A generation ends when a session closes, or drops a plan to make room for another. */
  public void age() {
    kernels.age();
    constants.age();
  }

  @Override
  public void close() {
    kernels.close();
    constants.close();
  }
}
