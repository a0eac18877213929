package dev.tenon.engine.emit;

/**
 * What kernels need to know about the processor that they are made for.
 *
 * @param lanes 32-bit lanes in a vector
 * @param dot the narrowest integer product that it has
 * @param looksUp whether it has {@link Emitter#lookUp}
 * @param tiles whether it has a {@link TileUnit}
 * @param interpreted whether each instruction is slow, so that products need {@link Emitter#run}
 * @param cacheBytes the size of a core's second-level cache
 */
public record Machine(
    String name,
    int lanes,
    int registers,
    Dot dot,
    boolean looksUp,
    boolean tiles,
    boolean interpreted,
    long cacheBytes) {
  /** No load runs further than this past the last element that it needs. */
  public static final int OVERREAD = 128;

  /** Each kind includes those before it. */
  public enum Dot {
    NONE,
    /**
     * {@link Lanewise#DOT_HALVES}, {@link Lanewise#DOT_BYTE_PAIRS} and {@link Element#BYTE_PAIR}.
     */
    HALVES,
    /** {@link Emitter#dotBytes}. */
    BYTES,
    /**
     * {@link Emitter#dotSignedBytes}. It is the fast one here: those before it each take several
     * instructions.
     */
    SIGNED_BYTES
  }

  public int vectorBytes() {
    return 4 * lanes;
  }
}
