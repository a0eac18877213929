package dev.tenon.engine.lower;

import dev.tenon.core.ir.Operation;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Integers.RoundBlocks;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.tensor.DType;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.formula.Combine;
import dev.tenon.engine.formula.Term;
import dev.tenon.engine.formula.Terms;
import dev.tenon.engine.kernel.BlockGemmKernel;
import dev.tenon.engine.kernel.BlockPanels;
import dev.tenon.engine.kernel.RoundBlocksKernel;
import dev.tenon.engine.lower.TaskSplit.Piece;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import dev.tenon.engine.plan.KernelCall.Argument;
import dev.tenon.engine.plan.PlanBuilder;
import java.util.ArrayList;
import java.util.List;

/**
 * The steps that multiply by {@link BlockWeights} as they are packed, and that round their inputs.
 */
final class BlockSteps {
  private static final Encoding CHUNKS = new Encoding(DType.I8, 0);
  private static final int CYCLES_TO_ROUND_A_NUMBER = 1;

  private BlockSteps() {}

  /** If only products of bytes use the result, it is stored in their form and never as floats. */
  @Plans(openSizes = true)
  static boolean roundBlocks(RoundBlocks op, PlanSite site) {
    View input = site.copies.dense(site.view(op.input()));
    List<Size> outer = input.extents().subList(0, input.rank() - 1);
    Size blocks = Size.product(outer).times(input.size(-1) / op.blockSize());
    View from = input.as(List.of(blocks, Size.of(op.blockSize())));
    Uses uses = site.outputs.uses();
    if (uses.escapes(site.result())
        || !uses.users(site.result()).stream().allMatch(user -> takesBytes(user, site)))
      return roundToFloats(from, site);
    RoundBlocksKernel kernel = new RoundBlocksKernel(op.blockSize());
    View to = View.allocate(CHUNKS, List.of(blocks, Size.of(kernel.blockBytes())));
    site.add(
        "round blocks",
        0,
        KernelCall.forSizes(List.of(from, to), () -> roundings(site.builder, kernel, from, to)));
    return site.is(to);
  }

  private static boolean takesBytes(Operation user, PlanSite site) {
    if (!(user.op() instanceof FullyConnected layer)) return false;
    BlockWeights weights = BlockWeights.of(layer.filter());
    return weights != null
        && layer.input() == site.result()
        && layer.bias() != site.result()
        && ValueStorage.fit(user)
        && weights.blockSize() == ((RoundBlocks) site.operation().op()).blockSize()
        && BlockGemmKernel.multipliesBytes(
            site.builder.machine(), weights.bits(), weights.blockSize());
  }

  private static List<List<KernelCall>> roundings(
      PlanBuilder builder, RoundBlocksKernel kernel, View from, View to) {
    long count = TaskSplit.count(builder, from.count() * CYCLES_TO_ROUND_A_NUMBER);
    List<List<KernelCall>> tasks = new ArrayList<>();
    for (Piece piece : TaskSplit.cut(from.size(0), count, 1)) {
      List<Argument> arguments =
          List.of(
              Argument.of(from.pick(0, piece.first())),
              Argument.of(to.pick(0, piece.first())),
              Argument.of(piece.length()));
      tasks.add(List.of(KernelCall.of(kernel, arguments)));
    }
    return tasks;
  }

  private static boolean roundToFloats(View blocks, PlanSite site) {
    Terms terms = new Terms();
    Term x = terms.leaf(0);
    Term range =
        x.like(RoundBlocks.LEAST_RANGE).apply(Lanewise.MAX, x.abs()).acrossRow(Combine.MAX);
    Term steps = x.like(RoundBlocks.STEPS);
    Term whole = x.times(steps.over(range).oncePerRow()).apply(Lanewise.ROUND);
    View result = View.allocate(Encoding.F32, site.extents());
    BoundEpilogue sink =
        new BoundEpilogue(
            terms.finish(whole.times(range.over(steps).oncePerRow())),
            List.of(blocks, result.as(blocks.extents())));
    site.add("round blocks", 0, site.copies.tasks(sink));
    return site.is(result);
  }

  /** For a float layer, or a hybrid one. */
  static boolean fullyConnected(FullyConnected op, BlockWeights weights, PlanSite site) {
    if (!ValueStorage.fits(op.input()) || op.input().dtype() != DType.F32) return false;
    List<Size> extents = site.extents(op.input());
    extents.getLast().requireEqual(Size.of(weights.depth()));
    site.extents(op.bias()).getFirst().requireEqual(Size.of(weights.channels()));
    Size rows = Size.product(extents.subList(0, extents.size() - 1));
    View input = site.view(op.input());
    Term result = site.terms.total();
    if (site.operation().op() instanceof Hybrid hybrid) {
      DynamicRange range =
          DynamicRange.round(site, input, input.rank() - 1, hybrid.asymmetric(), Encoding.F32);
      input = range.steps();
      result = result.times(site.leaf(range.scales()));
    }
    View left = site.copies.dense(input);
    if (!op.bias().isAll(0)) result = result.plus(site.real(op.bias()));
    BoundEpilogue sink = site.finish(result, List.of(rows, Size.of(weights.channels())));
    Product product = new Product(site.builder, left, weights.pack(site.builder), sink);
    List<View> views = new ArrayList<>(sink.views());
    views.add(left);
    return site.add(
        left.encoding().equals(CHUNKS) ? "block product of bytes" : "block product",
        rows.times(2 * weights.stored().count()),
        KernelCall.forSizes(views, product::tasks));
  }

  /** The calls of one layer, for the current sizes. */
  private record Product(
      PlanBuilder builder, View left, BlockWeights.Packed right, BoundEpilogue sink) {
    private boolean onBytes() {
      return left.encoding().equals(CHUNKS);
    }

    /** Each panel passes over all the rows of a band, so a band must stay in the cache. */
    List<List<KernelCall>> tasks() {
      BlockPanels panels = right.panels();
      long rows = sink.size(0);
      long vectors = sink.size(1) * panels.blocks() * panels.blockSize() / panels.width();
      long count = TaskSplit.count(builder, vectors * (rows + 2) / (onBytes() ? 2 : 1));
      long bands = Math.ceilDiv(2 * left.bytes(), builder.machine().cacheBytes());
      int height = BlockGemmKernel.tileRows(builder.machine(), onBytes());
      List<List<KernelCall>> tasks = new ArrayList<>();
      for (Piece across : TaskSplit.cut(sink.size(1), count, panels.width())) {
        List<KernelCall> task = new ArrayList<>();
        long whole = across.length() / panels.width();
        int rest = (int) (across.length() % panels.width());
        for (Piece band : TaskSplit.cut(rows, bands, height)) {
          if (whole > 0) task.add(call(band, across.first(), whole, panels.width()));
          if (rest > 0) task.add(call(band, across.first() + whole * panels.width(), 1, rest));
        }
        tasks.add(task);
      }
      return tasks;
    }

    private KernelCall call(Piece band, long column, long count, int columns) {
      BlockPanels panels = right.panels();
      return sink.from(band.first(), column)
          .call(
              epilogue -> new BlockGemmKernel(panels, onBytes(), columns, epilogue),
              Argument.of(left).plus(band.first() * (left.bytes() / sink.size(0))),
              new Argument(right.buffer(), column / panels.width() * panels.panelBytes()),
              Argument.of(band.length()),
              Argument.of(count));
    }
  }
}
