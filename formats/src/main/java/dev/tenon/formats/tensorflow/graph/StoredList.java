package dev.tenon.formats.tensorflow.graph;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Indexing.GatherNd;
import dev.tenon.core.nn.Indexing.Slice;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Reductions.Cumulative;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Scatters.Scatter;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.nn.Searches.NonZero;
import dev.tenon.core.nn.Shapes.Range;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.Shape;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.BinaryOperator;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A list as one tensor with a row for each element. Rows that were never written are zeros.
 *
 * @param raggedAxes the elements' axes on which they may differ; there the buffer fits the largest
 * @param shapes null if there are no such axes, else a row with the shape of each element
 */
public record StoredList(
    Value buffer, @Nullable Value shapes, Set<Integer> raggedAxes, @Nullable Shape declared)
    implements TensorList {
  /** Fills the shape of an element that was never written. */
  static final int UNWRITTEN = -1;

  /** The rows of a tensor. */
  public static StoredList of(Value rows, @Nullable Shape declared) {
    TensorList.both(declared, Check.leastRank(rows, 1).from(1));
    return new StoredList(rows, null, Set.of(), declared);
  }

  @Override
  public List<Value> parts() {
    return shapes == null ? List.of(buffer) : List.of(buffer, shapes);
  }

  @Override
  public StoredList with(List<Value> parts) {
    return new StoredList(
        parts.getFirst(), shapes == null ? null : parts.getLast(), raggedAxes, declared);
  }

  boolean isRagged() {
    return shapes != null;
  }

  private int rank() {
    return buffer.rank() - 1;
  }

  private StoredList map(UnaryOperator<Value> change) {
    return with(parts().stream().map(change).toList());
  }

  @Override
  public Value length(Builder b) {
    return b.extent(buffer, List.of(0));
  }

  @Override
  public StoredList stored(@Nullable Shape expected, TfNode reader, Builder b) {
    return this;
  }

  @Override
  public StoredList grow(Value length, Builder b) {
    Value grown = padTo(buffer, Map.of(0, length), b.zeros(buffer.dtype(), Shape.SCALAR), b);
    return with(
        shapes == null
            ? List.of(grown)
            : List.of(grown, padTo(shapes, Map.of(0, length), b.index(UNWRITTEN), b)));
  }

  @Override
  public StoredList truncate(Value length, Builder b) {
    return map(part -> crop(part, Map.of(0, length), b));
  }

  @Override
  public StoredList storageFor(Value rows, Builder b) {
    if (rows.rank() != buffer.rank()) {
      throw Code.UNSUPPORTED_OP
          .refuse("a tensor list holds elements of rank %d and of rank %d", rank(), rows.rank() - 1)
          .hint("give them one rank");
    }
    Shape theirs = requireNonNull(TensorList.both(declared, rows.shape().from(1)));
    Shape ours =
        requireNonNull(
            raggedAxes.isEmpty()
                ? TensorList.both(declared, buffer.shape().from(1))
                : buffer.shape().from(1));
    StoredList list =
        raggedOn(
            IntStream.range(0, rank())
                .filter(axis -> !ours.dim(axis).surelyEquals(theirs.dim(axis)))
                .boxed()
                .toList(),
            b);
    Value roomy =
        padTo(buffer, list.raggedExtents(rows, b), b.zeros(buffer.dtype(), Shape.SCALAR), b);
    return new StoredList(roomy, list.shapes, list.raggedAxes, declared);
  }

  @Override
  public TensorList widen(TensorList other, Importer importer, Builder b) {
    StoredList list =
        other instanceof StoredList stored && stored.rank() == rank()
            ? raggedOn(stored.raggedAxes, b)
            : this;
    if (other instanceof StoredList stored) buffer.type().join(stored.buffer.type());
    return new StoredList(
        buffer, list.shapes, list.raggedAxes, TensorList.either(declared, other.declared()));
  }

  private StoredList raggedOn(Collection<Integer> axes, Builder b) {
    if (axes.isEmpty()) return this;
    Set<Integer> all = new TreeSet<>(raggedAxes);
    all.addAll(axes);
    return new StoredList(buffer, shapes == null ? shapesOf(buffer, b) : shapes, all, declared);
  }

  /**
   * Overwrites neighbouring elements, which the caller has checked to exist. This and the other
   * writes need {@link #storageFor} first.
   */
  public StoredList write(Value first, Value rows, Builder b) {
    return combine(
        rows,
        (part, update) ->
            b.emit(
                new UpdateSlice(
                    part, update, b.vector(first, b.indices(new long[part.rank() - 1])))),
        b);
  }

  public StoredList scatter(Value indices, Value rows, Builder b) {
    return combine(
        rows,
        (part, update) ->
            b.emit(new Scatter(Scatter.Kind.REPLACE, part, b.expandDims(indices, 1), update)),
        b);
  }

  public StoredList append(Value rows, Builder b) {
    return combine(
        rows, (part, update) -> part.dim(0).is(0) ? update : b.concat(List.of(part, update), 0), b);
  }

  /** A list of the same shapes whose elements are zeros. */
  public StoredList zeroed(Builder b) {
    Value zeros = b.broadcastTo(b.zeros(buffer.dtype(), Shape.SCALAR), b.shapeOf(buffer));
    return new StoredList(zeros, shapes, raggedAxes, declared);
  }

  /**
   * The sums of two lists' elements, as a loop's gradient needs. An unwritten one counts as zeros.
   */
  public StoredList plus(StoredList other, Builder b) {
    StoredList left = raggedOn(other.raggedAxes, b).storageFor(other.buffer, b);
    StoredList right = other.raggedOn(left.raggedAxes, b).storageFor(left.buffer, b);
    left = left.raggedOn(right.raggedAxes, b);
    Value sums = b.add(left.buffer, right.buffer);
    return left.shapes == null || right.shapes == null
        ? left.with(List.of(sums))
        : left.with(List.of(sums, b.max(left.shapes, right.shapes)));
  }

  private StoredList combine(Value rows, BinaryOperator<Value> put, Builder b) {
    Value padded = padTo(rows, raggedExtents(buffer, b), b.zeros(buffer.dtype(), Shape.SCALAR), b);
    Value written = put.apply(buffer, padded);
    return with(
        shapes == null ? List.of(written) : List.of(written, put.apply(shapes, shapesOf(rows, b))));
  }

  public Value get(Value index, Builder b) {
    Value element = b.emit(new Gather(buffer, index, 0, 0));
    if (shapes == null) return element;
    Value own = b.emit(new Gather(shapes, index, 0, 0));
    return trim(element, b.select(b.less(own, b.index(0)), largest(shapes, b), own), raggedAxes, b);
  }

  public StoredList select(Value indices, Builder b) {
    return map(part -> b.emit(new Gather(part, indices, 0, 0)));
  }

  /** TensorFlow stacks only elements of one shape, so the largest is that of all. */
  public Value stack(Builder b) {
    if (shapes == null) return buffer;
    requireAlike(shapes, b);
    return trim(buffer, largest(shapes, b), raggedAxes, b);
  }

  /** Fails unless the elements that were written agree in these extents. */
  private static void requireAlike(Value extents, Builder b) {
    b.require(
        b.binary(
            Binary.Kind.OR, b.equal(extents, UNWRITTEN), b.equal(extents, largest(extents, b))),
        "the elements of a tensor list differ in shape, so they cannot be joined");
  }

  /** The elements joined along their first axis, and how long each is on it. */
  public List<Value> concat(Builder b) {
    Check.that(rank() > 0, "scalars cannot be concatenated");
    Value inner = b.extents(buffer, Axes.range(2, buffer.rank()));
    if (shapes == null) {
      Value lengths = b.broadcastTo(b.extent(buffer, List.of(1)), b.vector(length(b)));
      return List.of(b.reshape(buffer, b.vector(b.extent(buffer, List.of(0, 1)), inner)), lengths);
    }
    if (raggedAxes.stream().anyMatch(axis -> axis > 0)) requireAlike(b.slice(shapes, 1, 1, -1), b);
    Value lengths = b.max(b.emit(new Gather(shapes, b.index(0), 1, 0)), b.index(0));
    Value positions = b.emit(new Range(b.index(0), b.extent(buffer, List.of(1)), b.index(1)));
    Value used = b.emit(new NonZero(b.less(positions, b.expandDims(lengths, 1))));
    Set<Integer> others = raggedAxes.stream().filter(axis -> axis > 0).collect(Collectors.toSet());
    return List.of(
        trim(b.emit(new GatherNd(buffer, used)), largest(shapes, b), others, b), lengths);
  }

  /** The inverse of {@link #concat}. */
  public static StoredList split(Value whole, Value lengths, @Nullable Shape declared, Builder b) {
    Value count = b.extent(lengths, List.of(0));
    Value inner = b.extents(whole, Axes.range(1, whole.rank()));
    if (lengths.isConstant() && LongStream.of(lengths.tensor().toLongs()).distinct().count() == 1) {
      return of(
          b.reshape(whole, b.vector(count, b.index(lengths.tensor().getLong(0)), inner)), declared);
    }
    Value total = b.reduce(Reduce.Kind.SUM, lengths, List.of(0), false);
    b.require(
        b.and(b.less(b.index(-1), lengths), b.equal(total, b.extent(whole, 0))),
        "the lengths {0} do not split {1} rows",
        lengths,
        b.extent(whole, 0));
    Value column = b.expandDims(lengths, 1);
    Value starts = b.emit(new Cumulative(Cumulative.Kind.SUM, column, 0, true, false));
    Value positions =
        b.add(starts, b.emit(new Range(b.index(0), b.squeeze(largest(column, b), 0), b.index(1))));
    Value last = b.add(b.extent(whole, List.of(0)), -1);
    Value buffer = b.emit(new Gather(whole, b.min(positions, last), 0, 0));
    Value shapes =
        whole.rank() == 1 ? column : b.concat(List.of(column, shapesOf(whole, count, b)), 1);
    return new StoredList(buffer, shapes, Set.of(0), declared);
  }

  private static Value shapesOf(Value rows, Builder b) {
    return shapesOf(rows, b.extent(rows, List.of(0)), b);
  }

  private static Value shapesOf(Value rows, Value count, Builder b) {
    return b.broadcastTo(
        b.extents(rows, Axes.range(1, rows.rank())), b.vector(count, b.index(rows.rank() - 1)));
  }

  private static Value largest(Value shapes, Builder b) {
    return b.reduce(Reduce.Kind.MAX, b.pad(shapes, new long[] {1, 0, 0, 0}, 0), List.of(0), false);
  }

  /** The extents of a tensor of rows on the ragged axes. */
  private Map<Integer, Value> raggedExtents(Value rows, Builder b) {
    Map<Integer, Value> extents = new TreeMap<>();
    raggedAxes.forEach(axis -> extents.put(axis + 1, b.extent(rows, List.of(axis + 1))));
    return extents;
  }

  /** Cuts an element, or rows of them, down to an element's shape on some of its axes. */
  private Value trim(Value x, Value shape, Set<Integer> axes, Builder b) {
    Map<Integer, Value> sizes = new TreeMap<>();
    new TreeSet<>(axes)
        .forEach(
            axis ->
                sizes.put(
                    axis + x.rank() - rank(), b.emit(new Gather(shape, b.index(axis), 0, 0))));
    return crop(x, sizes, b);
  }

  private static Value crop(Value x, Map<Integer, Value> sizes, Builder b) {
    Value[] size =
        IntStream.range(0, x.rank())
            .mapToObj(axis -> sizes.getOrDefault(axis, b.index(-1)))
            .toArray(Value[]::new);
    return sizes.isEmpty()
        ? x
        : b.emit(new Slice(x, b.indices(new long[x.rank()]), b.vector(size)));
  }

  /** Pads the ends of those axes that are shorter than the given sizes. */
  private static Value padTo(Value x, Map<Integer, Value> sizes, Value fill, Builder b) {
    Value[] amounts = new Value[2 * x.rank()];
    Arrays.fill(amounts, b.index(0));
    sizes.forEach(
        (axis, size) ->
            amounts[2 * axis + 1] = b.max(b.sub(size, b.extent(x, List.of(axis))), b.index(0)));
    if (Stream.of(amounts).allMatch(amount -> amount.isAll(0))) return x;
    return b.emit(new Pad(x, b.reshape(b.vector(amounts), x.rank(), 2), fill));
  }
}
