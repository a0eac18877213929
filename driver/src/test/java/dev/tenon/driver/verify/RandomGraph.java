package dev.tenon.driver.verify;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.DepthwiseConv;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Layout.Split;
import dev.tenon.core.nn.Layout.Tile;
import dev.tenon.core.nn.Layout.Unpack;
import dev.tenon.core.nn.Reductions.ArgReduce;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.IntFunction;
import java.util.function.IntUnaryOperator;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * A well-typed graph with shared values, awkward broadcasts and open sizes. No op in it gives NaN,
 * on which runtimes disagree.
 */
final class RandomGraph {
  private static final int MOST_ELEMENTS = 600;
  private static final int OPEN_SIZE = 8;

  private final SplittableRandom random;
  private final Builder b;
  private final List<Value> pool;
  private final RandomFormulas formulas;
  private final RandomLayers layers;
  private final RandomChains chains;

  private RandomGraph(SplittableRandom random, Builder b, List<Value> pool) {
    this.random = random;
    this.b = b;
    this.pool = new ArrayList<>(pool);
    this.formulas = new RandomFormulas(this, b);
    this.layers = new RandomLayers(this, b);
    this.chains = new RandomChains(this, b);
  }

  static Block of(long seed) {
    SplittableRandom random = new SplittableRandom(seed);
    Builder b = new Builder();
    int rank = new int[] {1, 2, 2, 3, 3, 4, 4, 4, 4, 5}[random.nextInt(10)];
    Shape shape;
    do {
      shape =
          Shape.generate(
              rank,
              axis ->
                  random.nextInt(axis == 0 ? 3 : 8) == 0
                      ? Dim.symbol("n" + axis)
                      : Dim.of(random.nextInt(1, 6)));
    } while (weight(shape) > MOST_ELEMENTS / 3);
    List<Value> inputs =
        b.parameters(Collections.nCopies(random.nextInt(1, 3), new TensorType(DType.F32, shape)));
    RandomGraph graph = new RandomGraph(random, b, inputs);
    graph.grow(random.nextInt(2, 14));
    Set<Value> results = new LinkedHashSet<>(List.of(graph.pool.getLast()));
    while (graph.oneIn(3)) results.add(graph.pick(graph.pool));
    return b.finish(List.copyOf(results));
  }

  private void grow(int steps) {
    List<UnaryOperator<Value>> kinds =
        List.of(
            this::unary,
            this::unary,
            this::withConstant,
            this::withConstant,
            this::withConstant,
            this::withPartner,
            this::withPartner,
            this::select,
            this::transpose,
            this::transpose,
            this::detour,
            this::detour,
            this::reshape,
            this::reshape,
            this::slice,
            this::join,
            this::cut,
            this::pad,
            this::broadcast,
            this::reduce,
            this::dense,
            this::window,
            this::window,
            this::loop,
            formulas::any,
            formulas::any,
            formulas::any,
            layers::any,
            layers::any,
            layers::any,
            chains::any,
            chains::any);
    for (int step = 0; step < steps; step++) {
      try {
        Value made = pick(kinds).apply(oneIn(4) ? pick(pool) : pool.getLast());
        if (!made.isConstant()
            && made.rank() <= 5
            && weight(made.shape()) <= MOST_ELEMENTS
            && !made.shape().product().is(0)) pool.add(made);
      } catch (Refusal unsuitable) {
        // This kind of op does not fit the value that was drawn.
      }
    }
  }

  private static long weight(Shape shape) {
    return shape.dims().stream()
        .mapToLong(dim -> Math.max(0, dim.evaluate(_ -> OPEN_SIZE)))
        .reduce(1, Math::multiplyExact);
  }

  boolean oneIn(int n) {
    return random.nextInt(n) == 0;
  }

  int between(int low, int high) {
    Check.that(low <= high, "no choice");
    return random.nextInt(low, high + 1);
  }

  <T> T pick(List<T> choices) {
    return choices.get(between(0, choices.size() - 1));
  }

  int axis(Value x) {
    return between(0, x.rank() - 1);
  }

  Value constant(Shape shape) {
    TensorType type = new TensorType(DType.F32, shape);
    if (!oneIn(5)) return Value.of(Tensor.ofDoubles(type, _ -> random.nextDouble(-1.5, 1.5)));
    double all = pick(List.of(0.0, 1.0, -1.0, 2.0, 0.5, 3.0));
    return Value.of(Tensor.ofDoubles(type, _ -> all));
  }

  /** A constant that broadcasts against x, and now and then widens it. */
  Value constantFor(Value x) {
    int rank = oneIn(12) ? x.rank() + 1 : oneIn(2) ? Math.min(1, x.rank()) : between(0, x.rank());
    Shape full = x.shape().padTo(Math.max(rank, x.rank()));
    return constant(
        Shape.generate(
            rank,
            i -> {
              Dim dim = full.dim(i - rank);
              if (dim.is(1) && oneIn(10)) return Dim.of(2);
              return dim.isStatic() && !oneIn(3) ? dim : Dim.ONE;
            }));
  }

  /** An earlier value that is sure to broadcast against x. */
  Value partner(Value x) {
    return pick(
        pool.stream()
            .filter(y -> y == x || y.shape().fitsInto(x.shape()) || x.shape().fitsInto(y.shape()))
            .toList());
  }

  Value positive(Value x) {
    return b.add(b.unary(Unary.Kind.ABS, x), 0.5);
  }

  private Value unary(Value x) {
    double infinity = Double.POSITIVE_INFINITY;
    return switch (between(0, 7)) {
      case 0, 1 ->
          b.clamp(
              x,
              pick(List.of(0.0, 0.0, -1.0, -infinity)),
              pick(List.of(infinity, infinity, 6.0, 1.0, 0.0)));
      case 2 ->
          b.binary(
              Binary.Kind.POW,
              positive(x),
              b.like(x, pick(List.of(2.0, 0.5, -0.5, -1.0, 1.0, 3.0))));
      case 3 -> b.div(b.like(x, 1), b.unary(Unary.Kind.SQRT, positive(x)));
      case 4 ->
          oneIn(2)
              ? b.mul(x, b.unary(Unary.Kind.SIGMOID, x))
              : b.cast(b.cast(b.clamp(x, -99, 99), DType.I32), DType.F32);
      default ->
          b.unary(
              pick(
                  List.of(
                      Unary.Kind.NEG,
                      Unary.Kind.NEG,
                      Unary.Kind.ABS,
                      Unary.Kind.SQUARE,
                      Unary.Kind.TANH,
                      Unary.Kind.SIGMOID,
                      Unary.Kind.FLOOR)),
              x);
    };
  }

  private Value binary(Value x, Value y) {
    Binary.Kind kind =
        pick(
            List.of(
                Binary.Kind.ADD,
                Binary.Kind.ADD,
                Binary.Kind.SUB,
                Binary.Kind.MUL,
                Binary.Kind.MUL,
                Binary.Kind.DIV,
                Binary.Kind.MAXIMUM,
                Binary.Kind.MINIMUM));
    boolean swaps = oneIn(3);
    Value rhs = swaps ? x : y;
    return b.binary(kind, swaps ? y : x, kind == Binary.Kind.DIV ? positive(rhs) : rhs);
  }

  private Value withConstant(Value x) {
    return binary(x, constantFor(x));
  }

  private Value withPartner(Value x) {
    return binary(x, partner(x));
  }

  private Value select(Value x) {
    Value test =
        b.compare(
            pick(List.of(Compare.Kind.values())), x, oneIn(2) ? b.like(x, 0) : constantFor(x));
    if (oneIn(3)) test = b.unary(Unary.Kind.NOT, test);
    if (oneIn(4))
      test =
          b.binary(
              oneIn(2) ? Binary.Kind.AND : Binary.Kind.OR,
              test,
              oneIn(2) ? test : b.scalar(DType.BOOL, between(0, 1)));
    return b.select(test, x, oneIn(2) ? partner(x) : withConstant(x));
  }

  private List<Integer> permutation(int rank) {
    List<Integer> order = new ArrayList<>(Axes.range(0, rank));
    Collections.shuffle(order, random);
    return List.copyOf(order);
  }

  private Value transpose(Value x) {
    return b.transpose(x, permutation(x.rank()));
  }

  /** A few ops in another layout, and the way back. */
  private Value detour(Value x) {
    List<Integer> order = permutation(x.rank());
    boolean transposes = oneIn(2) || x.shape().dynamicAxes() > 1;
    Value there = transposes ? b.transpose(x, order) : reshape(x);
    Value other = partner(x);
    RandomGraph inner =
        new RandomGraph(
            random,
            b,
            transposes && other.rank() == x.rank()
                ? List.of(b.transpose(other, order), there)
                : List.of(there));
    inner.grow(between(1, 3));
    Value y = inner.pool.getLast();
    if (oneIn(4)) pool.add(inner.pick(inner.pool));
    if (transposes) return y.rank() == x.rank() ? b.transpose(y, Axes.inverse(order)) : y;
    return y.shape().product().surelyEquals(x.shape().product()) ? b.reshape(y, b.shapeOf(x)) : y;
  }

  private Value reshape(Value x) {
    if (x.rank() == 0 || oneIn(3)) return b.expandDims(x, between(0, x.rank()));
    int axis = axis(x);
    if (x.dim(axis).is(1)) return b.squeeze(x, axis);
    if (axis + 1 == x.rank()) {
      Check.that(x.dim(axis).size() % 2 == 0, "odd");
      return b.reshape(
          x, b.vector(b.extents(x, Axes.range(0, axis)), b.indices(2, x.dim(axis).size() / 2)));
    }
    return b.reshape(
        x,
        b.vector(
            b.extents(x, Axes.range(0, axis)),
            b.extent(x, List.of(axis, axis + 1)),
            b.extents(x, Axes.range(axis + 2, x.rank()))));
  }

  private Value slice(Value x) {
    int axis = axis(x);
    int extent = x.dim(axis).isStatic() ? (int) x.dim(axis).size() : 1;
    int first = between(0, extent - 1);
    int length = between(1, extent - first);
    if (oneIn(6)) return b.emit(new Gather(x, b.index(first), axis, 0));
    if (oneIn(2)) return b.slice(x, axis, first, oneIn(3) ? -1 : length);
    IntFunction<Value> only =
        at -> b.indices(IntStream.range(0, x.rank()).mapToObj(i -> i == axis ? at : 1).toList());
    int others = (1 << x.rank()) - 1 - (1 << axis);
    boolean drops = oneIn(3);
    int begin = oneIn(3) ? first - extent : first;
    return b.emit(
        new StridedSlice(
            x,
            only.apply(begin),
            only.apply(first + length),
            only.apply(!drops && oneIn(4) ? 2 : 1),
            others,
            others | (begin < 0 ? 1 << axis : 0),
            drops ? 1 << axis : 0));
  }

  private Value join(Value x) {
    Value y =
        pick(
            pool.stream()
                .filter(each -> each == x || each.shape().surelyEquals(x.shape()))
                .toList());
    List<Value> parts = oneIn(3) ? List.of(y, x, unary(x)) : List.of(x, y);
    int axis = between(0, x.rank());
    return switch (between(0, 3)) {
      case 0 -> b.emit(new Pack(parts, axis));
      case 1 -> b.concat(parts.stream().map(part -> b.expandDims(part, axis)).toList(), axis);
      default -> b.concat(parts, axis(x));
    };
  }

  /** Cuts x into pieces and joins them, often unchanged. */
  private Value cut(Value x) {
    int axis = axis(x);
    int extent = (int) x.dim(axis).size();
    int seam = between(1, extent - 1);
    int how = between(0, 2);
    List<Value> pieces =
        new ArrayList<>(
            switch (how) {
              case 0 -> b.emitAll(new Unpack(x, axis, extent));
              case 1 -> b.emitAll(new Split(x, b.indices(seam, extent - seam), axis));
              default -> List.of(b.slice(x, axis, 0, seam), b.slice(x, axis, seam, -1));
            });
    if (oneIn(4)) return pick(pieces);
    if (oneIn(3)) Collections.reverse(pieces);
    if (oneIn(3)) pieces.set(0, unary(pieces.getFirst()));
    return how == 0 ? b.emit(new Pack(pieces, oneIn(2) ? axis : axis(x))) : b.concat(pieces, axis);
  }

  private Value pad(Value x) {
    Check.leastRank(x, 1);
    long[] amounts =
        LongStream.range(0, 2L * x.rank()).map(_ -> oneIn(4) ? between(1, 2) : 0).toArray();
    return b.pad(x, amounts, oneIn(4) ? -1 : 0);
  }

  private Value broadcast(Value x) {
    Value wide = partner(x);
    Check.that(x.shape().fitsInto(wide.shape()) && wide.rank() > 0, "narrower");
    if (oneIn(3))
      return b.emit(
          new Tile(
              wide, b.indices(wide.shape().dims().stream().map(_ -> oneIn(3) ? 2 : 1).toList())));
    return binary(b.broadcastTo(x, b.shapeOf(wide)), oneIn(2) ? wide : constantFor(wide));
  }

  private Value reduce(Value x) {
    List<Integer> axes =
        Stream.of(axis(x), axis(x)).limit(between(1, 2)).distinct().sorted().toList();
    if (oneIn(8))
      return b.cast(
          b.emit(new ArgReduce(ArgReduce.Kind.MAX, x, axes.getFirst(), DType.I32)), DType.F32);
    Reduce.Kind kind =
        pick(List.of(Reduce.Kind.SUM, Reduce.Kind.MEAN, Reduce.Kind.MAX, Reduce.Kind.MIN));
    Value y = b.reduce(kind, x, axes, oneIn(2));
    return oneIn(3) ? b.div(y, b.like(y, between(2, 5))) : y;
  }

  private Value dense(Value x) {
    Shape shape = Check.leastRank(x, 2);
    if (oneIn(4)) return b.emit(new MatMul(x, unary(x), false, true));
    boolean swapLhs = oneIn(5);
    boolean swapRhs = oneIn(3);
    long depth = shape.size(swapLhs ? -2 : -1);
    long width = between(1, 5);
    return b.emit(
        new MatMul(
            x,
            constant(swapRhs ? Shape.of(width, depth) : Shape.of(depth, width)),
            swapLhs,
            swapRhs));
  }

  private Value window(Value x) {
    Value image =
        oneIn(3)
            ? b.pad(
                x,
                LongStream.range(0, 2L * x.rank())
                    .map(i -> i < 2 || i >= 2L * x.rank() - 2 ? 0 : between(0, 1))
                    .toArray(),
                0)
            : x;
    if (image.rank() == 3) image = b.expandDims(image, between(1, 2));
    Shape shape = Check.rank(image, 4);
    boolean same = oneIn(2);
    IntUnaryOperator extent =
        axis ->
            between(
                1, same ? 3 : shape.dim(axis).isStatic() ? (int) Math.min(3, shape.size(axis)) : 1);
    int height = extent.applyAsInt(1);
    int width = extent.applyAsInt(2);
    Window window = Window.of(Collections.nCopies(2, oneIn(3) ? 2 : 1), List.of(1, 1), same);
    long channels = shape.size(3);
    long out = channels * between(1, 2);
    Value bias = constant(Shape.of(out));
    return b.emit(
        switch (between(0, 4)) {
          case 0 ->
              new Pool(pick(List.of(Pool.Kind.values())), image, Shape.of(height, width), window);
          case 1 ->
              new DepthwiseConv(image, constant(Shape.of(1, height, width, out)), bias, window);
          default ->
              new Conv(
                  image,
                  constant(Shape.of(out, height, width, oneIn(4) ? 1 : channels)),
                  bias,
                  window);
        });
  }

  /** A loop with two counters, whose body also has ops that no iteration changes. */
  private Value loop(Value x) {
    Check.that(oneIn(2) && !x.shape().dims().contains(Dim.UNKNOWN), "rare");
    long seed = random.nextLong();
    int rounds = between(0, 3);
    int step = between(1, 2);
    List<Value> initial = List.of(x, b.index(0), b.index(0));
    Regions.Body condition =
        (inner, carried) ->
            List.of(
                inner.binary(
                    Binary.Kind.AND,
                    inner.compare(Compare.Kind.LESS, carried.get(1), inner.index(rounds)),
                    inner.compare(Compare.Kind.LESS, carried.get(2), inner.index(3))));
    Regions.Body body =
        (inner, carried) -> {
          RandomGraph graph = new RandomGraph(new SplittableRandom(seed), inner, List.of(x));
          Value change = graph.binary(carried.getFirst(), graph.unary(x));
          return List.of(
              inner.unary(Unary.Kind.TANH, change),
              inner.add(carried.get(1), inner.index(1)),
              inner.add(carried.get(2), inner.index(step)));
        };
    return Regions.loop(b, initial, initial.stream().map(Value::type).toList(), condition, body)
        .getFirst();
  }
}
