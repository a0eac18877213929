package dev.tenon.compiler.raise;

import dev.tenon.core.build.Builder;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.compose.Positions;
import dev.tenon.core.hlo.Addressing;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import java.util.List;
import java.util.stream.Stream;

/**
 * A gather or a scatter seen as whole rows of a table. The operand's axes that a window does not
 * cover fully are picked: they merge into the one that counts rows. The rest are whole.
 */
final class RowAccess {
  final List<Integer> picked;
  final List<Integer> whole;
  private final Builder b;
  private final Addressing addressing;
  private final Value operand;
  private final Value indices;
  private final List<Value> sizes;
  private final List<Integer> spanned;
  private final List<Integer> positions;

  /** The picked axes along which a window has an axis of its own. */
  private final List<Integer> partial;

  /** The sizes are a window's, as a scalar for each axis of the operand. */
  RowAccess(Builder b, Addressing addressing, Value operand, Value indices, List<Value> sizes) {
    this.b = b;
    this.addressing = addressing;
    this.operand = operand;
    this.indices = indices;
    this.sizes = sizes;
    spanned = addressing.spanned(operand.rank());
    positions = addressing.positions(indices.rank());
    whole =
        spanned.stream()
            .filter(axis -> sizes.get(axis).contents().getFirst().surelyEquals(operand.dim(axis)))
            .toList();
    picked = Axes.others(whole, operand.rank());
    partial = picked.stream().filter(spanned::contains).toList();
  }

  /** The operand as [rows, whole axes...]. */
  Value table() {
    return b.reshapeTo(
        b.transpose(operand, Lists.concat(picked, whole)),
        b.extent(operand, picked),
        b.extents(operand, whole));
  }

  /**
   * Where each axis of [positions..., partial..., whole...] is in the tensor that holds the
   * windows.
   */
  List<Integer> windowAxes() {
    List<Integer> counting =
        Axes.others(addressing.windowDims(), positions.size() + spanned.size());
    return Lists.concat(
        counting,
        Lists.concat(partial, whole).stream()
            .map(axis -> addressing.windowDims().get(spanned.indexOf(axis)))
            .toList());
  }

  /**
   * The row of each part of each window, as [positions..., partial...], with all windows moved
   * inside.
   */
  Value numbers() {
    int rank = positions.size() + partial.size();
    Value number = null;
    for (int axis : picked) {
      Value at = b.index(0);
      int batching = addressing.operandBatchingDims().indexOf(axis);
      if (batching >= 0) {
        int along = addressing.indicesBatchingDims().get(batching);
        at = b.along(positions.indexOf(along), rank, b.iota(b.extent(indices, along)));
      } else if (addressing.indexMap().contains(axis)) {
        at = clamped(axis);
      }
      if (partial.contains(axis))
        at =
            b.add(
                at,
                b.along(positions.size() + partial.indexOf(axis), rank, b.iota(sizes.get(axis))));
      number = number == null ? at : b.add(b.mul(number, b.extent(operand, axis)), at);
    }
    if (number != null && picked.stream().anyMatch(addressing.indexMap()::contains)) return number;
    return b.broadcastTo(
        number == null ? b.index(0) : number,
        b.vector(
            Stream.concat(
                    Stream.of(b.extents(indices, positions)), partial.stream().map(sizes::get))
                .toArray(Value[]::new)));
  }

  /** Whether each window lies inside as it is. It broadcasts against the numbers. */
  Value inside() {
    return addressing.indexMap().stream()
        .map(axis -> b.equal(start(axis), clamped(axis)))
        .reduce((x, y) -> b.and(x, y))
        .orElseGet(() -> b.scalar(DType.BOOL, 1));
  }

  private Value clamped(int axis) {
    return Positions.clamped(b, start(axis), b.sub(b.extent(operand, axis), sizes.get(axis)));
  }

  private Value start(int axis) {
    int vectorAxis = addressing.indexVectorDim();
    Value start = indices;
    if (vectorAxis < indices.rank()) {
      start =
          addressing.indexMap().size() == 1
              ? b.squeeze(indices, vectorAxis)
              : b.gather(indices, b.index(addressing.indexMap().indexOf(axis)), vectorAxis);
    }
    for (int i = 0; i < partial.size(); i++) start = b.expandDims(start, start.rank());
    return Positions.narrowed(b, start);
  }
}
