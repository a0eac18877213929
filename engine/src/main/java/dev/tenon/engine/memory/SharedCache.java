package dev.tenon.engine.memory;

import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * Things that plans borrow by key, such as kernels and packed weights. Those that no plan holds are
 * kept for a while, since the next session or the next shape is likely to ask for them again.
 */
public final class SharedCache<T> implements AutoCloseable {
  private static final class Entry<T> {
    final T thing;
    int holders;
    long idleSince;

    Entry(T thing) {
      this.thing = thing;
    }
  }

  private final Map<Object, Entry<T>> entries = new HashMap<>();
  private final SequencedMap<Object, Entry<T>> idle = new LinkedHashMap<>();
  private final int mostIdle;
  private final int keptGenerations;
  private final Consumer<T> free;
  private long generation;

  /**
   * @param mostIdle how many idle things are kept however old they are
   * @param keptGenerations for how many {@link #age generations} every idle thing is kept
   */
  public SharedCache(int mostIdle, int keptGenerations, Consumer<T> free) {
    this.mostIdle = mostIdle;
    this.keptGenerations = keptGenerations;
    this.free = free;
  }

  /** Gives the thing, and adds to the list what must run when it is no longer needed. */
  public synchronized T borrow(Object key, Supplier<T> make, List<Runnable> releases) {
    Entry<T> entry = entries.computeIfAbsent(key, _ -> new Entry<>(make.get()));
    if (entry.holders++ == 0 && !idle.isEmpty()) idle.remove(key);
    releases.add(() -> release(key, entry));
    return entry.thing;
  }

  private synchronized void release(Object key, Entry<T> entry) {
    if (--entry.holders > 0) return;
    entry.idleSince = generation;
    idle.put(key, entry);
    trim();
  }

  /** Begins a generation, so that what is no longer asked for is freed in the end. */
  public synchronized void age() {
    generation++;
    trim();
  }

  private void trim() {
    while (idle.size() > mostIdle
        && generation - idle.firstEntry().getValue().idleSince >= keptGenerations) freeOldest();
  }

  private void freeOldest() {
    Map.Entry<Object, Entry<T>> oldest = idle.pollFirstEntry();
    entries.remove(oldest.getKey());
    free.accept(oldest.getValue().thing);
  }

  /** Frees all that no plan holds. */
  @Override
  public synchronized void close() {
    while (!idle.isEmpty()) freeOldest();
  }
}
