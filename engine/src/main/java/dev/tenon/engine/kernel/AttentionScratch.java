package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Region;

/**
 * How {@link AttentionKernel} lays out its thread's memory, in bytes. No length changes it.
 *
 * <p>Packed keys and values are in panels one vector wide. Each query of a band has a state: its
 * weighted sums of the values, then its greatest score, then the total of its weights.
 */
public record AttentionScratch(Machine machine, int depth, int width) {
  /** How many queries share one packing of the keys and values, which then costs about 1%. */
  static final int BAND = 288;

  private static final int LEAST_KEYS = 64;
  private static final int MOST_KEYS = 256;

  /** How many keys are taken at a time. With their values they fill a quarter of the cache. */
  int blockKeys() {
    long fitting = machine.cacheBytes() / 4 / ((long) Float.BYTES * (depth + width));
    return Math.clamp(fitting - fitting % LEAST_KEYS, LEAST_KEYS, MOST_KEYS);
  }

  /** How many queries have their scores at one time. */
  public int tileRows() {
    return PanelGemm.HEIGHTS.getFirst();
  }

  int depthVectors() {
    return Math.ceilDiv(depth, machine.lanes());
  }

  int widthVectors() {
    return Math.ceilDiv(width, machine.lanes());
  }

  long vectors(long count) {
    return count * machine.vectorBytes();
  }

  /** A vector with all bits set and then one with none, from which a load takes any mask. */
  long masks() {
    return 0;
  }

  long queries() {
    return masks() + vectors(2);
  }

  long queryStride() {
    return vectors(depthVectors());
  }

  long scores() {
    return queries() + tileRows() * queryStride();
  }

  long scoreStride() {
    return spaced((long) Float.BYTES * blockKeys());
  }

  long keys() {
    return Region.align(scores() + tileRows() * scoreStride());
  }

  long keyPanelStride() {
    return spaced(vectors((long) depthVectors() * machine.lanes()));
  }

  long values() {
    return keys() + blockKeys() / machine.lanes() * keyPanelStride();
  }

  long valuePanelStride() {
    return spaced(vectors(blockKeys()));
  }

  long states() {
    return values() + widthVectors() * valuePanelStride();
  }

  long maximumInState() {
    return vectors(widthVectors());
  }

  long totalInState() {
    return maximumInState() + vectors(1);
  }

  long stateStride() {
    return totalInState() + vectors(1);
  }

  public long bytes() {
    return states() + BAND * stateStride();
  }

  /** Rows that are a power of two apart would compete for the same sets of the cache. */
  private static long spaced(long bytes) {
    return bytes + Region.ALIGNMENT;
  }
}
