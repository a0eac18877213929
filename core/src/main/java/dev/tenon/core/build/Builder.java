package dev.tenon.core.build;

import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.Assert;
import dev.tenon.core.nn.Checks.CheckedIndex;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Indexing.Slice;
import dev.tenon.core.nn.Layout.BroadcastTo;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Layout.Split;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Shapes.ExpandDims;
import dev.tenon.core.nn.Shapes.Range;
import dev.tenon.core.nn.Shapes.Reshape;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.nn.Shapes.Squeeze;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * Short ways to write the common ops. Indices and shapes are i32, and axes count from the front.
 */
public final class Builder extends ElementwiseBuilder {
  public Builder() {
    this(Folding.COMPACT);
  }

  public Builder(Folding folding) {
    super(folding);
  }

  private Builder(Builder outer) {
    super(outer);
  }

  /** A builder for a region, which may use all that this one has built so far. */
  public Builder region() {
    return new Builder(this);
  }

  public Value index(long value) {
    return scalar(DType.I32, Limit.narrow(value));
  }

  public Value indices(long... values) {
    for (long value : values) Limit.narrow(value);
    return Value.of(Tensor.vector(DType.I32, values));
  }

  public Value indices(List<Integer> values) {
    return indices(values.stream().mapToLong(Integer::longValue).toArray());
  }

  public Value zeros(DType type, Shape shape) {
    return Value.of(Tensor.zeros(new TensorType(type, shape)));
  }

  /** Ends the call unless all of the condition holds. The data is {0}, {1}, ... in the message. */
  public void require(Value condition, String message, Value... data) {
    emitAll(new Assert(condition, List.of(data), message));
  }

  /** The indices, which end the call unless each is at least 0 and less than the extent. */
  public Value checked(Value indices, Value extent) {
    return checked(CheckedIndex.Kind.INDEX, indices, extent);
  }

  public Value checked(CheckedIndex.Kind kind, Value indices, Value extent) {
    Value wide = indices.dtype() == DType.I32 ? indices : cast(indices, DType.I64);
    return emit(new CheckedIndex(kind, wide, cast(extent, wide.dtype())));
  }

  /** The indices, which end the call if one is negative. */
  public Value checked(Value indices) {
    return checked(indices, index(CheckedIndex.UNBOUNDED));
  }

  public Value reduce(Reduce.Kind kind, Value x, List<Integer> axes, boolean keepDims) {
    return emit(new Reduce(kind, x, axes, keepDims));
  }

  public Value shapeOf(Value x) {
    return emit(new ShapeOf(x, DType.I32));
  }

  /** The extents of some axes, as a vector. */
  public Value extents(Value x, List<Integer> axes) {
    return emit(new Gather(shapeOf(x), indices(axes), 0, 0));
  }

  /** The number of elements that some axes span, as a scalar. */
  public Value extent(Value x, List<Integer> axes) {
    return axes.size() == 1
        ? emit(new Gather(shapeOf(x), index(axes.getFirst()), 0, 0))
        : reduce(Reduce.Kind.PROD, extents(x, axes), List.of(0), false);
  }

  /** Joins scalars and vectors into one vector, such as a shape. */
  public Value vector(Value... parts) {
    List<Value> vectors =
        Stream.of(parts)
            .map(part -> part.rank() == 0 ? reshape(part, 1) : part)
            .filter(part -> !part.dim(0).is(0))
            .toList();
    return vectors.isEmpty() ? parts[0] : concat(vectors, 0);
  }

  public Value reshape(Value x, Value shape) {
    return emit(new Reshape(x, shape));
  }

  public Value reshape(Value x, long... sizes) {
    return reshape(x, indices(sizes));
  }

  public Value expandDims(Value x, int axis) {
    return emit(new ExpandDims(x, axis));
  }

  /** Axes may count from the end. With none, every axis of extent 1 goes, so all must be static. */
  public Value squeeze(Value x, long... axes) {
    long[] chosen =
        axes.length > 0
            ? axes
            : LongStream.range(0, x.rank()).filter(i -> x.dim((int) i).size() == 1).toArray();
    return emit(new Squeeze(x, Check.sortedAxes(chosen, x.rank())));
  }

  /** Cuts an axis into equal pieces. */
  public List<Value> split(Value x, int axis, int pieces) {
    Check.that(pieces > 0, "a tensor cannot be split into %d pieces", pieces);
    Value size = div(extent(x, axis), index(pieces));
    Limit.REPEATED_PARTS.check(pieces, "a split");
    return emitAll(new Split(x, emit(new Pack(Collections.nCopies(pieces, size), 0)), axis));
  }

  /** Shapes a vector so that it broadcasts along one axis of a tensor of the given rank. */
  public Value along(int axis, int rank, Value vector) {
    long[] sizes = new long[rank - axis];
    Arrays.fill(sizes, 1);
    sizes[0] = -1;
    return sizes.length == vector.rank() ? vector : reshape(vector, sizes);
  }

  public Value transpose(Value x, List<Integer> permutation) {
    return permutation.equals(Axes.range(0, x.rank())) ? x : emit(new Transpose(x, permutation));
  }

  public Value moveAxis(Value x, int from, int to) {
    List<Integer> order = new ArrayList<>(Axes.range(0, x.rank()));
    order.add(to, order.remove(from));
    return transpose(x, List.copyOf(order));
  }

  public Value concat(List<Value> parts, int axis) {
    return parts.size() == 1 ? parts.getFirst() : emit(new Concat(parts, axis));
  }

  /** Takes {@code length} positions along one axis, or with -1 all the rest. */
  public Value slice(Value x, int axis, long first, long length) {
    long[] begin = new long[x.rank()];
    long[] size = new long[x.rank()];
    Arrays.fill(size, -1);
    begin[axis] = first;
    size[axis] = length;
    return emit(new Slice(x, indices(begin), indices(size)));
  }

  /** The amounts are two for each axis: before it and after it. */
  public Value pad(Value x, long[] amounts, double fill) {
    return emit(new Pad(x, reshape(indices(amounts), x.rank(), 2), like(x, fill)));
  }

  public Value broadcastTo(Value x, Value shape) {
    return emit(new BroadcastTo(x, shape));
  }

  /** The shape that two shapes broadcast to. */
  public Value broadcastShapes(Value first, Value second) {
    long rank = Math.max(first.shape().count(), second.shape().count());
    UnaryOperator<Value> full =
        shape ->
            vector(
                Value.of(
                    Tensor.ofLongs(
                        TensorType.of(shape.dtype(), rank - shape.shape().count()), _ -> 1)),
                shape);
    return select(equal(full.apply(first), 1), full.apply(second), full.apply(first));
  }

  /** Repeats the values so that all have the shape that they broadcast to. */
  public List<Value> broadcastTogether(List<Value> values) {
    Shape shape = values.stream().map(Value::shape).reduce(Shape::broadcast).orElseThrow();
    Value[] extents = new Value[shape.rank()];
    Arrays.setAll(extents, axis -> broadcastExtent(values, shape.rank() - axis));
    Value target = extents.length == 0 ? indices() : vector(extents);
    return values.stream()
        .map(x -> x.shape().surelyEquals(shape) ? x : broadcastTo(x, target))
        .toList();
  }

  private Value broadcastExtent(List<Value> values, int fromEnd) {
    List<Value> candidates =
        values.stream().filter(x -> x.rank() >= fromEnd && !x.dim(-fromEnd).is(1)).toList();
    return candidates.stream()
        .filter(x -> x.dim(-fromEnd).isStatic())
        .findFirst()
        .map(List::of)
        .orElse(candidates)
        .stream()
        .map(x -> extent(x, x.rank() - fromEnd))
        .reduce(
            (a, b) ->
                a.contents().getFirst().surelyEquals(b.contents().getFirst())
                    ? a
                    : select(equal(a, 1), b, a))
        .orElseGet(() -> index(1));
  }

  /** The extent of one axis, as a scalar. */
  public Value extent(Value x, int axis) {
    return extent(x, List.of(axis));
  }

  /** The extents of the axes from one up to another, as a vector. */
  public Value extents(Value x, int from, int to) {
    return extents(x, Axes.range(from, to));
  }

  /**
   * Merges the axes between the cuts: with one cut the result is a matrix, and with none a vector.
   */
  public Value flatten(Value x, int... cuts) {
    Value[] sizes = new Value[cuts.length + 1];
    Arrays.setAll(
        sizes,
        i ->
            extent(x, Axes.range(i == 0 ? 0 : cuts[i - 1], i == cuts.length ? x.rank() : cuts[i])));
    return reshapeTo(x, sizes);
  }

  /** Reshapes to the extents in some scalars and vectors. */
  public Value reshapeTo(Value x, Value... extents) {
    Value shape = vector(extents);
    Shape result = infer(new Reshape(x, shape)).getFirst().shape();
    if (result.surelyEquals(x.shape())) return x;
    return result.isSpellable() ? reshape(x, result.partialSizes()) : reshape(x, shape);
  }

  /** The numbers from 0 up to, but without, a scalar. */
  public Value iota(Value count) {
    return emit(new Range(like(count, 0), count, like(count, 1)));
  }

  /** The positions along an axis, shaped to broadcast against the tensor. */
  public Value positions(Value x, int axis) {
    return along(axis, x.rank(), iota(extent(x, axis)));
  }

  public Value gather(Value x, Value indices, int axis) {
    return emit(new Gather(x, indices, axis, 0));
  }

  /** A vector with an entry for each axis: the scalar for one, and a constant for the others. */
  public Value perAxis(int rank, int axis, Value scalar, long others) {
    long[] rest = new long[rank];
    Arrays.fill(rest, others);
    return vector(
        indices(Arrays.copyOf(rest, axis)), scalar, indices(Arrays.copyOf(rest, rank - axis - 1)));
  }

  public Value slice(Value x, int axis, Value first, Value length) {
    return emit(
        new Slice(x, perAxis(x.rank(), axis, first, 0), perAxis(x.rank(), axis, length, -1)));
  }

  /** Pads one axis by two scalar amounts. */
  public Value pad(Value x, int axis, Value before, Value after, double fill) {
    if (before.isAll(0) && after.isAll(0)) return x;
    Value amounts =
        vector(
            indices(new long[2 * axis]),
            before,
            after,
            indices(new long[2 * (x.rank() - axis - 1)]));
    return emit(
        new Pad(
            x,
            reshape(amounts, x.rank(), 2),
            x.dtype() == DType.STRING ? zeros(x.dtype(), Shape.SCALAR) : like(x, fill)));
  }
}
