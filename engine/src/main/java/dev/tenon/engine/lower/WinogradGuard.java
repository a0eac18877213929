package dev.tenon.engine.lower;

import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.formula.Combine;
import dev.tenon.engine.formula.Term;
import dev.tenon.engine.formula.Terms;
import dev.tenon.engine.memory.Buffer;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import dev.tenon.engine.plan.PlanBuilder;
import dev.tenon.engine.plan.StepInfo;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;

/**
 * Keeps each output of Winograd's method independent of the pixels outside its window. The method
 * mixes a whole patch and relies on the foreign terms to cancel, which leaves their rounding error
 * behind, and fails for NaN and infinity. So the guard measures the energy of each pixel, and
 * wherever one window of a patch has far more of it than another, computes that strip of patches
 * again as a direct convolution.
 */
final class WinogradGuard {
  /**
   * How many times the energy of its quietest window a patch's loudest may have. The error grows
   * with the root of this, and the activations of a trained ResNet stay well below it.
   */
  private static final float MOST_CONTRAST = 100;

  /** The width of a strip in outputs, which is a whole number of patches of either form. */
  private static final int STRIP = 12;

  /** With weights and gains within this factor of 1, a finite energy rules out an overflow. */
  private static final float MOST_WEIGHT = 0x1p40f;

  private final Weights filter;
  private final View input;
  private final View gains;
  private final BoundEpilogue sink;
  private final int side;
  private final int top;
  private final int left;
  private final int bands;
  private final int strips;

  /** The sum over each pixel's channels of the square of the input times its channel's gain. */
  private final View energies;

  /** The input of one strip, with its padding. */
  private final View scratch;

  private final BitSet spoiled = new BitSet();

  // The extreme energies of the windows in each column of a band, as bits. Those of floats that are
  // not negative order as integers do, which compare faster, and a NaN is an extreme of either.
  private final int[] quietest;
  private final int[] loudest;

  /** The energies of the three rows under a line of windows, with zeros for the padding. */
  private final float[][] rows;

  /**
   * Guards one layer.
   *
   * @param gains what {@link #writeGains} gave for the filter
   * @param side how many outputs a patch has along each axis
   */
  WinogradGuard(
      Weights filter, View gains, View input, Window window, int side, BoundEpilogue sink) {
    this.filter = filter;
    this.input = input;
    this.gains = gains;
    this.sink = sink;
    this.side = side;
    top = window.before().get(0);
    left = window.before().get(1);
    bands = (int) Math.ceilDiv(sink.size(1), side);
    strips = (int) Math.ceilDiv(sink.size(2), STRIP);
    energies = View.allocate(Encoding.F32, input.size(0), input.size(1), input.size(2), 1);
    scratch = View.scratch(Encoding.F32, side + 2, STRIP + 2, input.size(3));
    quietest = new int[(int) sink.size(2)];
    loudest = new int[quietest.length];
    rows = new float[3][quietest.length + 2];
  }

  /**
   * Writes how much each input channel counts: its largest weight, as a share of the filter's. The
   * gains are NaN if a weight is too large for the method, or is not a number.
   */
  static void writeGains(float[] largestWeights, MemorySegment target) {
    float most = Float.MIN_NORMAL;
    for (float weight : largestWeights) most = Math.max(most, weight);
    for (int channel = 0; channel < largestWeights.length; channel++) {
      float gain = Math.max(largestWeights[channel] / most, 1 / MOST_WEIGHT);
      target.setAtIndex(ValueLayout.JAVA_FLOAT, channel, most <= MOST_WEIGHT ? gain : Float.NaN);
    }
  }

  static boolean canGuard(View gains) {
    return !Float.isNaN(gains.memory().get(ValueLayout.JAVA_FLOAT, 0));
  }

  /** Measures a band's share of the input's rows, while its transform has them in the cache. */
  List<KernelCall> measure(long image, long band) {
    long first = band * side;
    long end = band == bands - 1 ? input.size(1) : Math.min(first + side, input.size(1));
    if (first >= end) return List.of();
    Terms terms = new Terms();
    Term x = terms.leaf(0).times(terms.leaf(1));
    BoundEpilogue all =
        new BoundEpilogue(
            terms.finish(x.times(x).acrossRow(Combine.SUM)),
            List.of(input, gains.broadcastTo(input.sizes()), energies.broadcastTo(input.sizes())));
    return List.of(Copies.call(all.pick(0, image).slice(0, first, end - first)));
  }

  /** Adds the steps that follow the method's own. */
  void addSteps(PlanBuilder builder, Location location) {
    int end = builder.position() + 2;
    builder.jump(
        new StepInfo("winograd check", "", location, 0, energies.bytes()),
        List.of(energies.buffer()),
        () -> findSpoiled() ? PlanBuilder.NEXT : end);
    List<Buffer> uses = new ArrayList<>(List.of(input.buffer(), scratch.buffer()));
    sink.views().forEach(view -> uses.add(view.buffer()));
    builder.kernelsOnDemand(
        new StepInfo("winograd redo", "", location, 0, 0),
        uses,
        spoiled::get,
        later -> directTasks(later, new Copies(later, location)));
  }

  private boolean findSpoiled() {
    spoiled.clear();
    MemorySegment measured = energies.memory();
    for (int image = 0; image < input.size(0); image++) {
      for (int y = 0; y < 2; y++) loadRow(measured, image, y);
      for (int band = 0; band < bands; band++) {
        Arrays.fill(quietest, Integer.MAX_VALUE);
        Arrays.fill(loudest, Integer.MIN_VALUE);
        for (int line = 0; line < heightOf(band); line++) {
          loadRow(measured, image, band * side + line + 2);
          noteWindows(rows[0], rows[1], rows[2]);
        }
        markSpoiled((image * bands + band) * strips);
      }
    }
    return !spoiled.isEmpty();
  }

  private int heightOf(long band) {
    return (int) Math.min(side, sink.size(1) - band * side);
  }

  /** Puts a row of the padded image in the place of the third before it. */
  private void loadRow(MemorySegment measured, int image, int row) {
    int y = row - top;
    if (y < 0 || y >= input.size(1)) {
      Arrays.fill(rows[row % 3], 0);
      return;
    }
    long offset = image * energies.stride(0) + y * energies.stride(1);
    MemorySegment.copy(
        measured, ValueLayout.JAVA_FLOAT, offset, rows[row % 3], left, (int) input.size(2));
  }

  private void noteWindows(float[] a, float[] b, float[] c) {
    float first = a[0] + b[0] + c[0];
    float second = a[1] + b[1] + c[1];
    for (int x = 0; x < quietest.length; x++) {
      float third = a[x + 2] + b[x + 2] + c[x + 2];
      int window = Float.floatToRawIntBits(first + second + third);
      quietest[x] = Math.min(quietest[x], window);
      loudest[x] = Math.max(loudest[x], window);
      first = second;
      second = third;
    }
  }

  private void markSpoiled(int firstStrip) {
    for (int first = 0; first < quietest.length; first += side) {
      int least = quietest[first];
      int most = loudest[first];
      for (int x = first + 1; x < Math.min(first + side, quietest.length); x++) {
        least = Math.min(least, quietest[x]);
        most = Math.max(most, loudest[x]);
      }
      float energy = Float.intBitsToFloat(most);
      if (!(Float.isFinite(energy) && energy <= MOST_CONTRAST * Float.intBitsToFloat(least)))
        spoiled.set(firstStrip + first / STRIP);
    }
  }

  /** One task for each strip, which pads its input in scratch memory and multiplies each line. */
  private List<List<KernelCall>> directTasks(PlanBuilder builder, Copies copies) {
    GemmInput windows =
        GemmInput.patches(
            builder,
            scratch.pick(0, 0).pick(1, 0).slice(0, 0, STRIP),
            scratch.slice(0, 0, 3).slice(1, 0, 3));
    Gemm product = Gemm.of(builder, windows, filter, 0, sink.size(3));
    View zeros = builder.constant(Tensor.scalar(DType.F32, 0)).broadcastTo(scratch.sizes());
    List<List<KernelCall>> clear = copies.tasks(zeros, scratch);
    List<List<KernelCall>> tasks = new ArrayList<>();
    for (long image = 0; image < input.size(0); image++) {
      for (long band = 0; band < bands; band++) {
        for (long x = 0; x < sink.size(2); x += STRIP) {
          List<KernelCall> task = new ArrayList<>();
          clear.forEach(task::addAll);
          copyIn(copies, input.pick(0, image), band * side - top, x - left).forEach(task::addAll);
          BoundEpilogue strip = sink.pick(0, image).slice(1, x, Math.min(STRIP, sink.size(2) - x));
          for (int y = 0; y < heightOf(band); y++)
            task.add(product.at(scratch.pick(0, y)).call(0, 0, strip.pick(0, band * side + y)));
          tasks.add(task);
        }
      }
    }
    return tasks;
  }

  /** Copies the part of the image that the scratch covers when its corner is at this pixel. */
  private List<List<KernelCall>> copyIn(Copies copies, View image, long... corner) {
    View from = image;
    View to = scratch;
    for (int axis = 0; axis < corner.length; axis++) {
      long first = Math.max(corner[axis], 0);
      long length = Math.min(corner[axis] + scratch.size(axis), image.size(axis)) - first;
      from = from.slice(axis, first, length);
      to = to.slice(axis, first - corner[axis], length);
    }
    return copies.tasks(from, to);
  }
}
