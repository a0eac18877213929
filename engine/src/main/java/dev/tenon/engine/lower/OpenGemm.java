package dev.tenon.engine.lower;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.kernel.Amount;
import dev.tenon.engine.kernel.GemmKernel;
import dev.tenon.engine.kernel.GemmKernel.Left;
import dev.tenon.engine.kernel.GemmKernel.Right;
import dev.tenon.engine.kernel.GemmKernel.Run;
import dev.tenon.engine.kernel.GemmTypes;
import dev.tenon.engine.kernel.RegisterTile;
import dev.tenon.engine.lower.TaskSplit.Piece;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import dev.tenon.engine.plan.KernelCall.Argument;
import dev.tenon.engine.plan.PlanBuilder;
import java.util.ArrayList;
import java.util.List;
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
    return new OpenGemm(builder, left, Size.of(filter.stored().shape().size(0)), filter, null);
  }

  /**
   * With floats whose lanes are adjacent. Both views have the result's axes before their last two.
   */
  static OpenGemm of(PlanBuilder builder, View left, View right) {
    left.extent(-1).requireEqual(right.extent(-2));
    return new OpenGemm(builder, left, right.extent(-1), null, right);
  }

  private OpenGemm(
      PlanBuilder builder, View left, Size columns, @Nullable Weights filter, @Nullable View view) {
    this.builder = builder;
    this.left = left;
    matrices = view;
    arithmetic = GemmInput.arithmetic(left.encoding());
    layout = layout(left, arithmetic);
    tile = tile(columns);
    panelWidth = (long) tile.vectors() * builder.machine().lanes();
    if (filter == null) {
      long stepStride = view == null ? 0 : BoundEpilogue.specified(view.pitch(-2));
      right = new Right(Element.F32, stepStride, panelWidth * Float.BYTES);
      panels = Argument.of(0);
    } else {
      PackedWeights packed =
          new PackedWeights(
              filter, 0, columns.get(), (int) left.size(-1), (int) panelWidth, arithmetic);
      right =
          new Right(packed.element(), panelWidth * packed.element().bytes(), packed.panelBytes());
      panels = new Argument(packed.pack(builder), 0);
    }
    blockWidth = panelWidth * (columns.isOpen() ? 1 : panelsInBlock(columns.get()));
  }

  private static Left layout(View left, GemmTypes arithmetic) {
    Size depth = left.extent(-1);
    Run steps =
        arithmetic == GemmTypes.FLOATS
            ? new Run(BoundEpilogue.specified(depth), BoundEpilogue.specified(left.pitch(-1)))
            : new Run(Math.ceilDiv(depth.get(), arithmetic.perStep()), 4);
    long rowStride = left.extent(-2).is(1) ? 0 : BoundEpilogue.specified(left.pitch(-2));
    return new Left(false, rowStride, List.of(steps));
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

  List<List<KernelCall>> tasks(BoundEpilogue sink) {
    left.extent(-2).requireEqual(sink.output().extent(-2));
    List<View> views = new ArrayList<>(sink.views());
    views.add(left);
    if (matrices != null) {
      matrices.extent(-1).requireEqual(sink.output().extent(-1));
      views.add(matrices);
    }
    return KernelCall.forSizes(views, () -> tasksForCurrentSizes(sink));
  }

  private List<List<KernelCall>> tasksForCurrentSizes(BoundEpilogue sink) {
    long rows = sink.size(-2);
    long products = sink.output().count() / rows / sink.size(-1);
    long steps = Math.ceilDiv(left.size(-1), arithmetic.perStep());
    long count =
        TaskSplit.count(builder, products * Gemm.cycles(builder, tile, rows, steps, sink.size(-1)));
    List<List<KernelCall>> tasks = new ArrayList<>();
    addEach(left, matrices, sink, Math.ceilDiv(count, products), tasks);
    return products == 1 ? tasks : TaskSplit.bundle(tasks, count);
  }

  /** Walks the axes of the batch. */
  private void addEach(
      View a, @Nullable View b, BoundEpilogue sink, long count, List<List<KernelCall>> tasks) {
    if (a.rank() == 2) {
      new Product(a, b, sink).addTasks(count, tasks);
      return;
    }
    for (long i = 0; i < a.size(0); i++)
      addEach(a.pick(0, i), b == null ? null : b.pick(0, i), sink.pick(0, i), count, tasks);
  }

  /** One product of the batch, at the current sizes. */
  private final class Product {
    private final View a;
    private final @Nullable View b;
    private final BoundEpilogue sink;

    Product(View a, @Nullable View b, BoundEpilogue sink) {
      this.a = a;
      this.b = b;
      this.sink = sink;
    }

    /**
     * Threads share the smaller matrix, so the columns are cut first if the right is the larger.
     */
    void addTasks(long count, List<List<KernelCall>> tasks) {
      long rows = sink.size(0);
      long columns = sink.size(1);
      long blocks = columns / blockWidth;
      boolean rightIsLarger = columns * right.element().bytes() > 4 * rows;
      List<Piece> across = TaskSplit.cut(Math.max(1, blocks), rightIsLarger ? count : 1, 1);
      for (Piece part : across) {
        for (Piece band : TaskSplit.cut(rows, Math.ceilDiv(count, across.size()), tile.rows())) {
          List<KernelCall> task = new ArrayList<>(2);
          if (blocks > 0)
            addCalls(band, part.first() * blockWidth, blockWidth, part.length(), task);
          if (part.equals(across.getLast()) && columns % blockWidth != 0) addRest(band, task);
          tasks.add(task);
        }
      }
    }

    /**
     * An open number of columns ends with a whole block that overlaps the one before it, and so
     * needs no kernel of its own. Both are in one task, and write the same numbers.
     */
    private void addRest(Piece band, List<KernelCall> task) {
      long columns = sink.size(1);
      boolean overlaps = columns > blockWidth && sink.output().extent(1).isOpen();
      long width = overlaps ? blockWidth : columns % blockWidth;
      addCalls(band, columns - width, width, 1, task);
    }

    /** The tile unit is shaped for one height, so there the last rows are a call of their own. */
    private void addCalls(Piece band, long column, long width, long blocks, List<KernelCall> task) {
      boolean open = sink.output().extent(0).isOpen();
      long rest = open && tile.steps() > 1 ? band.length() % tile.rows() : 0;
      long rows = band.length() - rest;
      if (rows > 0)
        task.add(
            call(band.first(), open ? Size.varying(rows) : Size.of(rows), column, width, blocks));
      if (rest > 0) task.add(call(band.first() + rows, Size.of(rest), column, width, blocks));
    }

    private KernelCall call(long row, Size rows, long column, long width, long blocks) {
      // The strides are those of the whole matrices, whatever part of them this call covers.
      BoundEpilogue corner = sink.from(row, column);
      Argument start =
          b == null
              ? panels.plus(column / panelWidth * right.panelStride())
              : Argument.of(b).plus(column * Float.BYTES);
      long wholeTiles = rows.get() / tile.rows();
      long prefetched =
          b != null || wholeTiles == 0
              ? 0
              : Math.ceilDiv(right.stepStride(), Math.max(2, wholeTiles));
      List<Argument> own = new ArrayList<>(12);
      own.addAll(
          List.of(
              Argument.of(a).plus(row * a.stride(0)),
              Argument.of(0),
              start,
              start,
              Argument.of(blocks),
              Argument.of(prefetched)));
      if (rows.isOpen()) {
        own.add(Argument.of(wholeTiles));
        own.add(Argument.of(rows.get() % tile.rows()));
      }
      Run steps = layout.runs().getFirst();
      if (layout.rowStride() == Amount.OPEN) own.add(Argument.of(a.stride(0)));
      if (steps.count() == Amount.OPEN) own.add(Argument.of(a.size(1)));
      if (steps.stride() == Amount.OPEN) own.add(Argument.of(a.stride(1)));
      if (b != null && right.stepStride() == Amount.OPEN) own.add(Argument.of(b.stride(0)));
      return corner.call(
          epilogue ->
              new GemmKernel(
                  arithmetic,
                  tile,
                  BoundEpilogue.specified(rows),
                  width,
                  layout,
                  right,
                  b == null ? Amount.OPEN : 0,
                  true,
                  epilogue),
          own);
    }
  }
}
