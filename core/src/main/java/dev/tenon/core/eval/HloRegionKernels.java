package dev.tenon.core.eval;

import static dev.tenon.core.eval.hlo.HloLinearKernels.cells;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.eval.hlo.GatherIndexing;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.eval.nn.ReductionKernels;
import dev.tenon.core.hlo.HloIndexing.HloScatter;
import dev.tenon.core.hlo.HloReductions.FirstNan;
import dev.tenon.core.hlo.HloReductions.HloMap;
import dev.tenon.core.hlo.HloReductions.HloReduce;
import dev.tenon.core.hlo.HloReductions.HloSort;
import dev.tenon.core.hlo.HloReductions.ReduceWindow;
import dev.tenon.core.hlo.HloReductions.SelectAndScatter;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.function.BiPredicate;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** Reference kernels of StableHLO's ops that apply a region to single elements. */
final class HloRegionKernels {
  private HloRegionKernels() {}

  @Evaluates
  static List<Tensor> reduce(HloReduce op, Frame frame) {
    List<TensorBuffer> out = buffers(op);
    List<Tensor> rows =
        tensors(op.inputs()).stream()
            .map(x -> ReductionKernels.axesLast(x, op.dimensions().stream().sorted().toList()))
            .toList();
    long length = op.inputs().getFirst().shape().select(op.dimensions()).count();
    for (long i = 0; i < out.getFirst().count(); i++) {
      List<Tensor> totals = tensors(op.initial());
      for (long j = 0; j < length; j++)
        totals = combine(frame, op.body(), totals, elements(rows, i * length + j));
      store(out, i, totals);
    }
    return frozen(out);
  }

  @Evaluates
  static List<Tensor> reduceWindow(ReduceWindow op, Frame frame) {
    List<TensorBuffer> out = buffers(op);
    List<Tensor> inputs = tensors(op.inputs());
    List<Tensor> initial = tensors(op.initial());
    for (long i = 0; i < out.getFirst().count(); i++) {
      List<Tensor> totals = initial;
      for (long cell : cells(op.sliding(), inputs.getFirst().shape(), op.window(), i)) {
        totals = combine(frame, op.body(), totals, cell < 0 ? initial : elements(inputs, cell));
      }
      store(out, i, totals);
    }
    return frozen(out);
  }

  @Evaluates
  static List<Tensor> selectAndScatter(SelectAndScatter op, Frame frame) {
    List<Tensor> x = List.of(op.operand().tensor());
    List<Tensor> source = List.of(op.source().tensor());
    List<TensorBuffer> out =
        List.of(
            TensorBuffer.copyOf(op.initial().tensor().splat(Check.infer(op).getFirst().shape())));
    for (long i = 0; i < op.source().shape().count(); i++) {
      long chosen = -1;
      for (long cell : cells(op.sliding(), op.operand().shape(), op.window(), i)) {
        if (cell < 0) continue;
        if (chosen < 0
            || !combine(frame, op.select(), elements(x, chosen), elements(x, cell))
                .getFirst()
                .getBoolean(0)) chosen = cell;
      }
      if (chosen >= 0)
        store(
            out,
            chosen,
            combine(frame, op.scatter(), elements(frozen(out), chosen), elements(source, i)));
    }
    return frozen(out);
  }

  @Evaluates
  static List<Tensor> scatter(HloScatter op, Frame frame) {
    Shape shape = Check.infer(op).getFirst().shape();
    List<Tensor> updates = tensors(op.updates());
    List<TensorBuffer> out = tensors(op.inputs()).stream().map(TensorBuffer::copyOf).toList();
    List<Tensor> current = frozen(out); // Views, which see each store.
    GatherIndexing windows =
        new GatherIndexing(
            op.addressing(), shape, op.indices().tensor(), updates.getFirst().shape());
    for (long i = 0; i < updates.getFirst().count() && shape.count() > 0; i++) {
      long target = windows.locate(i, false);
      if (target >= 0)
        store(
            out,
            target,
            combine(frame, op.combiner(), elements(current, target), elements(updates, i)));
    }
    return current;
  }

  @Evaluates
  static List<Tensor> sort(HloSort op, Frame frame) {
    Shape shape = Check.infer(op).getFirst().shape();
    List<Tensor> inputs = tensors(op.inputs());
    List<TensorBuffer> out = buffers(op);
    long stride = Strides.of(shape)[op.dimension()];
    long length = shape.size(op.dimension());
    BiPredicate<Long, Long> before =
        (a, b) ->
            frame
                .run(
                    op.comparator(),
                    inputs.stream().flatMap(x -> Stream.of(element(x, a), element(x, b))).toList())
                .getFirst()
                .getBoolean(0);
    for (long row = 0; row * length < shape.count(); row++) {
      long first = row / stride * stride * length + row % stride;
      List<Long> order =
          sorted(LongStream.range(0, length).mapToObj(i -> first + i * stride).toList(), before);
      for (int i = 0; i < length; i++)
        store(out, first + i * stride, elements(inputs, order.get(i)));
    }
    return frozen(out);
  }

  /** A merge sort, since the library's rejects a comparator that is no order, as one is on NaN. */
  private static List<Long> sorted(List<Long> items, BiPredicate<Long, Long> before) {
    if (items.size() < 2) return items;
    Deque<Long> left = new ArrayDeque<>(sorted(items.subList(0, items.size() / 2), before));
    Deque<Long> right =
        new ArrayDeque<>(sorted(items.subList(items.size() / 2, items.size()), before));
    List<Long> merged = new ArrayList<>();
    while (!left.isEmpty() && !right.isEmpty())
      merged.add((before.test(right.element(), left.element()) ? right : left).remove());
    merged.addAll(left.isEmpty() ? right : left);
    return merged;
  }

  @Evaluates
  static List<Tensor> map(HloMap op, Frame frame) {
    List<TensorBuffer> out = buffers(op);
    List<Tensor> inputs = tensors(op.inputs());
    for (long i = 0; i < out.getFirst().count(); i++)
      store(out, i, frame.run(op.computation(), elements(inputs, i)));
    return frozen(out);
  }

  @Evaluates
  static Tensor firstNan(FirstNan op, TensorType type) {
    Tensor rows = ReductionKernels.axesLast(op.input().tensor(), List.of(op.axis()));
    long length = rows.shape().size(-1);
    return Tensor.ofLongs(
        type,
        row -> {
          for (long i = 0; i < length; i++) {
            if (Double.isNaN(rows.getDouble(row * length + i))) return i;
          }
          return op.otherwise().tensor().getLong(row);
        });
  }

  private static List<Tensor> combine(
      Frame frame, Block region, List<Tensor> first, List<Tensor> second) {
    return frame.run(region, Lists.concat(first, second));
  }

  private static List<Tensor> tensors(List<Value> operands) {
    return operands.stream().map(Value::tensor).toList();
  }

  private static Tensor element(Tensor x, long index) {
    return x.gather(Shape.SCALAR, _ -> index);
  }

  private static List<Tensor> elements(List<Tensor> tensors, long index) {
    return tensors.stream().map(x -> element(x, index)).toList();
  }

  private static List<TensorBuffer> buffers(Op op) {
    return Check.infer(op).stream().map(TensorBuffer::new).toList();
  }

  private static void store(List<TensorBuffer> out, long index, List<Tensor> elements) {
    for (int i = 0; i < out.size(); i++) out.get(i).copy(index, elements.get(i), 0);
  }

  private static List<Tensor> frozen(List<TensorBuffer> out) {
    return out.stream().map(TensorBuffer::freeze).toList();
  }
}
