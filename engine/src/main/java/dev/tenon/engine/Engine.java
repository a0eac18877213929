package dev.tenon.engine;

import dev.tenon.core.eval.State;
import dev.tenon.engine.emit.Backend;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.lower.Peaks;
import dev.tenon.engine.memory.Allocator;
import dev.tenon.engine.memory.Slabs;
import dev.tenon.engine.plan.Resources;
import dev.tenon.engine.run.EngineSession;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Runs programs on generated kernels. Its sessions share those, and the packed weights. */
public final class Engine implements AutoCloseable {
  /**
   * Weights that are in use come up again within this many sessions. The bound frees constants that
   * were made for a shape that does not.
   */
  private static final int KEPT_GENERATIONS = 16;

  private final Backend backend;
  private final Resources resources;
  private final Set<EngineSession> sessions = ConcurrentHashMap.newKeySet();
  private boolean closed;

  /** For programs that come and go: packed weights are freed with the last plan that uses them. */
  public Engine(Backend backend) {
    this(backend, new Slabs(backend));
  }

  Engine(Backend backend, Allocator allocator) {
    this(backend, allocator, 0);
  }

  private Engine(Backend backend, Allocator allocator, int keptGenerations) {
    this.backend = backend;
    resources = new Resources(backend, allocator, keptGenerations);
  }

  /** For one model: packed weights outlast a session, so that the next need not pack them. */
  public static Engine forOneModel(Backend backend) {
    return forOneModel(backend, new Slabs(backend));
  }

  static Engine forOneModel(Backend backend, Allocator allocator) {
    return new Engine(backend, allocator, KEPT_GENERATIONS);
  }

  public Machine machine() {
    return backend.machine();
  }

  /** A session runs blocks as they are, with no rewrites. */
  public synchronized EngineSession open(State state, int threads) {
    if (closed) throw new IllegalStateException("the model is closed");
    EngineSession session = new EngineSession(resources, state, threads, sessions::remove);
    sessions.add(session);
    return session;
  }

  /** Measures one thread, which takes a moment. */
  public Peaks peaks() {
    return Peaks.measure(resources);
  }

  /** Closes the sessions, each when its call has ended, and frees all code and weights. */
  @Override
  public synchronized void close() {
    closed = true;
    sessions.forEach(EngineSession::close);
    resources.close();
  }
}
