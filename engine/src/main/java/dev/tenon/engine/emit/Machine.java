package dev.tenon.engine.emit;

/**
 * What kernels need to know about the processor that they are made for.
 *
 * @param lanes 32-bit lanes in a vector
 * @param dot how it multiplies integers
 * @param looksUp whether it has {@link Emitter#lookUp}
 * @param matrices whether it has {@link Emitter#addMatrixProduct}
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
    boolean matrices,
    boolean tiles,
    boolean interpreted,
    long cacheBytes) {
  /** No load runs further than this past the last element that it needs. */
  public static final int OVERREAD = 128;

  /** Every kind but the first has {@link Lanewise#DOT_HALVES} and {@link Element#BYTE_PAIR}. */
  public enum Dot {
    NONE,
    /** It multiplies unsigned by signed bytes, with {@link Lanewise#DOT_BYTE_PAIRS}. */
    HALVES,
    /** It multiplies them with {@link Emitter#dotBytes} too. */
    BYTES,
    /** It multiplies only signed bytes, with {@link Emitter#dotSignedBytes}. */
    SIGNED_BYTES
  }

  public boolean has(Lanewise op) {
    return switch (op) {
      case DOT_BYTE_PAIRS, ADD_HALVES -> dot == Dot.HALVES || dot == Dot.BYTES;
      case DOT_HALVES -> dot != Dot.NONE;
      default -> true;
    };
  }

  public int vectorBytes() {
    return 4 * lanes;
  }
}
