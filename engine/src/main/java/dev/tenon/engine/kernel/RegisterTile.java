package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.TileUnit;
import java.util.Optional;

/**
 * The part of a matrix product whose sums are in registers at one time.
 *
 * @param steps how many one instruction takes, which is more than one on the tile unit
 */
public record RegisterTile(int rows, int vectors, int steps) {
  /** With fewer rows or steps in a tile, or in all, vectors are as fast as the tile unit. */
  private static final int LEAST_IN_TILE = 6;

  private static final int LEAST_STEPS = 12;

  /** Each row of a convolution takes a pointer. */
  private static final int MOST_ROWS = 8;

  private static final int MOST_VECTORS = 8;

  /** A core starts two products and two loads in a cycle, and a sum takes four cycles. */
  private static final int SUMS_IN_FLIGHT = 8;

  /** The tile that needs the fewest cycles for a result of this size, ragged edges included. */
  public static RegisterTile choose(
      Machine machine, GemmTypes arithmetic, long rows, long columns) {
    long vectors = Math.ceilDiv(columns, machine.lanes());
    RegisterTile best = new RegisterTile(1, 1, 1);
    for (int r = 1; r <= Math.min(rows, MOST_ROWS); r++) {
      if (arithmetic.prefersPairs(machine) && r > PairedSteps.LEAST_ROWS && r % 2 != 0) continue;
      for (int v = 1; v <= Math.min(vectors, MOST_VECTORS); v++) {
        RegisterTile tile = new RegisterTile(r, v, 1);
        if (fits(machine, arithmetic, r, v) && tile.cost(rows, vectors) < best.cost(rows, vectors))
          best = tile;
      }
    }
    return best;
  }

  /** An epilogue needs two registers besides the sums. */
  private static boolean fits(Machine machine, GemmTypes arithmetic, int rows, int vectors) {
    int others = Math.min(rows, vectors) + (arithmetic.needsSpare(machine) ? 2 : 1);
    return rows * vectors + arithmetic.stepsAtOnce() * others <= machine.registers();
  }

  /** How many of this tile's panels a tile of fewer rows spans, to keep enough sums in flight. */
  int panelsFor(Machine machine, GemmTypes arithmetic, int fewerRows) {
    int panels = 1;
    while (fewerRows < rows
        && 2 * panels * vectors <= MOST_VECTORS
        && fits(machine, arithmetic, fewerRows, 2 * panels * vectors)) panels *= 2;
    return panels;
  }

  /**
   * Two by two tiles of bytes, if those pay.
   *
   * @param line how many rows at a time are evenly spaced
   */
  public static Optional<RegisterTile> forTileUnit(GemmKernel.Left left, long line) {
    int rows = left.tabled() ? greatestFactor(line) : (int) Math.min(line, TileUnit.MOST_ROWS);
    int steps = greatestFactor(left.runs().getLast().count());
    return Math.min(rows, steps) >= LEAST_IN_TILE && left.steps() >= LEAST_STEPS
        ? Optional.of(new RegisterTile(2 * rows, 2, steps))
        : Optional.empty();
  }

  private static int greatestFactor(long count) {
    int factor = TileUnit.MOST_ROWS;
    while (count % factor != 0) factor--;
    return factor;
  }

  private double cost(long allRows, long allVectors) {
    long down = allRows / rows;
    long across = allVectors / vectors;
    return down * across * stepCost(rows, vectors)
        + down * stepCost(rows, allVectors % vectors)
        + across * stepCost(allRows % rows, vectors)
        + stepCost(allRows % rows, allVectors % vectors);
  }

  /** The right matrix streams from further away than the left, so its loads weigh more. */
  private static double stepCost(long r, long v) {
    return r * v == 0 ? 0 : Math.max(Math.max(r * v, r + v), SUMS_IN_FLIGHT) + 0.1 * r + 0.5 * v;
  }
}
