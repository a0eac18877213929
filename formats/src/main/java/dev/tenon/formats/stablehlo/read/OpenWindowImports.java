package dev.tenon.formats.stablehlo.read;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.build.ScalarRegions;
import dev.tenon.core.hlo.HloElementwise.HloBinary;
import dev.tenon.core.hlo.HloLayout.HloPad;
import dev.tenon.core.hlo.HloReductions.HloReduce;
import dev.tenon.core.hlo.HloReductions.ReduceWindow;
import dev.tenon.core.hlo.NnEquivalents;
import dev.tenon.core.hlo.Sliding;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Layout.Unpack;
import dev.tenon.core.nn.Reductions.Cumulative;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** JAX's reduction over windows whose sizes, steps or padding depend on the sizes of the inputs. */
final class OpenWindowImports {
  private static final int WINDOW_OPERANDS = 5;

  private OpenWindowImports() {}

  /** The window is four vectors, and a pair of amounts for each axis. */
  private record Reduction(
      List<Value> inputs,
      List<Value> initial,
      Value sizes,
      Value strides,
      Value baseDilations,
      Value windowDilations,
      Value padding) {
    int rank() {
      return inputs.getFirst().rank();
    }
  }

  @Imports("@stablehlo.dynamic_reduce_window")
  static List<Value> reduceWindow(HloNode node, Builder b) {
    int count = Math.max(1, (node.inputs().size() - WINDOW_OPERANDS) / 2);
    int rank = node.input(0).rank();
    List<Value> window =
        node.inputs(2 * count, 2 * count + WINDOW_OPERANDS).stream()
            .map(each -> b.cast(each, DType.I32))
            .toList();
    window.subList(0, 4).forEach(vector -> Check.shape(vector, Shape.of(rank)));
    Check.shape(window.getLast(), Shape.of(rank, 2));
    Reduction op =
        new Reduction(
            node.inputs(0, count),
            node.inputs(count, 2 * count),
            window.get(0),
            window.get(1),
            window.get(2),
            window.get(3),
            window.get(4));
    if (window.stream().allMatch(Value::isConstant)) {
      List<Integer> padding = integers(op.padding);
      return slide(
          node,
          b,
          op,
          op.inputs,
          new Sliding(
              integers(op.strides),
              RegionImports.side(padding, 0),
              RegionImports.side(padding, 1),
              integers(op.baseDilations),
              integers(op.windowDilations)));
    }
    Cumulative total = runningTotal(op, node.called(b));
    if (total == null) return padded(node, b, op);
    return Regions.ifElse(
        b,
        reachesTheEnd(b, op, total),
        (then, _) -> List.of(then.emit(total)),
        (otherwise, _) -> padded(node, otherwise, op));
  }

  private static List<Value> slide(
      HloNode node, Builder b, Reduction op, List<Value> inputs, Sliding sliding) {
    return b.emitAll(
        new ReduceWindow(
            inputs, op.initial, Shape.of(op.sizes.tensor().toLongs()), sliding, node.called(b)));
  }

  /**
   * Makes the padding and the gaps real. A window of fixed size, as in a SAME pool, then slides as
   * usual.
   */
  private static List<Value> padded(HloNode node, Builder b, Reduction op) {
    List<Value> sides = b.emitAll(new Unpack(op.padding, 1, 2));
    List<Value> inputs = new ArrayList<>(op.inputs);
    if (!op.padding.isAll(0) || !op.baseDilations.isAll(1)) {
      for (int i = 0; i < inputs.size(); i++)
        inputs.set(
            i,
            b.emit(
                new HloPad(
                    inputs.get(i),
                    op.initial.get(i),
                    sides.get(0),
                    sides.get(1),
                    b.add(op.baseDilations, -1))));
    }
    if (Stream.of(op.sizes, op.strides, op.windowDilations).allMatch(Value::isConstant)) {
      Sliding plain = Sliding.plain(op.rank());
      return slide(
          node,
          b,
          op,
          inputs,
          new Sliding(
              integers(op.strides),
              plain.low(),
              plain.high(),
              plain.baseDilations(),
              integers(op.windowDilations)));
    }
    // Each axis along which the window moves becomes two: the windows, and the cells of one.
    List<Integer> cells = new ArrayList<>();
    for (int axis = 0; axis < op.rank(); axis++) {
      Value size = entry(b, op.sizes, axis);
      Value stride = entry(b, op.strides, axis);
      if (size.isAll(1) && stride.isAll(1)) continue;
      int at = axis + cells.size();
      Value dilation = entry(b, op.windowDilations, axis);
      cells.add(at + 1);
      if (dilation.isAll(1) && size.contents().getFirst().surelyEquals(inputs.getFirst().dim(at))) {
        inputs.replaceAll(x -> b.expandDims(x, at));
        continue;
      }
      Value starts = b.sub(b.extent(inputs.getFirst(), at), b.mul(b.add(size, -1), dilation));
      Value windows = b.div(b.max(b.add(starts, b.add(stride, -1)), b.index(0)), stride);
      Value positions =
          b.add(b.expandDims(b.mul(b.iota(windows), stride), 1), b.mul(b.iota(size), dilation));
      inputs.replaceAll(x -> b.gather(x, positions, at));
    }
    return b.emitAll(new HloReduce(inputs, op.initial, cells, node.called(b)));
  }

  /** The running total that the reduction is, if its window turns out to span the axis. */
  private static @Nullable Cumulative runningTotal(Reduction op, Block body) {
    List<Integer> moving = differing(op.sizes, 1);
    List<Integer> sides = differing(op.padding, 0);
    if (moving.size() != 1
        || sides.size() != 1
        || sides.getFirst() / 2 != moving.getFirst()
        || !op.inputs.getFirst().dtype().isReal()
        || !Stream.of(op.strides, op.baseDilations, op.windowDilations)
            .allMatch(steps -> steps.isAll(1))
        || !(body.results().size() == 1
            && body.results().getFirst().producer() instanceof HloBinary step
            && step.operands().equals(body.parameters()))) return null;
    return Stream.of(Cumulative.Kind.values())
        .map(
            kind ->
                new Cumulative(
                    kind,
                    op.inputs.getFirst(),
                    moving.getFirst(),
                    false,
                    sides.getFirst() % 2 == 1))
        .filter(
            total ->
                total.reduction().step() == NnEquivalents.BINARY.get(step.kind())
                    && ScalarRegions.isIdentity(op.initial.getFirst(), total.reduction()))
        .findFirst()
        .orElse(null);
  }

  /**
   * Whether the window is as long as the axis, and the padding one shorter. It is a constant for
   * JAX's cumsum.
   */
  private static Value reachesTheEnd(Builder b, Reduction op, Cumulative total) {
    int side = 2 * total.axis() + (total.reverse() ? 1 : 0);
    Dim length = total.input().dim(total.axis());
    if (op.sizes.contents().get(total.axis()).surelyEquals(length)
        && maker(op.padding, side).producer() instanceof HloBinary(var kind, var lhs, var rhs)
        && kind == HloBinary.Kind.ADD
        && lhs.rank() == 0
        && Stream.of(List.of(lhs, rhs), List.of(rhs, lhs))
            .anyMatch(
                pair ->
                    pair.get(0).contents().getFirst().surelyEquals(length)
                        && pair.get(1).isAll(-1))) return b.scalar(DType.BOOL, 1);
    Value extent = b.extent(total.input(), total.axis());
    return b.and(
        b.equal(entry(b, op.sizes, total.axis()), extent),
        b.equal(b.add(entry(b, b.flatten(op.padding), side), 1), extent));
  }

  /** The value that an element came from, before it was reshaped and joined to others. */
  private static Value maker(Value value, long index) {
    if (value.producer() instanceof Reshapes reshape) return maker(reshape.input(), index);
    if (value.producer() instanceof Concat concat
        && concat.axis() == 0
        && value.shape().isStatic()) {
      for (Value part : concat.data()) {
        if (index < part.shape().count()) return maker(part, index);
        index -= part.shape().count();
      }
    }
    return value;
  }

  /** The positions of the elements that are not known to be this number. */
  private static List<Integer> differing(Value value, int number) {
    List<Dim> known = value.contents();
    return IntStream.range(0, known.size()).filter(i -> !known.get(i).is(number)).boxed().toList();
  }

  private static Value entry(Builder b, Value vector, int index) {
    return b.gather(vector, b.index(index), 0);
  }

  private static List<Integer> integers(Value constant) {
    return Axes.of(constant.tensor().toLongs());
  }
}
