package dev.tenon.engine.lower;

import dev.tenon.engine.kernel.GemmTypes;
import dev.tenon.engine.memory.Buffer;
import dev.tenon.engine.plan.PlanBuilder;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Weights of 7 bits, packed for {@link GemmTypes#SMALL_BYTES}. Four of their products with bytes
 * nearly always fit 16 bits. Where they might not, the second step of the pair is cleared and moves
 * to the end of its panel, to be multiplied alone.
 *
 * @param moved for each panel, the steps that move
 */
record SmallWeights(Weights filter, int width, List<BitSet> moved) {
  private static final int PER_STEP = GemmTypes.SMALL_BYTES.perStep();

  /** Weights of one sign that add up to this still fit 16 bits when each is multiplied by 255. */
  private static final int MOST_SUM = 128;

  /** Pairs would gain too little if more than one in so many steps had to move. */
  private static final int STEPS_FOR_EACH_MOVED = 12;

  /** In a shorter panel, the room for the steps that move would be too large a share. */
  private static final int LEAST_STEPS = 64;

  /** Null if the weights do not suit. */
  static @Nullable SmallWeights of(Weights filter, int width) {
    int steps = filter.depth() / PER_STEP;
    if (filter.depth() % (2 * PER_STEP) != 0 || steps < LEAST_STEPS) return null;
    MemorySegment bytes = filter.stored().bytes();
    int[] row = new int[filter.depth()];
    List<BitSet> moved = new ArrayList<>();
    for (int channel = 0; channel < filter.stored().shape().size(0); channel++) {
      if (channel % width == 0) moved.add(new BitSet());
      filter.read(bytes, channel, row);
      markOverflows(row, moved.getLast());
      if (moved.getLast().cardinality() >= width) return null;
    }
    long all = moved.stream().mapToLong(BitSet::cardinality).sum();
    return all * STEPS_FOR_EACH_MOVED > (long) steps * moved.size()
        ? null
        : new SmallWeights(filter, width, moved);
  }

  /** Each 16-bit half of a lane adds two neighbouring products from either step. */
  private static void markOverflows(int[] row, BitSet steps) {
    for (int pair = 0; pair < row.length; pair += 2 * PER_STEP) {
      for (int at = pair; at < pair + PER_STEP; at += 2) {
        int a = row[at];
        int b = row[at + 1];
        int c = row[at + PER_STEP];
        int d = row[at + PER_STEP + 1];
        // The magnitudes plus that of the sum are twice the larger of the two signs' totals.
        if (Math.abs(a) + Math.abs(b) + Math.abs(c) + Math.abs(d) + Math.abs(a + b + c + d)
            > 2 * MOST_SUM) steps.set(pair / PER_STEP + 1);
      }
    }
  }

  /**
   * With room for as many steps as the list can name, so that layers of one shape share a kernel.
   */
  long panelBytes() {
    return ((long) filter.depth() / PER_STEP + width) * width * Integer.BYTES;
  }

  Buffer pack(PlanBuilder builder) {
    return builder.constant(this, moved.size() * panelBytes(), this::fill);
  }

  private void fill(MemorySegment target) {
    MemorySegment bytes = filter.stored().bytes();
    long channels = filter.stored().shape().size(0);
    long panelBytes = panelBytes();
    int steps = filter.depth() / PER_STEP;
    int[] row = new int[filter.depth()];
    for (int number = 0; number < moved.size(); number++) {
      int[] panel = new int[Math.toIntExact(panelBytes / Integer.BYTES)];
      long first = (long) number * width;
      for (int lane = 0; lane < Math.min(width, channels - first); lane++) {
        filter.read(bytes, first + lane, row);
        interleave(row, panel, lane);
      }
      int count = 0;
      for (int step : moved.get(number).stream().toArray()) {
        count++;
        panel[steps * width + count] = step * PER_STEP;
        System.arraycopy(panel, step * width, panel, (steps + count) * width, width);
        Arrays.fill(panel, step * width, (step + 1) * width, 0);
      }
      panel[steps * width] = count;
      target.asSlice(number * panelBytes).copyFrom(MemorySegment.ofArray(panel));
    }
  }

  private void interleave(int[] row, int[] panel, int lane) {
    for (int i = 0, at = lane; i < row.length; i += PER_STEP, at += width)
      panel[at] =
          (row[i] & 0xff) | (row[i + 1] & 0xff) << 8 | (row[i + 2] & 0xff) << 16 | row[i + 3] << 24;
  }
}
