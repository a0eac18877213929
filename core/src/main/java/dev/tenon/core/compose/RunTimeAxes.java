package dev.tenon.core.compose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.Layout.DynamicTranspose;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Searches.NonZero;
import dev.tenon.core.nn.Searches.TopK;
import dev.tenon.core.nn.Shapes.Reshape;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;

/** Axes that a graph computes, where the IR's ops want them fixed. */
public final class RunTimeAxes {
  private final Builder b;
  private final Value x;
  private final int count;
  private final Value order;

  /** For a tensor's distinct axes, of which there is a fixed number. */
  public RunTimeAxes(Builder b, Value x, Value axes) {
    this.b = b;
    this.x = x;
    Check.that(axes.shape().count() <= x.rank(), "%s are too many axes for %s", axes, x);
    this.count = (int) axes.shape().count();
    Value kept =
        b.cast(b.reduce(Reduce.Kind.ANY, matches(b, axes, x.rank()), List.of(1), false), DType.I32);
    this.order = b.emitAll(new TopK(b.neg(kept), b.index(x.rank()))).get(1);
  }

  /** For each axis of a rank, a row that says which of the given axes are it. */
  public static Value matches(Builder b, Value axes, int rank) {
    Value fromFront = b.floorMod(b.cast(b.flatten(axes), DType.I32), b.index(rank));
    return b.equal(b.expandDims(b.iota(b.index(rank)), 1), fromFront);
  }

  /** Asserts that axes exist, before {@link #matches} or the like wraps them around. */
  public static void require(Builder b, Value axes, int rank) {
    b.require(
        b.within(axes, b.like(axes, -rank), b.like(axes, rank - 1)),
        "an axis of {0} is out of range for rank " + rank,
        axes);
  }

  /**
   * For each axis of a rank, whether it is among the given ones, of which there may be any number.
   */
  public static Value mask(Builder b, Value axes, int rank) {
    Value source = axes;
    while (source.producer() instanceof Cast || source.producer() instanceof Reshape)
      source = source.producer().operands().getFirst();
    // Axes that were listed from a mask lead back to it, and some of its elements may be known.
    if (source.producer() instanceof NonZero(var listed)
        && listed.type().equals(TensorType.of(DType.BOOL, rank))) return listed;
    Value all = b.iota(b.index(rank));
    Value fromFront =
        b.gather(b.vector(all, all), b.add(Positions.narrowed(b, b.flatten(axes)), rank), 0);
    return b.reduce(Reduce.Kind.ANY, matches(b, fromFront, rank), List.of(1), false);
  }

  /** The tensor with the axes at its end, and the others in their order. */
  public Value moveLast() {
    return b.emit(new DynamicTranspose(x, order));
  }

  /** Where {@link #moveLast} puts them. */
  public List<Integer> last() {
    return Axes.range(x.rank() - count, x.rank());
  }

  public Value moveBack(Value moved) {
    return b.emit(new DynamicTranspose(moved, inverse(b, order)));
  }

  public static Value inverse(Builder b, Value permutation) {
    Value places = b.emitAll(new TopK(b.neg(permutation), b.extent(permutation, 0))).get(1);
    return b.cast(places, permutation.dtype());
  }

  public static Value along(
      Builder b, Value axis, int rank, BiFunction<Builder, Integer, Value> op) {
    return allAlong(b, axis, rank, (on, fixed) -> List.of(op.apply(on, fixed))).getFirst();
  }

  /**
   * Builds an op for one axis. If that is not constant, each axis that the op is valid for gets a
   * branch.
   */
  public static List<Value> allAlong(
      Builder b, Value axis, int rank, BiFunction<Builder, Integer, List<Value>> op) {
    Check.that(axis.shape().product().mayEqual(Dim.ONE), "the axis %s is not one number", axis);
    if (axis.isConstant()) return op.apply(b, Check.axis(axis.tensor().toLongs()[0], rank));
    List<Regions.Body> branches = new ArrayList<>();
    long[] branchOf = new long[rank];
    for (int each : Axes.range(0, rank)) {
      branchOf[each] = suits(b, each, op) ? branches.size() : -1;
      if (branchOf[each] >= 0) branches.add((on, _) -> op.apply(on, each));
    }
    if (branches.isEmpty()) return op.apply(b, Check.axis(0, rank)); // It refuses, with the reason.
    // Both gathers refuse a position out of range, and so an axis that is or that does not suit.
    Value position = b.add(b.cast(b.reshape(axis), DType.I32), rank);
    Value branch = b.gather(b.vector(b.indices(branchOf), b.indices(branchOf)), position, 0);
    return Regions.caseOf(b, b.gather(b.iota(b.index(branches.size())), branch, 0), branches);
  }

  private static boolean suits(Builder b, int axis, BiFunction<Builder, Integer, List<Value>> op) {
    try {
      return !op.apply(b.region(), axis).isEmpty();
    } catch (Refusal unsuitable) {
      return false;
    }
  }

  /** The axes counted from the front. The gathers refuse one that is out of range, or repeated. */
  public static Value checked(Builder b, Value axes, int rank) {
    Check.type(DType::isInteger, axes);
    Value all = b.iota(b.index(rank));
    Value fromFront =
        b.gather(b.vector(all, all), b.add(b.cast(b.flatten(axes), DType.I32), rank), 0);
    Value named =
        b.cast(
            b.reduce(Reduce.Kind.ANY, matches(b, fromFront, rank), List.of(1), false), DType.I32);
    Value repeats =
        b.sub(b.index(axes.shape().count()), b.reduce(Reduce.Kind.SUM, named, List.of(0), false));
    return b.gather(b.expandDims(fromFront, 0), repeats, 0);
  }
}
