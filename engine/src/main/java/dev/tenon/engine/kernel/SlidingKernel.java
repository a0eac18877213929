package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Operand;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Word;
import dev.tenon.engine.formula.Combine;
import dev.tenon.engine.kernel.Tiling.Tile;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;

/**
 * Slides a window along rows of pixels, each channel alone: depthwise convolution, pooling, and
 * reductions over other axes than the last. Taps that fall beside the image are left out of the
 * code, and the caller leaves out those above and below, so nothing is padded.
 *
 * <p>The arguments are the first input row that the window covers, the weights for that row, the
 * number of output rows, the number of input rows in a window, and those of the epilogue, whose
 * axes are row, pixel and channel.
 *
 * @param input its axes are output row, row of the window, pixel and channel
 * @param zero is subtracted from each input
 * @param weightStride the bytes between the f32 weights of two taps, or 0 if there are no weights
 */
public record SlidingKernel(
    Combine combine,
    Access input,
    float zero,
    long weightStride,
    Slide slide,
    long channels,
    Epilogue epilogue)
    implements KernelSpec {
  /** How the window moves along one axis. */
  public record Slide(long inputs, long outputs, int taps, int stride, int dilation, int padding) {
    /** The input position that a tap reads, which may be outside. */
    public long position(long output, long tap) {
      return output * stride + tap * dilation - padding;
    }

    /** The first tap that is not before the input. */
    public int firstTap(long output) {
      return Math.clamp(Math.ceilDiv(-position(output, 0), dilation), 0, taps);
    }

    /** How many taps are inside the input. */
    public int tapsInside(long output) {
      return Math.clamp(
              Math.ceilDiv(inputs - position(output, 0), dilation), firstTap(output), taps)
          - firstTap(output);
    }
  }

  private record Arguments(
      Word input, Word weights, Word windowRows, List<Word> epilogue, Word row) {}

  @Override
  public void emit(Emitter e) {
    Word source = e.argument();
    Word weights = e.argument();
    Word rows = e.argument();
    Word windowRows = e.argument();
    List<Word> rest = epilogue.arguments(e);
    e.loop(rows, row -> outputRow(e, new Arguments(source, weights, windowRows, rest, row)));
  }

  /**
   * Covers a row with tiles of pixels. Those whose windows lie inside the image share one loop.
   * Each tile at an edge gets code of its own, without the taps that fall on the padding.
   */
  private void outputRow(Emitter e, Arguments arguments) {
    int size = pixelsPerTile(e);
    for (long first = 0; first < slide.outputs; ) {
      long inside = 0;
      while (isInside(first + inside, size)) inside += size;
      long extent = inside > 0 ? inside : Math.min(size, slide.outputs - first);
      Tiling.cover(e, first, extent, size, pixels -> allChannels(e, arguments, pixels));
      first += extent;
    }
  }

  /**
   * Each pixel of a tile has its total in a register. The tiles of a row are about equally wide.
   */
  private int pixelsPerTile(Emitter e) {
    int most = e.machine().registers() - Math.max(2, 1 + heldWeights(e));
    return (int) Math.ceilDiv(slide.outputs, Math.ceilDiv(slide.outputs, most));
  }

  private void allChannels(Emitter e, Arguments arguments, Tile pixels) {
    Tiling.cover(e, 0, channels, e.lanes(), lanes -> tile(e, arguments, pixels, lanes));
  }

  private boolean isInside(long first, int size) {
    return first + size <= slide.outputs
        && slide.tapsInside(first) == slide.taps
        && slide.tapsInside(first + size - 1) == slide.taps;
  }

  /** A short row of weights waits in registers. */
  private int heldWeights(Emitter e) {
    return weightStride != 0 && slide.taps < e.machine().registers() / 2 ? slide.taps : 0;
  }

  private void tile(Emitter e, Arguments arguments, Tile pixels, Tile lanes) {
    for (int pixel = 0; pixel < pixels.length(); pixel++)
      e.move(new Register(pixel), combine.identity());
    e.scope(
        () -> {
          Word x = e.pointer(arguments.input);
          Word w = e.pointer(arguments.weights);
          e.add(x, arguments.row, input.stride(0));
          pixels.seek(e, x, slide.stride * input.stride(2));
          lanes.seek(e, x, input.stride(3));
          lanes.seek(e, w, 4);
          e.repeat(
              arguments.windowRows,
              () -> {
                windowRow(e, x, w, pixels);
                e.add(x, input.stride(1));
                e.add(w, slide.taps * weightStride);
              });
        });
    Cursor cursor =
        new Cursor(e, epilogue, arguments.epilogue)
            .move(0, arguments.row, 1)
            .move(1, pixels.index(), pixels.size())
            .move(2, lanes.index(), lanes.size());
    cursor.finish(
        IntStream.range(0, pixels.length())
            .mapToObj(
                pixel ->
                    Cursor.Spot.at(
                        new Register(pixel),
                        lanes.length(),
                        0,
                        pixels.first() + pixel,
                        lanes.first()))
            .toList(),
        Cursor.registersFrom(e, pixels.length()));
  }

  /** Loads each input pixel once, and gives it to all the outputs whose window it is in. */
  private void windowRow(Emitter e, Word x, Word w, Tile pixels) {
    Register loaded = new Register(pixels.length());
    List<Operand> weights = new ArrayList<>();
    for (int tap = 0; tap < slide.taps; tap++) {
      Operand weight = w.at(tap * weightStride);
      weights.add(tap < heldWeights(e) ? new Register(loaded.id() + 1 + tap) : weight);
      if (weights.getLast() instanceof Register held) e.move(held, weight);
    }
    Map<Long, List<Runnable>> uses = new TreeMap<>();
    for (int pixel = 0; pixel < pixels.length(); pixel++) {
      Register total = new Register(pixel);
      int first = slide.firstTap(pixels.first() + pixel);
      for (int tap = first; tap < first + slide.tapsInside(pixels.first() + pixel); tap++) {
        Operand weight = weights.get(tap);
        uses.computeIfAbsent(slide.position(pixel, tap), _ -> new ArrayList<>())
            .add(
                () -> {
                  if (weightStride != 0) e.addProduct(total, loaded, weight);
                  else combine.emit(e, total, loaded, new Register(loaded.id() + 1));
                });
      }
    }
    uses.forEach(
        (position, users) -> {
          e.load(loaded, x.at(position * input.stride(2)), input.element());
          if (zero != 0) e.apply(Lanewise.SUB, loaded, loaded, Operand.Constant.of(zero));
          users.forEach(Runnable::run);
        });
  }
}
