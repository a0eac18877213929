package dev.tenon.engine.lower;

import dev.tenon.core.collect.Lists;
import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.kernel.Amount;
import dev.tenon.engine.kernel.Epilogue;
import dev.tenon.engine.kernel.GemmKernel;
import dev.tenon.engine.kernel.GemmKernel.Left;
import dev.tenon.engine.kernel.GemmKernel.Right;
import dev.tenon.engine.kernel.GemmKernel.Run;
import dev.tenon.engine.kernel.GemmTypes;
import dev.tenon.engine.kernel.RegisterTile;
import dev.tenon.engine.lower.TaskSplit.Piece;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import dev.tenon.engine.plan.KernelCall.Argument;
import dev.tenon.engine.plan.PlanBuilder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A GEMM, or a batch of them, in a plan with open sizes. The register tile, the packing and the
 * width of a block of columns are chosen once. One call of the kernel then covers any number of
 * rows and of blocks, so a new size needs no code and few calls.
 */
final class OpenGemm {
  /** Every tile height divides this, so it stands for many rows when the tile is chosen. */
  private static final long MANY = 840;

  private static final int MOST_PANELS_IN_BLOCK = 8;

  private final PlanBuilder builder;
  private final View left;
  private final GemmTypes arithmetic;
  private final Left layout;
  private final RegisterTile tile;
  private final long panelWidth;
  private final Right right;
  private final long blockWidth;

  /** The right matrix is either a view of floats as they lie, or packed panels. */
  private final @Nullable View matrices;

  private final Argument panels;

  /** With a constant filter. The left matrix has adjacent lanes. */
  static OpenGemm of(PlanBuilder builder, View left, Weights filter) {
    return of(builder, left, List.of(), filter, new Piece(0, filter.stored().shape().size(0)));
  }

  /**
   * With some output channels of a constant filter.
   *
   * @param taps nested loops over the runs that make up a row, of which the view has the first
   */
  static OpenGemm of(
      PlanBuilder builder, View left, List<Run> taps, Weights filter, Piece channels) {
    return new OpenGemm(
        builder, left, taps, channels.first(), Size.of(channels.length()), filter, null);
  }

  /**
   * With floats whose lanes are adjacent. Both views have the result's axes before their last two.
   */
  static OpenGemm of(PlanBuilder builder, View left, View right) {
    left.extent(-1).requireEqual(right.extent(-2));
    return new OpenGemm(builder, left, List.of(), 0, right.extent(-1), null, right);
  }

  private OpenGemm(
      PlanBuilder builder,
      View left,
      List<Run> taps,
      long firstChannel,
      Size columns,
      @Nullable Weights filter,
      @Nullable View view) {
    this.builder = builder;
    this.left = left;
    matrices = view;
    SmallWeights small =
        filter == null || !taps.isEmpty()
            ? null
            : small(builder.machine(), left, filter, columns.get());
    arithmetic = small == null ? GemmInput.arithmetic(left.encoding()) : GemmTypes.SMALL_BYTES;
    layout = layout(left, taps, arithmetic);
    tile = tile(columns);
    panelWidth = (long) tile.vectors() * builder.machine().lanes();
    if (filter == null) {
      long stepStride = view == null ? 0 : BoundEpilogue.specified(view.pitch(-2));
      right = new Right(Element.F32, stepStride, panelWidth * Float.BYTES);
      panels = Argument.of(0);
    } else if (small != null) {
      right = new Right(Element.F32, panelWidth * Integer.BYTES, small.panelBytes());
      panels = new Argument(small.pack(builder), 0);
    } else {
      PackedWeights packed =
          new PackedWeights(
              filter,
              firstChannel,
              columns.get(),
              (int) left.size(-1),
              (int) panelWidth,
              arithmetic);
      right =
          new Right(packed.element(), panelWidth * packed.element().bytes(), packed.panelBytes());
      panels = new Argument(packed.pack(builder), 0);
    }
    blockWidth = panelWidth * (columns.isOpen() ? 1 : panelsInBlock(columns.get()));
  }

  /** Null unless this is a whole filter of bytes, on a machine with no instruction for them. */
  private static @Nullable SmallWeights small(
      Machine machine, View left, Weights filter, long columns) {
    if (machine.dot() != Machine.Dot.HALVES
        || GemmInput.arithmetic(left.encoding()) != GemmTypes.BYTES
        || columns != filter.stored().shape().size(0)) return null;
    RegisterTile tile = RegisterTile.choose(machine, GemmTypes.SMALL_BYTES, MANY, columns);
    return SmallWeights.of(filter, tile.vectors() * machine.lanes());
  }

  private static Left layout(View left, List<Run> taps, GemmTypes arithmetic) {
    Size depth = left.extent(-1);
    Run steps =
        arithmetic == GemmTypes.FLOATS
            ? new Run(BoundEpilogue.specified(depth), BoundEpilogue.specified(left.pitch(-1)))
            : new Run(Math.ceilDiv(depth.get(), arithmetic.perStep()), 4);
    long rowStride = left.extent(-2).is(1) ? 0 : BoundEpilogue.specified(left.pitch(-2));
    return new Left(false, rowStride, Lists.concat(taps, List.of(steps)));
  }

  /**
   * The tile does not depend on the rows, so that a more general plan shares the packed weights.
   */
  private RegisterTile tile(Size columns) {
    Machine machine = builder.machine();
    long wide = columns.isOpen() ? 2L * machine.lanes() : columns.get();
    RegisterTile onVectors = RegisterTile.choose(machine, arithmetic, MANY, wide);
    return machine.tiles() && arithmetic == GemmTypes.BYTES && layout.rowStride() != Amount.OPEN
        ? RegisterTile.forTileUnit(layout, MANY).orElse(onVectors)
        : onVectors;
  }

  /**
   * Two blocks are in the cache at a time, the second being prefetched, and each thread should get
   * a few. A block has two panels where it can, since a tile of few rows spans several.
   */
  private long panelsInBlock(long columns) {
    long all = Math.ceilDiv(columns, panelWidth);
    long fitting =
        matrices == null ? builder.machine().cacheBytes() / 4 / right.panelStride() : all;
    long shared = builder.threads() == 1 ? all : all / (2L * builder.threads());
    return Long.highestOneBit(Math.clamp(Math.min(fitting, shared), 2, MOST_PANELS_IN_BLOCK));
  }

  /** For a product with a constant filter, whether no weight is NaN or infinite. */
  boolean hasFiniteFilter() {
    return arithmetic != GemmTypes.FLOATS
        || PackedWeights.isFinite(Objects.requireNonNull(panels.buffer()));
  }

  List<List<KernelCall>> tasks(BoundEpilogue sink) {
    left.extent(-2).requireEqual(sink.output().extent(-2));
    List<View> views = new ArrayList<>(sink.views());
    views.add(left);
    if (matrices != null) {
      matrices.extent(-1).requireEqual(sink.output().extent(-1));
      views.add(matrices);
    }
    if (panels.buffer() != null) views.add(View.dense(panels.buffer(), 0, Encoding.F32));
    Calls calls = new Calls(sink);
    return KernelCall.forSizes(
        List.of(arithmetic, tile, layout, right, blockWidth, calls.epilogue), views, calls::tasks);
  }

  /** Makes the calls for the current sizes. It runs for each new size, and so makes no views. */
  private final class Calls {
    private final BoundEpilogue sink;
    private final Epilogue epilogue;
    private final int batchAxes;
    private final boolean openRows;

    /** Those that have been needed so far, of which there are only a few. */
    private final List<GemmKernel> kernels = new ArrayList<>();

    Calls(BoundEpilogue sink) {
      this.sink = sink;
      batchAxes = sink.output().rank() - 2;
      epilogue = sink.map(view -> view.permute(List.of(-2, -1))).epilogue();
      openRows = sink.output().extent(-2).isOpen();
    }

    /**
     * Threads share the smaller matrix, so the columns are cut first if the right is the larger.
     */
    List<List<KernelCall>> tasks() {
      long rows = sink.size(-2);
      long columns = sink.size(-1);
      long products = sink.output().count() / rows / columns;
      long steps = matrices == null ? layout.steps() : left.size(-1);
      long count =
          TaskSplit.count(builder, products * Gemm.cycles(builder, tile, rows, steps, columns));
      long each = Math.ceilDiv(count, products);
      boolean rightIsLarger = columns * right.element().bytes() > 4 * rows;
      List<Piece> across =
          TaskSplit.cut(Math.max(1, columns / blockWidth), rightIsLarger ? each : 1, 1);
      // Each band of rows reads the weights again, so blocks that share out evenly are left whole.
      boolean isEven = across.size() % builder.threads() == 0 && 2L * across.size() >= each;
      List<Piece> down =
          TaskSplit.cut(rows, isEven ? 1 : Math.ceilDiv(each, across.size()), tile.rows());
      List<List<KernelCall>> tasks = new ArrayList<>();
      long[] position = new long[batchAxes + 2];
      for (long product = 0; product < products; product++) {
        for (Piece blocks : across) {
          for (Piece band : down) tasks.add(task(position, band, blocks));
        }
        sink.output().advance(position, batchAxes);
      }
      return products == 1 ? tasks : TaskSplit.bundle(tasks, count);
    }

    /**
     * The task with the last whole block also takes the columns after it. If their number is open,
     * it takes a whole block that overlaps the one before, and so needs no kernel of its own.
     */
    private List<KernelCall> task(long[] position, Piece band, Piece blocks) {
      long columns = sink.size(-1);
      List<KernelCall> task = new ArrayList<>(2);
      if (columns >= blockWidth)
        addCalls(position, band, blocks.first() * blockWidth, blockWidth, blocks.length(), task);
      if (blocks.first() + blocks.length() >= columns / blockWidth && columns % blockWidth != 0) {
        boolean overlaps = columns > blockWidth && sink.output().extent(-1).isOpen();
        long width = overlaps ? blockWidth : columns % blockWidth;
        addCalls(position, band, columns - width, width, 1, task);
      }
      return task;
    }

    /** The tile unit is shaped for one height, so there the last rows are a call of their own. */
    private void addCalls(
        long[] position, Piece band, long column, long width, long blocks, List<KernelCall> task) {
      long rest = openRows && tile.steps() > 1 ? band.length() % tile.rows() : 0;
      long rows = band.length() - rest;
      position[batchAxes] = band.first();
      position[batchAxes + 1] = column;
      if (rows > 0)
        task.add(call(kernel(openRows ? Amount.OPEN : rows, width), position, rows, blocks));
      position[batchAxes] += rows;
      if (rest > 0) task.add(call(kernel(rest, width), position, rest, blocks));
    }

    private GemmKernel kernel(long rows, long width) {
      for (GemmKernel kernel : kernels) {
        if (kernel.rows() == rows && kernel.columns() == width) return kernel;
      }
      long prefetch =
          matrices == null && (rows == Amount.OPEN || rows > tile.rows()) ? Amount.OPEN : 0;
      kernels.add(
          new GemmKernel(arithmetic, tile, rows, width, layout, right, prefetch, true, epilogue));
      return kernels.getLast();
    }

    private KernelCall call(GemmKernel kernel, long[] position, long rows, long blocks) {
      long column = position[batchAxes + 1];
      Argument start =
          matrices == null
              ? panels.plus(column / panelWidth * right.panelStride())
              : Argument.of(matrices, Arrays.copyOf(position, batchAxes))
                  .plus(column * Float.BYTES);
      long wholeTiles = rows / tile.rows();
      List<Argument> arguments = new ArrayList<>(20);
      arguments.add(Argument.of(left, Arrays.copyOf(position, batchAxes + 1)));
      arguments.add(Argument.of(0));
      arguments.add(start);
      arguments.add(start);
      arguments.add(Argument.of(blocks));
      // Each band of rows prefetches its share of the next block. One band alone is a plain stream.
      long bands = Math.ceilDiv(rows, tile.rows());
      arguments.add(
          Argument.of(
              matrices == null && bands > 1
                  ? Math.ceilDiv(right.panelStride(), bands * layout.steps())
                  : 0));
      if (kernel.rows() == Amount.OPEN) {
        arguments.add(Argument.of(wholeTiles));
        arguments.add(Argument.of(rows % tile.rows()));
      }
      Run steps = layout.runs().getLast();
      if (layout.rowStride() == Amount.OPEN) arguments.add(Argument.of(left.stride(-2)));
      if (steps.count() == Amount.OPEN) arguments.add(Argument.of(left.size(-1)));
      if (steps.stride() == Amount.OPEN) arguments.add(Argument.of(left.stride(-1)));
      if (matrices != null && right.stepStride() == Amount.OPEN)
        arguments.add(Argument.of(matrices.stride(-2)));
      sink.addArguments(position, batchAxes, arguments);
      return KernelCall.of(kernel, arguments);
    }
  }
}
