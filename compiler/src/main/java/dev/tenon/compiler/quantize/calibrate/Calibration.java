package dev.tenon.compiler.quantize.calibrate;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.eval.Probe;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** Runs samples through a program with a probe on each thing that the quantizer asked about. */
public final class Calibration {
  /** From this size, the engine finds a tensor's extremes, which it does far faster than Java. */
  private static final long LEAST_REDUCED = 8192;

  /** Rows of up to this many elements are long enough for its vectors. */
  private static final long ROW = 256;

  private final Program program;
  private final Statistics statistics;
  private final Map<Value, List<Consumer<Tensor>>> observers = new HashMap<>();

  /** These see only the greatest and least elements of a value's channels. */
  private final Map<Value, List<Consumer<Tensor>>> extremes = new HashMap<>();

  /** What is observed goes into {@code statistics}. */
  public Calibration(Program program, Statistics statistics) {
    this.program = program;
    this.statistics = statistics;
  }

  public void watch(String key, Value value) {
    Shape shape = value.shape();
    if (shape.isStatic() && shape.count() >= LEAST_REDUCED && shape.count() >= 8 * shape.size(-1)) {
      observe(value, tensor -> distribution(key, shape).countSome(tensor));
      extremes
          .computeIfAbsent(value, _ -> new ArrayList<>())
          .add(rows -> distribution(key, shape).observeExtremes(rows));
    } else {
      observe(value, tensor -> distribution(key, shape).observe(tensor));
    }
  }

  /** Watches the greatest element of each row. */
  public void watchPeaks(String key, Value value) {
    observe(value, tensor -> distribution(key, Shape.SCALAR).observe(peaks(tensor)));
  }

  /** Watches a layer's input, with products over spans of this many columns. */
  public void watch(String key, Patches patches, int span) {
    observe(
        patches.layer().input(),
        tensor ->
            statistics
                .layers
                .computeIfAbsent(key, _ -> new Moments(patches.groups(), patches.depth(), span))
                .observe(patches, tensor));
  }

  private Distribution distribution(String key, Shape shape) {
    return statistics.tensors.computeIfAbsent(key, _ -> new Distribution(shape));
  }

  void observe(Value value, Consumer<Tensor> observer) {
    observers.computeIfAbsent(value, _ -> new ArrayList<>()).add(observer);
  }

  private static Tensor peaks(Tensor rows) {
    float[] all = rows.toFloats();
    int depth = (int) Math.max(1, rows.shape().size(-1));
    float[] peaks = new float[all.length / depth];
    for (int row = 0; row < peaks.length; row++) {
      float peak = all[row * depth];
      for (int i = row * depth; i < (row + 1) * depth; i++) {
        if (all[i] > peak) peak = all[i];
      }
      peaks[row] = peak;
    }
    return Tensor.floats(Shape.of(peaks.length), peaks);
  }

  /**
   * Streams the samples, if there is anything to watch. They may be run again for another program.
   */
  public void run(Sample.Source samples, Host host) {
    if (observers.isEmpty()) return;
    Program probed = program.mapBodies(body -> new Probing(body).copy(body, body.parameterTypes()));
    host.use(
        new State(probed.globals()),
        runner -> {
          statistics.samples = 0;
          samples.forEach(
              sample -> {
                sample.run(probed, runner);
                statistics.samples++;
              });
        });
  }

  /** A result is probed as soon as it is made, and a parameter before its first use. */
  private final class Probing extends Copier {
    private final Map<Value, Operation> firstUser = new HashMap<>();

    Probing(Block body) {
      body.walk(user -> user.operands().forEach(operand -> firstUser.putIfAbsent(operand, user)));
    }

    @Override
    public void copy(Operation operation, Builder b) {
      operation.operands().stream()
          .distinct()
          .filter(operand -> operand.operation() == null && firstUser.get(operand) == operation)
          .forEach(operand -> probe(operand, b));
      super.copy(operation, b);
      operation.results().forEach(result -> probe(result, b));
    }

    private void probe(Value value, Builder b) {
      if (observers.containsKey(value)) show(copyOf(value), observers.get(value), b);
      if (extremes.containsKey(value)) show(extremesOf(copyOf(value), b), extremes.get(value), b);
    }

    private static void show(Value value, List<Consumer<Tensor>> observers, Builder b) {
      b.emitAll(new Probe(value, tensor -> observers.forEach(each -> each.accept(tensor))));
    }

    private static Value extremesOf(Value value, Builder b) {
      long count = value.shape().count();
      long channels = value.shape().size(-1);
      long row = Math.max(1, ROW / channels) * channels;
      while (count % row != 0) row -= channels;
      Value rows = b.reshape(value, count / row, row);
      return b.concat(
          Stream.of(Reduce.Kind.MAX, Reduce.Kind.MIN)
              .map(kind -> b.reduce(kind, rows, List.of(0), true))
              .toList(),
          0);
    }
  }
}
