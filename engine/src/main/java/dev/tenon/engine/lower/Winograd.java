package dev.tenon.engine.lower;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.nn.Integers;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.formula.Formula;
import dev.tenon.engine.formula.Term;
import dev.tenon.engine.formula.Terms;
import dev.tenon.engine.kernel.RegisterTile;
import dev.tenon.engine.kernel.WinogradTransformKernel;
import dev.tenon.engine.kernel.WinogradTransformKernel.Edge;
import dev.tenon.engine.memory.Buffer;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import dev.tenon.engine.plan.KernelCall.Argument;
import dev.tenon.engine.plan.PlanBuilder;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.LongFunction;
import java.util.function.LongUnaryOperator;
import java.util.stream.Stream;

/**
 * A 3x3 convolution with up to four times fewer products. Square patches of the input are
 * transformed, each position of a patch is one matrix product, and the results are transformed
 * back. {@link WinogradGuard} mends the patches on which that goes wrong.
 */
final class Winograd {
  /** With fewer channels the transforms cost more than they save. */
  private static final int LEAST_CHANNELS = 16;

  /**
   * Roughly what memory delivers to one core. The transformed filter is up to four times larger.
   */
  private static final double BYTES_PER_CYCLE = 5;

  private static final double CYCLES_PER_TRANSFORMED_VECTOR = 5;

  /** How much faster a direct product is on 16-bit integers than on floats. */
  private static final double INTEGER_SPEED = 1.5;

  /** The smaller form's transformed filter is in quarters, if its weights are whole. */
  private static final int QUARTERS = 4;

  /** A transformed input is a sum of 4 bytes, and a weight of 9. So many products fit 32 bits. */
  private static final long MOST_INTEGER_DEPTH = Integer.MAX_VALUE / (4 * 255 * 9 * 255);

  private final PlanSite site;
  private final PlanBuilder builder;
  private final WinogradMatrices form;

  /** How the transformed input and filter are stored: as floats, or as 16-bit integers. */
  private final Encoding encoding;

  private final long down;
  private final long across;
  private final long patches;
  private final int positions;

  private Winograd(PlanSite site, WinogradMatrices form, Encoding encoding) {
    this.encoding = encoding;
    this.site = site;
    this.builder = site.builder;
    this.form = form;
    down = Math.ceilDiv(site.sizes()[1], form.outputs());
    across = Math.ceilDiv(site.sizes()[2], form.outputs());
    patches = site.sizes()[0] * down * across;
    positions = form.inputs() * form.inputs();
  }

  /** Adds the steps if that is possible and pays. */
  static boolean add(Conv op, WeightedLayer layer, View input, PlanSite site) {
    Weights filter = layer.filter;
    Window window = op.explicitWindow();
    long depth = input.size(-1);
    long channels = op.filter().shape().size(0);
    if (filter == null
        || !(filter.stored().dtype() == DType.F32
            || site.operation().op() instanceof Integers.Quantized)
        || input.encoding().bytes() == 1
        || !suits(op)
        || Stream.concat(window.before().stream(), window.after().stream())
            .anyMatch(padding -> padding > 2)
        || site.builder.machine().interpreted()) return false;
    boolean isWhole =
        input.encoding().equals(Encoding.I16)
            && site.operation().op() instanceof Integers.Quantized
            && depth <= MOST_INTEGER_DEPTH;
    Winograd best =
        Stream.of(
                new Winograd(site, WinogradMatrices.TWO, isWhole ? Encoding.I16 : Encoding.F32),
                new Winograd(site, WinogradMatrices.FOUR, Encoding.F32))
            .min(Comparator.comparingDouble(each -> each.cycles(depth, channels)))
            .orElseThrow();
    if (best.cycles(depth, channels)
            > 0.85
                * (double) layer.operations()
                / site.builder.machine().vectorBytes()
                / (input.encoding().equals(Encoding.F32) ? 1 : INTEGER_SPEED)
        || 4L * best.positions * best.patches * Math.max(depth, channels) > Integer.MAX_VALUE / 2)
      return false;
    return best.addSteps(layer, filter, input, window);
  }

  /** Whether the method applies to a layer of this shape. It may still not pay. */
  static boolean suits(Conv op) {
    Shape filter = op.filter().shape();
    return op.extents().equals(Shape.of(3, 3))
        && op.groups() == 1
        && !op.window().isDilated()
        && op.window().strides().equals(List.of(1, 1))
        && Math.min(filter.size(0), filter.size(-1)) >= LEAST_CHANNELS;
  }

  private boolean isInteger() {
    return encoding.equals(Encoding.I16);
  }

  private double cycles(long depth, long channels) {
    double lanes = builder.machine().lanes();
    double products =
        (double) (patches * depth * channels) / (2 * lanes) / (isInteger() ? INTEGER_SPEED : 1);
    double streaming = (double) (encoding.bytes() * depth * channels) / BYTES_PER_CYCLE;
    return positions
        * (Math.max(products, streaming)
            + (double) (patches * (depth + channels)) / lanes * CYCLES_PER_TRANSFORMED_VECTOR);
  }

  /** False, with no step added, if the weights are such that the method cannot be guarded. */
  private boolean addSteps(WeightedLayer layer, Weights filter, View input, Window window) {
    View spread = planes(encoding, input.size(-1));
    View products = planes(Encoding.F32, site.sizes()[3]);
    GemmInput rows = GemmInput.of(spread.permute(List.of(0, 3)));
    RegisterTile tile = Gemm.tile(builder, rows, products.size(3));
    TransformedFilter weights = weights(filter, tile.vectors() * builder.machine().lanes());
    if (!WinogradGuard.canGuard(weights.gains)) return false;
    BoundEpilogue sink = site.finish(layer.result(Encoding.F32), site.sizes());
    // Quantized inputs are whole numbers of a few bits, none of which can dwarf a step.
    WinogradGuard guard =
        site.operation().op() instanceof Integers.Quantized
            ? null
            : new WinogradGuard(filter, weights.gains, input, window, form.outputs(), sink);
    List<List<KernelCall>> in = new ArrayList<>();
    List<List<KernelCall>> out = new ArrayList<>();
    for (long row = 0; row < patches / across; row++) {
      List<KernelCall> calls =
          transformInputs(
              input.pick(0, row / down), window, row % down, spread.slice(0, row * across, across));
      in.add(guard == null ? calls : Lists.concat(calls, guard.measure(row / down, row % down)));
      out.add(
          transformOutputs(
              products.slice(0, row * across, across), row % down, sink.pick(0, row / down)));
    }
    site.copies.add("winograd in", input.bytes() + spread.bytes(), in);
    Gemm product = Gemm.packed(builder, rows, tile, Element.F32, weights.first, products.size(3));
    site.add(
        isInteger() ? Peaks.INTEGER + " winograd" : "winograd",
        2 * spread.count() * products.size(3),
        multiply(product, weights, spread, products));
    site.copies.add("winograd out", products.bytes() + sink.output().bytes(), out);
    if (guard != null) guard.addSteps(builder, site.operation().location());
    return true;
  }

  /**
   * As [patch, row, column, channel]. The planes are an odd number of lines apart, to spread over
   * the cache's sets.
   */
  private View planes(Encoding stored, long channels) {
    long plane = Region.align(stored.bytes() * patches * channels) | Region.ALIGNMENT;
    int n = form.inputs();
    return new View(
        new Buffer(Buffer.Space.ARENA, positions * plane),
        0,
        new long[] {patches, n, n, channels},
        new long[] {stored.bytes() * channels, n * plane, plane, stored.bytes()},
        stored);
  }

  private List<KernelCall> transformInputs(View image, Window window, long row, View target) {
    int n = form.inputs();
    long top = row * form.outputs() - window.before().get(0);
    LongUnaryOperator left = column -> column * form.outputs() - window.before().get(1);
    LongFunction<Edge> edge = column -> inputEdge(left.applyAsLong(column), image.size(1));
    return alongRow(
        edge,
        (first, count) -> {
          View source =
              image
                  .slice(0, top, n)
                  .slice(1, left.applyAsLong(first), n)
                  .insert(0, count, form.outputs() * image.stride(1));
          return transform(
              form.forInput(),
              source,
              inputEdge(top, image.size(0)),
              edge.apply(first),
              BoundEpilogue.plain(target.slice(0, first, count)));
        });
  }

  private Edge inputEdge(long start, long extent) {
    return new Edge(
        Math.clamp(-start, 0, form.inputs()),
        Math.clamp(extent - start, 0, form.inputs()),
        form.inputs());
  }

  private List<KernelCall> transformOutputs(View source, long row, BoundEpilogue image) {
    int m = form.outputs();
    LongFunction<Edge> edge = column -> outputEdge(image.size(1) - column * m);
    return alongRow(
        edge,
        (first, count) ->
            transform(
                form.forOutput(),
                source.slice(0, first, count),
                outputEdge(image.size(0) - row * m),
                edge.apply(first),
                image.map(
                    view ->
                        view.slice(0, row * m, m)
                            .slice(1, first * m, m)
                            .insert(0, count, m * view.stride(1)))));
  }

  private Edge outputEdge(long left) {
    return new Edge(0, form.inputs(), (int) Math.min(left, form.outputs()));
  }

  /** One call for each run of patches with the same edge. */
  private List<KernelCall> alongRow(
      LongFunction<Edge> edge, BiFunction<Long, Long, KernelCall> call) {
    List<KernelCall> calls = new ArrayList<>();
    for (long first = 0, end = 1; first < across; first = end++) {
      while (end < across && edge.apply(end).equals(edge.apply(first))) end++;
      calls.add(call.apply(first, end - first));
    }
    return calls;
  }

  private static KernelCall transform(
      List<List<Float>> matrix, View source, Edge down, Edge across, BoundEpilogue target) {
    return target.call(
        epilogue ->
            new WinogradTransformKernel(
                matrix,
                BoundEpilogue.access(source),
                down,
                across,
                source.size(0),
                source.size(3),
                epilogue),
        Argument.of(source));
  }

  /** The transformed filter, as one matrix for each position, and the guard's gains after it. */
  private record TransformedFilter(Argument first, long matrixBytes, View gains) {}

  private TransformedFilter weights(Weights filter, int width) {
    long depth = filter.depth() / 9;
    long matrixBytes =
        4
            * Math.ceilDiv(encoding.bytes() * depth, 4)
            * Math.ceilDiv(site.sizes()[3], width)
            * width;
    long end = positions * matrixBytes;
    Buffer buffer =
        builder.constant(
            List.of(filter, form, encoding, width),
            end + 4 * depth,
            memory ->
                WinogradGuard.writeGains(
                    pack(filter, width, memory.asSlice(0, end)), memory.asSlice(end)));
    return new TransformedFilter(
        new Argument(buffer, 0), matrixBytes, View.dense(buffer, end, Encoding.F32, depth));
  }

  private List<List<KernelCall>> multiply(
      Gemm product, TransformedFilter weights, View spread, View products) {
    long count = TaskSplit.count(builder, positions * product.cycles());
    Terms terms = new Terms();
    Term total = terms.total();
    Formula result =
        terms.finish(
            isInteger() ? total.apply(Lanewise.INT_TO_FLOAT).times(1.0 / QUARTERS) : total);
    List<List<KernelCall>> tasks = new ArrayList<>();
    for (int at = 0; at < positions; at++) {
      int row = at / form.inputs();
      int column = at % form.inputs();
      tasks.addAll(
          product
              .at(spread.pick(1, row).pick(1, column), weights.first.plus(at * weights.matrixBytes))
              .tasks(
                  new BoundEpilogue(result, List.of(products.pick(1, row).pick(1, column))),
                  Math.ceilDiv(count, positions)));
    }
    return tasks;
  }

  /**
   * Transforms a panel at a time, with each tap's part of it as one vector. Gives the largest
   * magnitude among the weights of each input channel.
   */
  private float[] pack(Weights filter, int width, MemorySegment target) {
    MemorySegment bytes = filter.stored().bytes();
    int length = filter.depth() / 9 * width;
    int n = form.inputs();
    float[][] taps = new float[9][length];
    float[][] half = new float[3][length];
    float[] panel = new float[length];
    float[] largest = new float[length];
    int[] row = new int[filter.depth()];
    long channels = filter.stored().shape().size(0);
    for (long first = 0; first < channels; first += width) {
      for (int lane = 0; lane < Math.min(width, channels - first); lane++) {
        filter.read(bytes, first + lane, row);
        for (int tap = 0; tap < 9; tap++)
          scatter(row, filter.grid() != null, tap * row.length / 9, taps[tap], lane, width);
      }
      for (float[] tap : taps) keepLargest(tap, largest);
      for (int y = 0; y < n; y++) {
        for (int tap = 0; tap < 3; tap++)
          combine(y, taps[tap], taps[3 + tap], taps[6 + tap], half[tap]);
        for (int x = 0; x < n; x++) {
          combine(x, half[0], half[1], half[2], panel);
          MemorySegment words = isInteger() ? inPairs(panel, width) : MemorySegment.ofArray(panel);
          long matrix = target.byteSize() / positions * (y * n + x);
          target.asSlice(matrix + words.byteSize() * (first / width)).copyFrom(words);
        }
      }
    }
    float[] perChannel = new float[length / width];
    for (int i = 0; i < length; i++)
      perChannel[i / width] = Math.max(perChannel[i / width], largest[i]);
    return perChannel;
  }

  /** As whole quarters, with the weights of two input channels in each lane. */
  private static MemorySegment inPairs(float[] panel, int width) {
    int depth = panel.length / width;
    short[] halves = new short[2 * Math.ceilDiv(depth, 2) * width];
    for (int channel = 0; channel < depth; channel++) {
      int first = channel / 2 * 2 * width + channel % 2;
      for (int lane = 0; lane < width; lane++)
        halves[first + 2 * lane] = (short) (QUARTERS * panel[channel * width + lane]);
    }
    return MemorySegment.ofArray(halves);
  }

  private static void keepLargest(float[] weights, float[] largest) {
    for (int i = 0; i < weights.length; i++) {
      float size = Math.abs(weights[i]);
      if (size > largest[i] || Float.isNaN(size)) largest[i] = size;
    }
  }

  private static void scatter(
      int[] row, boolean whole, int first, float[] panel, int lane, int width) {
    for (int i = first, at = lane; at < panel.length; i++, at += width)
      panel[at] = whole ? (float) row[i] : Float.intBitsToFloat(row[i]);
  }

  private void combine(int point, float[] a, float[] b, float[] c, float[] sum) {
    float p = (float) form.forFilter(point, 0);
    float q = (float) form.forFilter(point, 1);
    float r = (float) form.forFilter(point, 2);
    for (int i = 0; i < sum.length; i++) sum[i] = p * a[i] + q * b[i] + r * c[i];
  }
}
