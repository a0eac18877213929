package dev.tenon.core.decompose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Images.DepthToSpace;
import dev.tenon.core.nn.Images.SpaceToDepth;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Rearrangements.BatchToSpace;
import dev.tenon.core.nn.Rearrangements.ReverseSequence;
import dev.tenon.core.nn.Rearrangements.SpaceToBatch;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import java.util.List;

/** Rearrangements in terms of reshapes, transposes, pads and gathers. */
final class LayoutDecompositions {
  static final List<Rule> RULES =
      List.of(
          Rule.of("spaceToBatch", SpaceToBatch.class, LayoutDecompositions::spaceToBatch),
          Rule.of("batchToSpace", BatchToSpace.class, LayoutDecompositions::batchToSpace),
          Rule.of("depthToSpace", DepthToSpace.class, LayoutDecompositions::depthToSpace),
          Rule.of("spaceToDepth", SpaceToDepth.class, LayoutDecompositions::spaceToDepth),
          Rule.of("reverseSequence", ReverseSequence.class, LayoutDecompositions::reverseSequence));

  private LayoutDecompositions() {}

  /** One axis at a time, from the last, whose cells vary fastest in the batch. */
  private static Value spaceToBatch(SpaceToBatch op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    for (int axis = op.block().size(); axis > 0; axis--) {
      Value block = b.index(op.block().get(axis - 1));
      x = b.pad(x, axis, amount(b, op.amounts(), axis, 0), amount(b, op.amounts(), axis, 1), 0);
      Value blocks = b.div(b.extent(x, axis), block);
      Value cells =
          b.reshapeTo(
              x,
              b.mul(b.extent(x, Axes.range(0, axis)), blocks),
              block,
              b.extent(x, Axes.range(axis + 1, x.rank())));
      x =
          b.reshapeTo(
              b.moveAxis(cells, 1, 0),
              b.mul(b.extent(x, 0), block),
              b.extents(x, 1, axis),
              blocks,
              b.extents(x, axis + 1, x.rank()));
    }
    return x;
  }

  private static Value batchToSpace(BatchToSpace op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    for (int axis = 1; axis <= op.block().size(); axis++) {
      Value block = b.index(op.block().get(axis - 1));
      Value batch = b.div(b.extent(x, 0), block);
      Value cells =
          b.reshapeTo(
              x,
              block,
              b.mul(batch, b.extent(x, Axes.range(1, axis + 1))),
              b.extent(x, Axes.range(axis + 1, x.rank())));
      Value whole = b.mul(b.extent(x, axis), block);
      x =
          b.reshapeTo(
              b.moveAxis(cells, 0, 1),
              batch,
              b.extents(x, 1, axis),
              whole,
              b.extents(x, axis + 1, x.rank()));
      Value first = amount(b, op.amounts(), axis, 0);
      Value cropped = b.add(first, amount(b, op.amounts(), axis, 1));
      if (!cropped.isAll(0)) x = b.slice(x, axis, first, b.sub(whole, cropped));
    }
    return x;
  }

  private static Value amount(Builder b, Value amounts, int axis, int side) {
    return b.gather(b.flatten(b.cast(amounts, DType.I32)), b.index(2L * (axis - 1) + side), 0);
  }

  private static Value depthToSpace(DepthToSpace op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    Value block = b.index(op.block());
    Value depth = b.div(b.extent(x, 3), block);
    Value swapped =
        b.moveAxis(b.reshapeTo(x, b.extent(x, List.of(0, 1)), b.extent(x, 2), block, depth), 2, 1);
    return b.reshapeTo(
        swapped,
        b.extent(x, 0),
        b.mul(b.extent(x, 1), block),
        b.mul(b.extent(x, 2), block),
        b.div(depth, block));
  }

  private static Value spaceToDepth(SpaceToDepth op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    Value block = b.index(op.block());
    Value rows = b.div(b.extent(x, 1), block);
    Value columns = b.div(b.extent(x, 2), block);
    Value depth = b.mul(b.extent(x, 3), block);
    Value swapped =
        b.moveAxis(b.reshapeTo(x, b.mul(b.extent(x, 0), rows), block, columns, depth), 2, 1);
    return b.reshapeTo(swapped, b.extent(x, 0), rows, columns, b.mul(depth, block));
  }

  private static Value reverseSequence(ReverseSequence op, RewriteSite site) {
    Builder b = site.builder();
    List<Integer> leading = List.of(op.batchAxis(), op.sequenceAxis());
    List<Integer> order = Lists.concat(leading, Axes.others(leading, op.input().rank()));
    Value lengths = b.expandDims(b.cast(op.lengths(), DType.I32), 1);
    Value at = b.iota(b.extent(op.input(), op.sequenceAxis()));
    Value from = b.select(b.less(at, lengths), b.sub(b.add(lengths, -1), at), at);
    return b.transpose(
        b.emit(new Gather(b.transpose(op.input(), order), from, 1, 1)), Axes.inverse(order));
  }
}
