package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.RunTimeAxes;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Rearrangements.BatchToSpace;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Rearrangements.ReverseSequence;
import dev.tenon.core.nn.Rearrangements.SpaceToBatch;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.Collections;
import java.util.List;

/** Ops that reverse, rotate or interleave elements. */
final class RearrangementOps {
  private RearrangementOps() {}

  @Lowers("Reverse")
  static Value reverseByMask(TfNode node, Builder b) {
    long[] mask = node.constants(1);
    return reverse(
        b,
        node.input(0),
        Axes.range(0, mask.length).stream().filter(axis -> mask[axis] != 0).toList());
  }

  @Lowers("ReverseV2")
  static Value reverse(TfNode node, Builder b) {
    Value x = node.input(0);
    if (node.input(1).isConstant())
      return reverse(b, x, Check.sortedAxes(node.constants(1), x.rank()));
    RunTimeAxes.require(b, node.input(1), x.rank());
    RunTimeAxes axes = new RunTimeAxes(b, x, node.input(1));
    return b.reshape(axes.moveBack(reverse(b, axes.moveLast(), axes.last())), b.shapeOf(x));
  }

  private static Value reverse(Builder b, Value x, List<Integer> axes) {
    return axes.isEmpty() ? x : b.emit(new Reverse(x, axes));
  }

  @Lowers("ReverseSequence")
  static Value reverseSequence(TfNode node, Builder b) {
    return b.emit(
        new ReverseSequence(
            node.input(0), node.input(1), node.integer("seq_dim"), node.integer("batch_dim", 0)));
  }

  /** Shifts along the same axis add up. */
  @Lowers("Roll")
  static Value roll(TfNode node, Builder b) {
    Value x = node.input(0);
    RunTimeAxes.require(b, node.input(2), x.rank());
    Value shifts = b.flatten(node.input(1));
    Value totals =
        b.reduce(
            Reduce.Kind.SUM,
            b.select(RunTimeAxes.matches(b, node.input(2), x.rank()), shifts, b.like(shifts, 0)),
            List.of(1),
            false);
    List<Integer> axes =
        node.input(2).isConstant()
            ? Check.sortedAxes(node.constants(2), x.rank())
            : Axes.range(0, x.rank());
    for (int axis : axes) {
      Value extent = b.extent(x, axis);
      Value period = b.max(extent, b.index(1));
      Value shift =
          b.cast(
              b.floorMod(b.gather(totals, b.index(axis), 0), b.cast(period, totals.dtype())),
              DType.I32);
      if (!shift.isConstant()) {
        x = b.gather(x, b.floorMod(b.sub(b.iota(extent), shift), period), axis);
      } else if (!shift.isAll(0)) {
        Value cut = b.sub(extent, shift);
        x =
            b.concat(
                List.of(b.slice(x, axis, cut, shift), b.slice(x, axis, b.index(0), cut)), axis);
      }
    }
    return x;
  }

  @Lowers(
      value = {"SpaceToBatch", "SpaceToBatchND"},
      limits = "The block must be constant")
  static Value spaceToBatch(TfNode node, Builder b) {
    return b.emit(new SpaceToBatch(node.input(0), node.inputs().getLast(), block(node)));
  }

  @Lowers(
      value = {"BatchToSpace", "BatchToSpaceND"},
      limits = "The block must be constant")
  static Value batchToSpace(TfNode node, Builder b) {
    return b.emit(new BatchToSpace(node.input(0), node.inputs().getLast(), block(node)));
  }

  private static List<Integer> block(TfNode node) {
    return node.is("SpaceToBatchND", "BatchToSpaceND")
        ? Axes.of(node.constants(1))
        : Collections.nCopies(2, node.integer("block_size"));
  }
}
