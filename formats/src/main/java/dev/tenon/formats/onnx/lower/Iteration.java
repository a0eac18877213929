package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ControlFlow;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.onnx.graph.BranchConflict;
import dev.tenon.formats.onnx.graph.OnnxValue;
import dev.tenon.formats.onnx.graph.Structure;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * A loop that carries ONNX values and collects one row of each scan output in every pass. {@code
 * Loop}, {@code Scan} and the ops over sequences are all built with it.
 *
 * <p>What the loop must carry is only seen by building its body. So it is built on a guess, and
 * built again whenever the body shows that the guess was too narrow.
 */
final class Iteration {
  /**
   * What one pass gives.
   *
   * @param proceed a bool scalar
   */
  record Pass(Value proceed, List<OnnxValue> state, List<Value> rows) {}

  /** Builds one pass. The counter is an i32 scalar. */
  interface Step {
    Pass build(Builder b, Value counter, List<OnnxValue> state);
  }

  /** The last state, and each scan output with its rows along the first axis. */
  record Result(List<OnnxValue> state, List<Value> stacks) {}

  private static final class GuessTooNarrow extends RuntimeException {}

  private static final int MOST_UNROLLED = 16;

  private final Value count;
  private final Step step;
  private List<Structure> structures;
  private List<TensorType> rows = List.of();

  /** Whether all passes run. Rows of a fixed shape are then written in place. */
  private boolean counted;

  private Iteration(Value count, boolean counted, List<OnnxValue> state, Step step) {
    this.count = count;
    this.counted = counted;
    this.step = step;
    structures = state.stream().map(Structure::of).toList();
  }

  /** Runs up to {@code count} passes, the first only if {@code proceed} holds. */
  static Result run(Builder b, Value count, Value proceed, List<OnnxValue> state, Step step) {
    boolean counted = isTrue(proceed) && !count.isAll(Integer.MAX_VALUE);
    Iteration loop = new Iteration(count, counted, state, step);
    while (true) {
      try {
        return loop.build(b, proceed, state);
      } catch (GuessTooNarrow _) {
        // The guess has been widened, which can only happen a few times for each value.
      } catch (Refusal | BranchConflict obstacle) {
        return unrolled(b, count, proceed, state, step).orElseThrow(() -> obstacle);
      }
    }
  }

  /** Runs exactly {@code count} passes. */
  static Result run(Builder b, Value count, List<OnnxValue> state, Step step) {
    return run(b, count, b.scalar(DType.BOOL, 1), state, step);
  }

  /**
   * Writes out each pass of a short loop of fixed length. That serves a loop whose values change
   * their rank from pass to pass, such as the one that PyTorch exports for {@code as_strided}.
   */
  private static Optional<Result> unrolled(
      Builder b, Value count, Value proceed, List<OnnxValue> state, Step step) {
    long passes = count.isConstant() ? count.tensor().toLongs()[0] : 0;
    if (passes < 1 || passes > MOST_UNROLLED) return Optional.empty();
    List<List<Value>> rows = new ArrayList<>();
    Pass pass = new Pass(proceed, state, List.of());
    for (int counter = 0; counter < passes; counter++) {
      if (!isTrue(pass.proceed())) return Optional.empty();
      pass = step.build(b, b.index(counter), pass.state());
      rows.add(pass.rows().stream().map(row -> b.expandDims(row, 0)).toList());
    }
    List<Value> stacks =
        IntStream.range(0, pass.rows().size())
            .mapToObj(i -> b.concat(rows.stream().map(each -> each.get(i)).toList(), 0))
            .toList();
    return Optional.of(new Result(pass.state(), stacks));
  }

  private static boolean isTrue(Value flag) {
    return flag.isConstant() && flag.tensor().getBoolean(0);
  }

  /** The carried tensors are the counter, whether to go on, the stacks, and then the state. */
  private Result build(Builder b, Value proceed, List<OnnxValue> state) {
    List<Value> initial = new ArrayList<>(List.of(b.index(0), proceed));
    rows.forEach(row -> initial.add(emptyStack(row, b)));
    initial.addAll(Structure.flatten(structures, state, b));
    // A body may be invalid for a first value that is empty, and valid once its sizes are open.
    List<TensorType> widest =
        initial.stream()
            .map(x -> x.shape().product().is(0) ? x.type().with(Shape.unknown(x.rank())) : x.type())
            .toList();
    List<Value> last =
        Regions.loop(
            b,
            initial,
            widest,
            (on, carried) -> {
              Value more = on.less(carried.getFirst(), count);
              return List.of(counted ? more : on.and(more, carried.get(1)));
            },
            this::pass);
    return new Result(state(last), last.subList(2, 2 + rows.size()));
  }

  private List<OnnxValue> state(List<Value> carried) {
    return Structure.rebuild(structures, carried.listIterator(2 + rows.size()));
  }

  private List<Value> pass(Builder b, List<Value> carried) {
    Value counter = carried.getFirst();
    Pass pass = step.build(b, counter, state(carried));
    widen(pass, b);
    List<Value> next =
        new ArrayList<>(List.of(b.add(counter, 1), counted ? carried.get(1) : pass.proceed()));
    for (int i = 0; i < rows.size(); i++)
      next.add(append(carried.get(2 + i), counter, pass.rows().get(i), rows.get(i), b));
    next.addAll(Structure.flatten(structures, pass.state(), b));
    return next;
  }

  private void widen(Pass pass, Builder b) {
    List<Structure> wider = Structure.join(structures, pass.state(), b);
    List<TensorType> seen = pass.rows().stream().map(Value::type).toList();
    List<TensorType> widerRows = rows.isEmpty() ? seen : ControlFlow.join(rows, seen);
    boolean stillCounted = counted && isTrue(pass.proceed());
    if (wider.equals(structures) && widerRows.equals(rows) && stillCounted == counted) return;
    structures = wider;
    rows = widerRows;
    counted = stillCounted;
    throw new GuessTooNarrow();
  }

  private boolean isInPlace(TensorType row) {
    return counted && row.shape().isStatic() && row.dtype() != DType.STRING;
  }

  private Value emptyStack(TensorType row, Builder b) {
    long[] sizes =
        Arrays.stream(row.shape().partialSizes()).map(size -> Math.max(size, 0)).toArray();
    if (!isInPlace(row)) return b.zeros(row.dtype(), Shape.of(sizes).insert(0, Dim.of(0)));
    boolean isSize = count.contents().getFirst().surelyAtLeast(0);
    Value length = isSize ? count : b.max(count, b.index(0));
    return b.broadcastTo(b.scalar(row.dtype(), 0), b.vector(length, b.indices(sizes)));
  }

  private Value append(Value stack, Value counter, Value row, TensorType type, Builder b) {
    Value one = b.expandDims(row, 0);
    if (isInPlace(type))
      return b.emit(new UpdateSlice(stack, one, b.perAxis(one.rank(), 0, counter, 0)));
    // The stack is empty before the first pass, and so can take on the open sizes of the row.
    Value sofar =
        type.shape().isStatic() ? stack : b.reshape(stack, b.vector(counter, b.shapeOf(row)));
    return b.concat(List.of(sofar, one), 0);
  }
}
