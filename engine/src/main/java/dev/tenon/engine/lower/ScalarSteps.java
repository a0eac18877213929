package dev.tenon.engine.lower;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.integer.IntegerSoftmax;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.fixed.Multiplier;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Integers.ScaledSoftmax;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Reductions.Cumulative;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.nn.Shapes.Range;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.engine.lower.ScalarFunctions.Loop;
import dev.tenon.engine.memory.ElementCursor;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.View;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.LongBinaryOperator;
import java.util.function.LongFunction;
import java.util.function.LongUnaryOperator;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Steps in Java for what the lanes of a vector cannot compute exactly: 64-bit integers, doubles,
 * LiteRT's 16-bit fixed point, and the rarer functions. They give the reference evaluator's
 * results, but work in the arena, where that would make a tensor for each operand and result.
 */
final class ScalarSteps {
  private static final String KERNEL = "scalar";

  /** How many elements are read at a time, so that they stay in the first cache. */
  private static final int CHUNK = 512;

  private ScalarSteps() {}

  /** Gives false, and has then added nothing, if there is no such step for the operation. */
  static boolean add(PlanSite site) {
    Operation operation = site.operation();
    if (operation.results().size() != 1
        || !Stream.concat(operation.operands().stream(), operation.results().stream())
            .allMatch(x -> ValueStorage.fits(x) && ElementCursor.handles(x.dtype()))) return false;
    BooleanSupplier step;
    try {
      step = choose(operation.op(), site);
    } catch (Refusal lacking) {
      // The evaluator will say so, if the operation ever runs.
      return false;
    }
    return step != null && step.getAsBoolean();
  }

  private static @Nullable BooleanSupplier choose(Op op, PlanSite site) {
    if (op instanceof Quantized q && q.op() instanceof Reduce reduce)
      return reduce.kind() == Reduce.Kind.SUM || reduce.kind() == Reduce.Kind.MEAN
          ? () -> quantizedSum(reduce, q, site)
          : null;
    if (op instanceof Quantized q
        && q.op() instanceof Softmax(var kind, Value x)
        && kind == Softmax.Kind.SOFTMAX) return () -> softmax(new ScaledSoftmax(x, 1), q, site);
    if (op instanceof Quantized q && q.op() instanceof ScaledSoftmax softmax)
      return () -> softmax(softmax, q, site);
    if (op instanceof Quantized q && q.op() instanceof MatMul product)
      return product.lhs().dtype() == DType.I16 ? () -> product(product, q, site) : null;
    if (op instanceof Reduce reduce && !reduce.input().type().isQuantized())
      return () -> reduce(reduce, site);
    if (op instanceof Range range && range.start().dtype().isInteger())
      return () -> range(range, site);
    if (op instanceof Cumulative cumulative) return () -> cumulative(cumulative, site);
    Loop loop = ScalarFunctions.of(op);
    return loop == null ? null : () -> map(loop, site);
  }

  private static boolean map(Loop loop, PlanSite site) {
    List<View> operands =
        site.operation().operands().stream()
            .map(x -> stored(x, site).broadcastTo(site.extents()))
            .toList();
    return step(
        site,
        operands,
        result -> {
          ElementCursor[] in =
              operands.stream().map(ElementCursor::new).toArray(ElementCursor[]::new);
          ElementCursor out = new ElementCursor(result);
          long[][] chunks = new long[in.length][chunk(result.count())];
          for (long left = result.count(); left > 0; left -= CHUNK) {
            for (int i = 0; i < in.length; i++) in[i].read(chunks[i], chunk(left));
            loop.run(chunks, chunk(left));
            out.write(chunks[0], chunk(left));
          }
        });
  }

  private static boolean range(Range op, PlanSite site) {
    List<View> operands = List.of(stored(op.start(), site), stored(op.delta(), site));
    return step(
        site,
        operands,
        result -> {
          long[] chunk = new long[chunk(result.count())];
          new ElementCursor(operands.getFirst()).read(chunk, 1);
          long next = chunk[0];
          new ElementCursor(operands.getLast()).read(chunk, 1);
          long delta = chunk[0];
          ElementCursor out = new ElementCursor(result);
          for (long left = result.count(); left > 0; left -= CHUNK) {
            for (int i = 0; i < chunk(left); i++, next += delta) chunk[i] = next;
            out.write(chunk, chunk(left));
          }
        });
  }

  private static boolean reduce(Reduce op, PlanSite site) {
    DType type = op.input().dtype();
    LongBinaryOperator divide = ScalarFunctions.binary(Binary.Kind.DIV, type);
    return fold(
        op,
        site,
        ScalarFunctions.element(type, op.kind().identity()),
        ScalarFunctions.binary(op.kind().step(), type),
        count -> {
          long divisor = type.isFloat() ? Double.doubleToRawLongBits((double) count) : count;
          return total ->
              op.kind() == Reduce.Kind.MEAN ? divide.applyAsLong(total, divisor) : total;
        });
  }

  private static boolean quantizedSum(Reduce op, Quantized q, PlanSite site) {
    Affine in = Affine.of(op.input().type());
    Affine out = q.output();
    Multiplier ratio = Multiplier.of((double) in.scale() / out.scale());
    int least = q.min();
    int most = q.max();
    return fold(
        op,
        site,
        0,
        Long::sum,
        count -> {
          Multiplier factor = op.kind() == Reduce.Kind.MEAN ? ratio.over(count) : ratio;
          return sum ->
              Math.clamp(factor.apply((int) (sum - count * in.zero())) + out.zero(), least, most);
        });
  }

  /**
   * Combines the elements along a reduction's axes.
   *
   * @param finish from how many are combined, to the function from their total to the result
   */
  private static boolean fold(
      Reduce op,
      PlanSite site,
      long identity,
      LongBinaryOperator combine,
      LongFunction<LongUnaryOperator> finish) {
    View input = axesLast(stored(op.input(), site), op.axes());
    return step(
        site,
        List.of(input),
        result -> {
          ElementCursor in = new ElementCursor(input);
          ElementCursor out = new ElementCursor(result);
          long length = input.count() / result.count();
          LongUnaryOperator finished = finish.apply(length);
          long[] chunk = new long[chunk(length)];
          for (long rows = result.count(); rows > 0; rows--) {
            long total = identity;
            for (long left = length; left > 0; left -= CHUNK) {
              in.read(chunk, chunk(left));
              for (int i = 0; i < chunk(left); i++) total = combine.applyAsLong(total, chunk[i]);
            }
            chunk[0] = finished.applyAsLong(total);
            out.write(chunk, 1);
          }
        });
  }

  private static boolean cumulative(Cumulative op, PlanSite site) {
    LongBinaryOperator combine = ScalarFunctions.binary(op.reduction().step(), op.input().dtype());
    long identity = ScalarFunctions.element(op.input().dtype(), op.reduction().identity());
    View input = stored(op.input(), site);
    UnaryOperator<View> inLines =
        view -> {
          View lines = axesLast(view, List.of(op.axis()));
          return op.reverse() ? lines.slice(-1, lines.size(-1) - 1, lines.size(-1), -1) : lines;
        };
    return step(
        site,
        List.of(input),
        result -> {
          ElementCursor in = new ElementCursor(inLines.apply(input));
          ElementCursor out = new ElementCursor(inLines.apply(result));
          long length = input.size(op.axis());
          long[] chunk = new long[chunk(length)];
          for (long lines = input.count() / length; lines > 0; lines--) {
            long total = identity;
            for (long left = length; left > 0; left -= CHUNK) {
              in.read(chunk, chunk(left));
              for (int i = 0; i < chunk(left); i++) {
                long before = total;
                total = combine.applyAsLong(total, chunk[i]);
                chunk[i] = op.exclusive() ? before : total;
              }
              out.write(chunk, chunk(left));
            }
          }
        });
  }

  private static boolean softmax(ScaledSoftmax op, Quantized q, PlanSite site) {
    UnaryOperator<long[]> function = IntegerSoftmax.ofRow(op, q);
    long least = q.min();
    long most = q.max();
    View input = stored(op.input(), site);
    return step(
        site,
        List.of(input),
        result -> {
          ElementCursor in = new ElementCursor(input);
          ElementCursor out = new ElementCursor(result);
          long[] row = new long[(int) input.size(-1)];
          for (long rows = input.count() / row.length; rows > 0; rows--) {
            in.read(row, row.length);
            long[] shares = function.apply(row);
            for (int i = 0; i < row.length; i++) row[i] = Math.clamp(shares[i], least, most);
            out.write(row, row.length);
          }
        });
  }

  /** Sums of products of 16-bit integers need 64 bits. */
  private static boolean product(MatMul op, Quantized q, PlanSite site) {
    Affine a = Affine.of(op.lhs().type());
    Affine b = Affine.of(op.rhs().type());
    Affine c = q.output();
    if (a.zero() != 0 || b.zero() != 0) return false;
    Multiplier factor = Multiplier.of((double) (a.scale() * b.scale()) / c.scale());
    long least = q.min();
    long most = q.max();
    View lhs = MatrixSteps.batched(stored(op.lhs(), site), site.extents());
    View rhs = MatrixSteps.batched(stored(op.rhs(), site), site.extents());
    lhs.extent(op.transposeLhs() ? -2 : -1).requireEqual(rhs.extent(op.transposeRhs() ? -1 : -2));
    return step(
        site,
        List.of(lhs, rhs),
        result -> {
          View rows = op.transposeLhs() ? lhs.swap(-1, -2) : lhs;
          ElementCursor left = new ElementCursor(rows);
          ElementCursor right = new ElementCursor(op.transposeRhs() ? rhs : rhs.swap(-1, -2));
          ElementCursor out = new ElementCursor(result);
          long[] row = new long[(int) rows.size(-1)];
          long[] sums = new long[(int) result.size(-1)];
          long[][] columns = new long[sums.length][row.length];
          for (long done = 0; done < result.count() / sums.length; done++) {
            if (done % rows.size(-2) == 0) {
              for (long[] column : columns) right.read(column, row.length);
            }
            left.read(row, row.length);
            for (int j = 0; j < sums.length; j++)
              sums[j] =
                  Math.clamp((long) c.zero() + factor.applyWide(dot(row, columns[j])), least, most);
            out.write(sums, sums.length);
          }
        });
  }

  private static long dot(long[] a, long[] b) {
    long sum = 0;
    for (int i = 0; i < a.length; i++) sum += a[i] * b[i];
    return sum;
  }

  /** Adds a step that fills the view of the result. */
  private static boolean step(PlanSite site, List<View> inputs, Consumer<View> fill) {
    View result = View.allocate(Encoding.of(site.result().type()), site.extents());
    site.java(
        KERNEL,
        Stream.concat(inputs.stream(), Stream.of(result)).map(View::buffer).toList(),
        () -> fill.accept(result));
    return site.is(result);
  }

  private static View stored(Value value, PlanSite site) {
    return site.storage.view(value, Encoding.of(value.type()));
  }

  private static View axesLast(View view, List<Integer> axes) {
    return view.permute(Lists.concat(Axes.others(axes, view.rank()), axes));
  }

  private static int chunk(long left) {
    return (int) Math.min(left, CHUNK);
  }
}
