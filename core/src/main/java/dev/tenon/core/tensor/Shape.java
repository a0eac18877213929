package dev.tenon.core.tensor;

import static java.util.stream.Collectors.joining;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** The extents of a tensor. The rank is always known. */
public record Shape(List<Dim> dims) {
  public static final Shape SCALAR = new Shape(List.of());

  public Shape {
    Limit.RANK.check(dims.size(), "a shape");
    dims = List.copyOf(dims);
    for (Dim dim : dims) {
      if (dim.isNegative()) {
        throw Code.INVALID_OP.refuse("the shape %s has a negative dimension", dims);
      }
    }
  }

  public static Shape of(long... sizes) {
    Dim[] dims = new Dim[sizes.length];
    Arrays.setAll(dims, axis -> Dim.of(sizes[axis]));
    return of(dims);
  }

  public static Shape of(Dim... dims) {
    return new Shape(List.of(dims));
  }

  public static Shape generate(int rank, IntFunction<Dim> dim) {
    Dim[] dims = new Dim[rank];
    Arrays.setAll(dims, dim);
    return of(dims);
  }

  public static Shape unknown(int rank) {
    return generate(rank, _ -> Dim.UNKNOWN);
  }

  /** Reads the file formats' convention, where a negative size stands for an unknown one. */
  public static Shape partial(long... sizes) {
    return generate(sizes.length, axis -> sizes[axis] < 0 ? Dim.UNKNOWN : Dim.of(sizes[axis]));
  }

  public int rank() {
    return dims.size();
  }

  /** A negative axis counts from the end. */
  public Dim dim(int axis) {
    return dims.get(axis < 0 ? axis + rank() : axis);
  }

  public long size(int axis) {
    return dim(axis).size();
  }

  public long[] sizes() {
    long[] sizes = new long[rank()];
    Arrays.setAll(sizes, this::size);
    return sizes;
  }

  /** The sizes, with -1 for those that are not static. */
  public long[] partialSizes() {
    return dims.stream().mapToLong(dim -> dim.isStatic() ? dim.size() : -1).toArray();
  }

  public int dynamicAxes() {
    int count = 0;
    for (Dim dim : dims) count += dim.isStatic() ? 0 : 1;
    return count;
  }

  public boolean isStatic() {
    return dynamicAxes() == 0;
  }

  /**
   * Whether a reshape can give this shape with a constant, in which -1 stands for one open size.
   */
  public boolean isSpellable() {
    return isStatic() || (dynamicAxes() == 1 && !product().is(0));
  }

  public Dim product() {
    Dim product = Dim.ONE;
    for (Dim dim : dims) product = product.times(dim);
    return product;
  }

  /** The number of elements of a static shape. */
  public long count() {
    // Warm calls come through here, so the usual case allocates nothing.
    long count = 1;
    for (int axis = 0; axis < dims.size(); axis++) {
      Dim dim = dims.get(axis);
      if (!dim.isStatic() || (count | dim.size()) > Integer.MAX_VALUE) return product().size();
      count *= dim.size();
    }
    return count;
  }

  public Shape slice(int from, int to) {
    return new Shape(dims.subList(from, to));
  }

  public Shape from(int axis) {
    return slice(axis, rank());
  }

  public Shape concat(Shape other) {
    return generate(rank() + other.rank(), i -> i < rank() ? dim(i) : other.dim(i - rank()));
  }

  public Shape with(int axis, Dim dim) {
    return generate(rank(), i -> i == axis ? dim : dim(i));
  }

  public Shape insert(int axis, Dim dim) {
    return slice(0, axis).concat(of(dim)).concat(from(axis));
  }

  public Shape without(Collection<Integer> axes) {
    return select(Axes.others(axes, rank()));
  }

  public Shape select(List<Integer> axes) {
    return generate(axes.size(), i -> dim(axes.get(i)));
  }

  /** Adds leading axes of extent 1, as broadcasting does. */
  public Shape padTo(int rank) {
    return generate(rank - rank(), _ -> Dim.ONE).concat(this);
  }

  public boolean surelyEquals(Shape other) {
    return equals(other) && !dims.contains(Dim.UNKNOWN);
  }

  public boolean mayEqual(Shape other) {
    return rank() == other.rank()
        && IntStream.range(0, rank()).allMatch(i -> dim(i).mayEqual(other.dim(i)));
  }

  public Shape refine(Shape other) {
    return generate(rank(), i -> dim(i).refine(other.dim(i)));
  }

  public Shape join(Shape other) {
    return generate(rank(), i -> dim(i).join(other.dim(i)));
  }

  /** NumPy's broadcasting. */
  public Shape broadcast(Shape other) {
    if (equals(other)) return this;
    int rank = Math.max(rank(), other.rank());
    Shape left = padTo(rank);
    Shape right = other.padTo(rank);
    return generate(
        rank,
        axis -> {
          Dim a = left.dim(axis);
          Dim b = right.dim(axis);
          if (!a.is(1) && !b.is(1) && !a.mayEqual(b)) {
            throw Code.INVALID_OP.refuse("the shapes %s and %s do not broadcast", this, other);
          }
          return a.broadcast(b);
        });
  }

  /** Whether broadcasting this against the other is sure to leave the other as it is. */
  public boolean fitsInto(Shape other) {
    return rank() <= other.rank()
        && IntStream.rangeClosed(1, rank())
            .allMatch(i -> dim(-i).is(1) || dim(-i).surelyEquals(other.dim(-i)));
  }

  @Override
  public String toString() {
    return dims.stream().map(Dim::toString).collect(joining(",", "[", "]"));
  }
}
