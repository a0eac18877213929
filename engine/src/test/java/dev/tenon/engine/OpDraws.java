package dev.tenon.engine;

import dev.tenon.core.build.Regions;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites;
import dev.tenon.core.nn.ElementwiseOps;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Images;
import dev.tenon.core.nn.Indexing;
import dev.tenon.core.nn.Integers;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Layers;
import dev.tenon.core.nn.Layout;
import dev.tenon.core.nn.Rearrangements;
import dev.tenon.core.nn.Recurrences;
import dev.tenon.core.nn.Reductions;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Scatters;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.engine.LayerDraws.Form;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Draws programs of the ops that have no weights. */
final class OpDraws {
  private OpDraws() {}

  static Value broadcast(Trial t) {
    long[] sizes = t.sizes(t.between(1, 5), 3, t.channels());
    Supplier<Value> operand =
        () ->
            t.floats(
                Arrays.stream(sizes)
                    .skip(t.between(0, 1))
                    .map(size -> t.between(0, 2) == 0 ? 1 : size)
                    .toArray());
    Value x =
        t.b.binary(
            t.oneOf(
                Binary.Kind.SUB,
                Binary.Kind.MAXIMUM,
                Binary.Kind.PRELU,
                Binary.Kind.SQUARED_DIFFERENCE),
            operand.get(),
            operand.get());
    return t.b.select(
        t.b.compare(t.oneOf(Compare.Kind.values()), operand.get(), operand.get()),
        x,
        operand.get());
  }

  /** More values are alive than a product leaves registers. */
  static Value crowded(Trial t) {
    Value x =
        t.b.emit(
            new Layers.FullyConnected(t.floats(12, 4), t.weights(0.5, 64, 4), t.weights(1, 64)));
    List<Value> parts =
        Stream.of(
                Unary.Kind.TANH,
                Unary.Kind.GELU,
                Unary.Kind.ELU,
                Unary.Kind.SIGMOID,
                Unary.Kind.GELU_TANH)
            .map(kind -> t.b.unary(kind, x))
            .toList();
    return parts.reversed().stream().reduce((sum, part) -> t.b.sub(part, sum)).orElseThrow();
  }

  static Value integers(Trial t) {
    TensorType type = TensorType.of(DType.I32, 2, t.channels());
    Supplier<Value> edgy =
        () ->
            t.input(
                Tensor.ofLongs(
                    type,
                    _ ->
                        t.oneOf(
                            Integer.MIN_VALUE,
                            Integer.MAX_VALUE,
                            1 << 24,
                            (1 << 24) + 1,
                            -1,
                            0,
                            1)));
    Value test = t.b.compare(t.oneOf(Compare.Kind.values()), edgy.get(), edgy.get());
    Value both =
        t.b.binary(
            t.oneOf(Binary.Kind.AND, Binary.Kind.OR),
            t.b.unary(Unary.Kind.NOT, test),
            t.input(type.with(DType.BOOL)));
    Value clamped = t.b.min(t.b.max(edgy.get(), edgy.get()), edgy.get());
    return t.b.select(both, t.b.sub(t.input(type), clamped), t.b.add(t.input(type), 7));
  }

  static Value matMul(Trial t) {
    long rows = t.between(1, 9);
    long depth = t.between(1, 13);
    long columns = t.channels();
    boolean lhs = t.flip();
    boolean rhs = t.flip();
    long[] left = {t.between(1, 2), 1, lhs ? depth : rows, lhs ? rows : depth};
    long[] right = {t.between(1, 3), rhs ? columns : depth, rhs ? depth : columns};
    return t.flip()
        ? t.epilogue(t.b.emit(new Layers.MatMul(t.floats(left), t.floats(right), lhs, rhs)))
        : t.b.emit(
            Quantized.of(
                new Layers.MatMul(
                    t.quantized(DType.I8, left), t.quantized(DType.I8, right), lhs, rhs),
                DType.I8,
                t.grid(DType.I8, 0.1)));
  }

  static Value pool(Trial t) {
    int rank = t.between(1, 2);
    long[] sizes = LayerDraws.image(t, rank, t.channels());
    Value x = t.flip() ? t.floats(sizes) : t.quantized(t.oneOf(DType.I8, DType.U8), sizes);
    Op.Single op =
        new Layers.Pool(
            t.oneOf(Layers.Pool.Kind.values()),
            x,
            Shape.generate(rank, _ -> Dim.of(t.between(2, 5))),
            t.window(rank, 1));
    return x.type().isQuantized()
        ? t.b.emit(Quantized.of(op, x.dtype(), x.type().quantization()))
        : t.epilogue(t.b.emit(op));
  }

  static Value volumePool(Trial t) {
    return t.epilogue(
        t.b.emit(
            new Layers.Pool(
                t.oneOf(Layers.Pool.Kind.values()),
                t.floats(t.between(1, 2), 5, 4, 6, t.channels()),
                Shape.generate(3, _ -> Dim.of(t.between(2, 3))),
                t.window(3, 1))));
  }

  static Value reduce(Trial t) {
    long[] sizes = t.sizes(t.between(1, 4), 5, t.channels());
    List<Integer> axes = IntStream.range(0, sizes.length).filter(_ -> t.flip()).boxed().toList();
    if (t.between(0, 3) == 0)
      return t.b.emit(
          Quantized.of(
              new Reduce(Reduce.Kind.MEAN, t.quantized(DType.I8, sizes), axes, t.flip()),
              DType.I8,
              t.grid(DType.I8, 0.02)));
    return t.epilogue(
        t.b.reduce(
            t.oneOf(
                Reduce.Kind.SUM,
                Reduce.Kind.MEAN,
                Reduce.Kind.MAX,
                Reduce.Kind.MIN,
                Reduce.Kind.PROD),
            t.floats(sizes),
            axes,
            t.flip()));
  }

  static Value argReduce(Trial t) {
    long[] sizes = t.sizes(3, 3, t.oneOf(1, 2, 21, 90));
    Value x =
        t.flip()
            ? t.quantized(DType.I8, sizes)
            : t.input(
                Tensor.ofDoubles(
                    TensorType.of(DType.F32, sizes),
                    _ ->
                        t.oneOf(
                            Double.NaN,
                            Double.NaN,
                            Double.NEGATIVE_INFINITY,
                            Double.POSITIVE_INFINITY,
                            1.0,
                            2.0)));
    Op op =
        new Reductions.ArgReduce(
            t.oneOf(Reductions.ArgReduce.Kind.values()),
            x,
            t.between(0, 2),
            t.oneOf(DType.I32, DType.I64));
    return t.b.emitAll(x.type().isQuantized() ? new Integers.OnStored(op) : op).getFirst();
  }

  static Value norm(Trial t) {
    int channels = t.oneOf(1, 7, 64, 131);
    Value x = t.floats(t.sizes(t.between(1, 3), 4, channels));
    return t.epilogue(
        t.b.emit(
            t.between(0, 2) == 0
                ? new Reductions.L2Normalize(x)
                : new Composites.Norm(
                    t.oneOf(Composites.Norm.Kind.values()),
                    x,
                    t.weights(1, channels),
                    t.weights(1, channels),
                    1e-3)));
  }

  static Value quantizedElementwise(Trial t) {
    int kind = t.between(0, 5);
    DType storage = t.oneOf(DType.I8, DType.U8);
    int channels = t.channels();
    Value x = t.quantized(storage, 5, channels);
    Quantization grid = t.grid(storage, 0.05);
    return t.b.emit(
        switch (kind) {
          case 0 -> new ElementwiseOps.Quantize(t.floats(3, channels), storage, grid);
          case 1 -> new ElementwiseOps.Dequantize(x);
          case 2 ->
              new Integers.Requantize(
                  x, t.oneOf(DType.I8, DType.U8), Quantization.perTensor(0.03125, 100));
          case 3 ->
              Quantized.of(
                  new Unary(
                      t.oneOf(
                          Unary.Kind.SIGMOID,
                          Unary.Kind.TANH,
                          Unary.Kind.HARD_SWISH,
                          Unary.Kind.GELU),
                      x),
                  storage,
                  grid);
          case 4 ->
              Quantized.of(
                  new Integers.ScaledSoftmax(x, 2),
                  storage,
                  Quantization.perTensor(1 / 256.0, storage.min()));
          default ->
              new Quantized(
                  new Binary(
                      t.oneOf(Binary.Kind.ADD, Binary.Kind.SUB, Binary.Kind.MUL),
                      x,
                      t.quantized(storage, t.oneOf(1, 5), t.oneOf(1, channels))),
                  -1,
                  3,
                  storage,
                  grid);
        });
  }

  /** The second scale is so coarse that a step in the sigmoid is less than one in the result. */
  static Value quantizedSwish(Trial t) {
    DType storage = t.oneOf(DType.I8, DType.U8);
    Value x = t.quantized(storage, 9, t.channels());
    Value gate =
        t.b.emit(
            Quantized.of(
                new Unary(Unary.Kind.SIGMOID, x),
                storage,
                Quantization.perTensor(1 / 256.0, storage.min())));
    Value y =
        t.b.emit(
            Quantized.of(new Binary(Binary.Kind.MUL, x, gate), storage, t.grid(storage, 0.05)));
    return t.flip()
        ? y
        : t.b.emit(
            Quantized.of(
                new Binary(Binary.Kind.ADD, y, t.quantized(storage, 9, 1)),
                storage,
                t.grid(storage, 0.2)));
  }

  static Value resize(Trial t) {
    int rule = t.between(0, 2);
    return t.epilogue(
        t.b.emit(
            new Images.Resize(
                t.oneOf(Images.Resize.Kind.values()),
                t.floats(t.sizes(4, 5, t.channels())),
                t.b.indices(t.several(2, 1, 9)),
                rule == 1,
                rule == 2)));
  }

  static Value transpose(Trial t) {
    long[] sizes = t.sizes(t.between(2, 4), 19, t.channels());
    if (sizes.length == 4) sizes[0] = 2;
    List<Integer> order = new ArrayList<>(Axes.range(0, sizes.length));
    Collections.shuffle(order, t.random);
    Value x =
        t.b.transpose(
            t.input(
                TensorType.of(
                    t.oneOf(
                        DType.F32,
                        DType.F32,
                        DType.I32,
                        DType.I8,
                        DType.F16,
                        DType.I64,
                        DType.BOOL),
                    sizes)),
            List.copyOf(order));
    x = t.flip() ? t.b.emit(new Rearrangements.Reverse(x, List.of(t.between(0, x.rank() - 1)))) : x;
    return t.flip() ? t.b.reshape(x, -1) : x;
  }

  static Value joinAndPad(Trial t) {
    long[] sizes = t.sizes(3, 4, t.channels());
    Value shared = t.b.unary(Unary.Kind.ABS, t.floats(sizes));
    Value made =
        t.b.emit(
            new Layers.FullyConnected(
                shared, t.weights(0.2, sizes[2], sizes[2]), t.weights(1, sizes[2])));
    int axis = t.between(0, 2);
    Value joined =
        t.b.concat(List.of(t.b.concat(List.of(shared, t.floats(sizes), shared), axis), made), axis);
    Value tiled =
        t.b.emit(
            new Layout.Tile(
                t.b.split(joined, axis, 2).get(t.between(0, 1)), t.b.indices(t.several(3, 1, 2))));
    return t.b.emit(
        new Layout.Pack(
            List.of(
                t.b.pad(tiled, new long[] {0, 1, 2, 0, 1, 1}, -3),
                t.b.pad(tiled, new long[] {1, 0, 1, 1, 0, 2}, 0)),
            t.between(0, 3)));
  }

  static Value indexing(Trial t) {
    int axis = t.between(0, 2);
    Value table = t.flip() ? t.weights(1, 5, 5, 5) : t.floats(5, 5, 5);
    Value picked =
        t.b.emit(
            new Indexing.Gather(
                table,
                t.input(
                    Tensor.ofLongs(
                        TensorType.of(t.oneOf(DType.I32, DType.I64), 5), _ -> t.between(0, 4))),
                axis,
                0));
    Value part =
        t.b.emit(
            new Indexing.Slice(
                picked,
                t.input(Tensor.vector(DType.I32, 1, t.between(0, 2), 0)),
                t.b.indices(2, 3, 4)));
    return t.b.add(
        picked,
        t.b.emit(
            new Scatters.UpdateSlice(
                picked, part, t.input(Tensor.vector(DType.I32, t.between(-2, 6), 1, 9)))));
  }

  static Value lstm(Trial t) {
    long batch = t.between(1, 3);
    long cells = t.oneOf(3, 20);
    boolean projects = t.flip();
    boolean timeMajor = t.flip();
    long outputs = projects ? 5 : cells;
    int gates = t.between(3, 4);
    BiFunction<Long, Long, Value> matrix =
        (rows, depth) ->
            Value.of(
                t.tensor(
                    new TensorType(
                        DType.I8, Shape.of(rows, depth), Quantization.perTensor(0.004f, 0)),
                    1));
    Function<Supplier<Value>, List<Value>> each =
        make -> Stream.generate(make).limit(gates).toList();
    TensorType element = new TensorType(DType.I8, Shape.SCALAR, t.grid(DType.I8, 0.008));
    return t.b
        .emitAll(
            new Recurrences.Lstm(
                t.quantized(DType.I8, timeMajor ? 4 : batch, timeMajor ? batch : 4, 7),
                each.apply(() -> matrix.apply(cells, 7L)),
                each.apply(() -> matrix.apply(cells, outputs)),
                each.apply(() -> Form.INT8.bias(t, cells)),
                List.of(),
                List.of(),
                projects ? List.of(matrix.apply(outputs, cells)) : List.of(),
                t.input(element.with(Shape.of(batch, outputs))),
                t.input(
                    new TensorType(
                        DType.I16, Shape.of(batch, cells), Quantization.perTensor(0x1p-12, 0))),
                Recurrences.Nonlinearity.TANH,
                0,
                0,
                timeMajor,
                false,
                Collections.nCopies(5, element),
                element))
        .get(t.between(0, 2));
  }

  /** Fills a list, swaps two carried values, branches, and may not run at all. */
  static Value loop(Trial t) {
    int channels = t.channels();
    Value limit = t.input(Tensor.scalar(DType.I32, t.between(0, 4)));
    Value captured = t.floats(1, channels);
    Value filter = t.weights(0.3, channels, channels);
    List<Value> initial =
        List.of(t.b.index(0), t.floats(1, channels), t.floats(1, channels), t.floats(4, channels));
    List<Value> results =
        Regions.loop(
            t.b,
            initial,
            initial.stream().map(Value::type).toList(),
            (b, carried) -> List.of(b.compare(Compare.Kind.LESS, carried.get(0), limit)),
            (b, carried) -> {
              Value sum =
                  b.emit(
                      new Layers.FullyConnected(
                          b.add(carried.get(1), captured),
                          filter,
                          b.zeros(DType.F32, Shape.of(channels))));
              Value next =
                  Regions.ifElse(
                          b,
                          b.compare(Compare.Kind.EQUAL, carried.get(0), b.index(1)),
                          (inner, _) -> List.of(inner.unary(Unary.Kind.TANH, sum)),
                          (_, _) -> List.of(carried.get(2)))
                      .getFirst();
              Value list =
                  b.emit(
                      new Scatters.UpdateSlice(
                          carried.get(3), sum, b.vector(carried.get(0), b.index(0))));
              return List.of(b.add(carried.get(0), 1), next, carried.get(1), list);
            });
    return t.b.concat(
        List.of(results.get(1), results.get(2), results.get(3), captured, initial.get(3)), 0);
  }

  /** Some indices are out of range. */
  static Value oneHot(Trial t) {
    Value indices =
        t.input(
            Tensor.ofLongs(
                TensorType.of(t.oneOf(DType.I32, DType.I64), t.sizes(2, 3, 5)),
                _ -> t.between(-2, 8)));
    TensorType scalar = TensorType.of(t.oneOf(DType.F32, DType.I32));
    return t.b.emit(
        new Indexing.OneHot(
            indices,
            Value.of(Tensor.ofLongs(TensorType.of(DType.I32), _ -> 7)),
            Value.of(Tensor.ofDoubles(scalar, _ -> 3)),
            Value.of(Tensor.ofDoubles(scalar, _ -> -1)),
            t.between(0, 2)));
  }

  static Value countedTruth(Trial t) {
    long[] sizes = t.sizes(2, 3, t.channels());
    return t.b.cast(
        t.b.compare(ElementwiseOps.Compare.Kind.LESS, t.floats(sizes), t.floats(sizes)), DType.I32);
  }
}
