package dev.tenon.engine;

import dev.tenon.core.build.Regions;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Attention;
import dev.tenon.core.nn.Composites.Norm;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing;
import dev.tenon.core.nn.Integers;
import dev.tenon.core.nn.Layers;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layout;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Reductions.ArgReduce;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.nn.Scatters.Scatter;
import dev.tenon.core.nn.Scatters.Segment;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;

/** Each kind of step that takes open sizes, with a way to draw a program in which it meets them. */
enum OpenProgram {
  ELEMENTWISE(
      t ->
          t.b.mul(
              t.b.unary(Unary.Kind.TANH, floats(t, "a", "b", t.channels())), floats(t, "b", 1))),
  MASK(
      t ->
          t.b.select(
              t.b.less(floats(t, "a", 1), floats(t, "b")),
              floats(t, "c", "a", "b"),
              t.b.scalar(DType.F32, -1))),
  SOFTMAX(t -> t.b.emit(new Softmax(t.oneOf(Softmax.Kind.values()), floats(t, "a", 2, "b")))),
  NORM(
      t -> {
        Object width = t.oneOf("b", 24);
        return t.b.emit(
            new Norm(
                t.oneOf(Norm.Kind.values()),
                floats(t, "a", width),
                floats(t, width),
                floats(t, width),
                0.5));
      }),
  REDUCE_ROWS(
      t ->
          t.b.reduce(
              t.oneOf(Reduce.Kind.MEAN, Reduce.Kind.MAX),
              floats(t, "a", 3, "b"),
              t.oneOf(List.of(2), List.of(0), List.of(0, 1, 2)),
              t.flip())),
  REDUCE_MIDDLE(
      t ->
          t.b.reduce(
              t.oneOf(Reduce.Kind.MEAN, Reduce.Kind.MIN),
              floats(t, "c", "a", t.oneOf(5, 32)),
              List.of(t.between(0, 1)),
              t.flip())),
  ARG_REDUCE(t -> t.b.emit(new ArgReduce(ArgReduce.Kind.MAX, floats(t, "a", 11), 1, DType.I32))),
  FLOAT_LAYER(
      t -> {
        int depth = t.channels();
        int width = t.oneOf(1, 17, 64, 150);
        Value filter =
            t.between(0, 3) == 0 ? floats(t, width, depth) : t.weights(0.2, width, depth);
        Value y =
            t.b.emit(new FullyConnected(floats(t, "c", "a", depth), filter, t.weights(1, width)));
        return t.b.relu(t.b.add(y, floats(t, "c", "a", width)));
      }),
  LAYER_ON_LAST_ROW(
      t -> {
        Value x = floats(t, "a", "c", 12);
        Value last = t.b.slice(x, 1, t.b.sub(t.b.extent(x, 1), t.b.index(1)), t.b.index(1));
        return t.b.emit(new FullyConnected(last, t.weights(0.2, 40, 12), t.weights(1, 40)));
      }),
  BYTE_LAYER(
      t -> {
        int depth = t.oneOf(7, 64, 96);
        int width = t.oneOf(9, 70);
        Value x =
            t.b.parameter(new TensorType(DType.I8, shape("a", depth), t.grid(DType.I8, 0.02)));
        return t.b.emit(
            new FullyConnected(
                t.b.emit(new Dequantize(x)),
                t.b.emit(new Dequantize(t.quantizedWeights(DType.I8, 0, width, depth))),
                t.weights(1, width)));
      }),
  HYBRID_LAYER(
      t ->
          t.b.emit(
              new Integers.Hybrid(
                  new FullyConnected(
                      floats(t, "a", 20),
                      t.quantizedWeights(DType.I8, 0, 33, 20),
                      t.weights(1, 33)),
                  t.flip()))),
  BLOCK_LAYER(t -> BlockDraws.anyLayer(t, floats(t, "c", "a", 64))),
  SCORES(t -> t.b.add(product(t, "a", 6, "b"), floats(t, "a", "b"))),
  WEIGHTED_SUM(t -> product(t, t.oneOf("a", 1, 8), "b", t.oneOf(5, 40))),
  OPEN_PRODUCT(t -> product(t, "a", "b", "a")),
  ATTENTION(
      t ->
          t.b.emit(
              new Attention(
                  t.oneOf(Attention.Kind.values()),
                  floats(t, 2, "a", 8),
                  floats(t, 2, "b", 8),
                  floats(t, 2, "b", 5),
                  floats(t, t.oneOf("a", 1), "b"),
                  0.3))),
  GROUPED_ATTENTION(
      t ->
          t.b.emit(
              new Attention(
                  Attention.Kind.ATTENTION,
                  floats(t, 2, "c", 3, "a", 8),
                  floats(t, 2, "c", 1, "b", 8),
                  floats(t, 2, "c", 1, "b", 5),
                  floats(t, 3, "a", "b"),
                  0.3))),
  SEQUENCE_CONV(
      t -> {
        int groups = t.between(1, 2);
        int depth = t.oneOf(1, 6);
        int width = groups * t.oneOf(5, 17);
        Value x = t.b.pad(floats(t, "c", "a", groups * depth), new long[] {0, 0, 2, 2, 0, 0}, 1);
        Value filter = t.weights(0.3, width, t.between(1, 3), depth);
        return t.b.relu(t.b.emit(new Layers.Conv(x, filter, t.weights(1, width), t.window(1, 2))));
      }),
  SEQUENCE_DEPTHWISE(
      t -> {
        int channels = t.channels();
        Value y =
            t.b.emit(
                new Layers.DepthwiseConv(
                    floats(t, "c", 1, "a", channels),
                    t.weights(0.3, 1, 1, t.oneOf(2, 5, 15), channels),
                    t.weights(1, channels),
                    Window.of(List.of(1, t.between(1, 3)), List.of(1, t.between(1, 2)), true)));
        return t.b.mul(y, floats(t, "c", 1, 1, channels));
      }),
  SEQUENCE_POOL(
      t -> {
        Layers.Pool.Kind kind = t.oneOf(Layers.Pool.Kind.MAX, Layers.Pool.Kind.AVERAGE);
        Value x = t.b.pad(floats(t, "c", "a", t.channels()), new long[] {0, 0, 2, 0, 0, 0}, -1);
        Window window = Window.of(t.several(1, 1, 3), List.of(1), kind == Layers.Pool.Kind.MAX);
        return t.b.emit(new Layers.Pool(kind, x, Shape.of(t.between(2, 3)), window));
      }),
  AXES_MERGED_BY_SEGMENTS(
      t -> {
        Value x = floats(t, "c", "a", 2, 3);
        Value ids = t.b.indices(0, 0, 1, 1);
        Segment merged = new Segment(Segment.Kind.PROD, t.b.shapeOf(x), ids, t.b.index(2));
        return t.b.relu(t.b.reshape(x, t.b.emit(merged)));
      }),
  TRANSPOSE(t -> t.b.moveAxis(floats(t, "c", t.oneOf("a", 19), "b"), 2, 1)),
  GROWING_CACHE(
      t -> {
        Value y =
            t.b.emit(
                new FullyConnected(floats(t, "c", 6), t.weights(0.2, 16, 6), t.weights(1, 16)));
        Value heads = t.b.moveAxis(t.b.reshape(y, -1, 2, 8), 0, 1);
        return t.b.concat(List.of(floats(t, 2, "a", 8), heads, t.b.neg(floats(t, 2, "b", 8))), 1);
      }),
  FIXED_PREFIX(
      t -> {
        Value prefix = t.b.moveAxis(t.b.neg(floats(t, 6, 3)), 0, 1);
        Value rest = t.b.moveAxis(t.b.relu(floats(t, 6, "a")), 0, 1);
        return t.b.concat(List.of(prefix, rest), 0);
      }),
  STACK_AND_SPLIT(
      t ->
          t.b
              .split(
                  t.b.emit(
                      new Layout.Pack(List.of(floats(t, "a", 6), t.b.neg(floats(t, "a", 6))), 1)),
                  2,
                  2)
              .getLast()),
  REPEAT(
      t -> {
        Value x = floats(t, "a", 3);
        return t.b.emit(
            new Layout.Tile(x, t.b.vector(t.b.index(2), t.b.extent(floats(t, "c"), 0))));
      }),
  POSITIONS(
      t -> {
        Value x = floats(t, "a", 5);
        Value rows = t.b.gather(t.weights(1, 200, 5), t.b.iota(t.b.extent(x, 0)), 0);
        return t.b.mul(t.b.add(x, rows), t.b.cast(t.b.extent(x, 0), DType.F32));
      }),
  TABLE_PREFIX(
      t -> {
        Value x = floats(t, "a", 5);
        return t.b.add(
            x,
            t.b.emit(
                new Indexing.StridedSlice(
                    t.weights(1, 200, 5),
                    t.b.indices(0, 0),
                    t.b.shapeOf(x),
                    t.b.indices(1, 1),
                    0,
                    0,
                    0)));
      }),
  LAST_COLUMNS(
      t ->
          t.b.emit(
              new Indexing.StridedSlice(
                  t.b.concat(List.of(floats(t, "c", "a"), floats(t, "c", 2)), 1),
                  t.b.indices(-1, -3),
                  t.b.indices(0, 0),
                  t.b.indices(1, 2),
                  0,
                  3,
                  1))),
  PAD_AND_REVERSE(
      t -> {
        Value x = t.b.pad(floats(t, "a", "b"), new long[] {1, 0, 0, 2}, 7);
        Value rest = t.b.sub(t.b.extent(floats(t, "c"), 0), t.b.index(1));
        return t.b.emit(
            new Reverse(
                t.b.pad(x, t.between(0, 1), rest, t.b.index(1), -2), List.of(t.between(0, 1))));
      }),
  BRANCH(
      t -> {
        Value x = floats(t, "a", "c");
        return Regions.ifElse(
                t.b,
                t.b.less(floats(t), t.b.scalar(DType.F32, 10)),
                (b, _) -> List.of(b.neg(x)),
                (b, _) -> List.of(b.relu(x)))
            .getFirst();
      }),
  RECURRENCE(
      t -> {
        Value xs = floats(t, "a", "c", 5);
        Value weights = t.weights(0.2, 5, 5);
        List<Value> initial = List.of(t.b.index(0), floats(t, "c", 5), xs);
        return Regions.loop(
                t.b,
                initial,
                initial.stream().map(Value::type).toList(),
                (b, carried) -> List.of(b.less(carried.getFirst(), b.extent(xs, 0))),
                (b, carried) -> {
                  Value at = carried.getFirst();
                  Value sum =
                      b.emit(
                          new FullyConnected(
                              carried.get(1), weights, b.zeros(DType.F32, Shape.of(5))));
                  Value state = b.unary(Unary.Kind.TANH, b.add(sum, b.gather(xs, at, 0)));
                  Value list =
                      b.emit(
                          new UpdateSlice(
                              carried.getLast(), b.expandDims(state, 0), b.perAxis(3, 0, at, 0)));
                  return List.of(b.add(at, b.index(1)), state, list);
                })
            .getLast();
      }),
  SCATTER(
      t -> {
        Value x = t.b.parameter(new TensorType(DType.F32, shape("c", "a")));
        Value first = t.b.neg(t.b.slice(x, 0, 0, 1));
        return t.b.emit(
            new Scatter(Scatter.Kind.REPLACE, x, t.b.reshape(t.b.indices(0), 1, 1), first));
      }),
  WIDE_INTEGERS(
      t -> {
        Value x = t.b.parameter(new TensorType(DType.I64, shape("c", "a")));
        return t.b.moveAxis(t.b.select(t.b.less(x, t.b.like(x, 0)), t.b.add(x, 7), x), 0, 1);
      });

  /** The open sizes of its parameters are named a, b and c. */
  final Function<Trial, Value> draw;

  OpenProgram(Function<Trial, Value> draw) {
    this.draw = draw;
  }

  /** Each extent is a number or the name of a size. */
  static Shape shape(Object... extents) {
    return new Shape(
        Stream.of(extents)
            .map(each -> each instanceof Integer size ? Dim.of(size) : Dim.symbol(each.toString()))
            .toList());
  }

  static Value floats(Trial t, Object... extents) {
    return t.b.parameter(new TensorType(DType.F32, shape(extents)));
  }

  private static Value product(Trial t, Object rows, Object depth, Object columns) {
    boolean swapLeft = t.flip();
    boolean swapRight = t.flip();
    return t.b.emit(
        new MatMul(
            swapLeft ? floats(t, 2, depth, rows) : floats(t, 2, rows, depth),
            swapRight ? floats(t, t.between(1, 2), columns, depth) : floats(t, depth, columns),
            swapLeft,
            swapRight));
  }
}
