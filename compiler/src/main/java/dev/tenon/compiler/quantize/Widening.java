package dev.tenon.compiler.quantize;

import dev.tenon.compiler.quantize.calibrate.Distribution;
import dev.tenon.compiler.quantize.calibrate.Histogram.Bin;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.DType;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;

/**
 * Finds the parts of an int8 transformer that 8 bits cannot hold, and that therefore take 16: a
 * residual stream with its norms, and attention that is spread thinly over many keys. Layers with
 * weights are never among them; {@link Smoothing} fits those to their wider neighbours.
 */
final class Widening {
  /** The relative error that all the roundings along one stream may add together. */
  private static final double MOST_STREAM_NOISE = 0.15;

  /** The share of all attention that may lie in probabilities below the first 8-bit level. */
  private static final double MOST_FAINT_SHARE = 0.05;

  /** The median magnitude of normal numbers, in standard deviations. */
  private static final double NORMAL_MEDIAN = 0.6745;

  private final Evidence evidence;
  private final Dataflow flow;
  private final Predicate<Operation> canWiden;
  private final Set<Operation> wide = new HashSet<>();

  private Widening(Evidence evidence, Predicate<Operation> canWiden) {
    this.evidence = evidence;
    this.flow = evidence.flow();
    this.canWiden = canWiden;
  }

  /** Of the operations that {@code canWiden} accepts, those that need it. */
  static Set<Operation> of(Evidence evidence, Predicate<Operation> canWiden) {
    Widening widening = new Widening(evidence, canWiden);
    Set<Operation> visited = new HashSet<>();
    for (Operation operation : evidence.flow().operations()) {
      if (Dataflow.isSoftmax(operation)) widening.attention(operation);
      if (!isRoot(operation) || visited.contains(operation)) continue;
      Set<Operation> stream = widening.stream(operation);
      visited.addAll(stream);
      if (widening.noise(stream) > MOST_STREAM_NOISE) widening.wide.addAll(stream);
    }
    return widening.wide;
  }

  private static boolean isRoot(Operation operation) {
    return operation.op() instanceof Unary unary && unary.kind() == Unary.Kind.RSQRT;
  }

  /** All that is connected to a norm's reciprocal root without passing through a layer. */
  private Set<Operation> stream(Operation root) {
    Set<Operation> stream = new LinkedHashSet<>();
    Deque<Operation> open = new ArrayDeque<>(List.of(root));
    while (!open.isEmpty()) {
      Operation next = open.remove();
      if (!carries(next) || !canWiden.test(next) || !stream.add(next)) continue;
      for (Value operand : next.operands()) {
        if (Dataflow.isReal(operand) && operand.operation() != null) open.add(operand.operation());
      }
      next.results().forEach(result -> open.addAll(flow.readers(result)));
    }
    return stream;
  }

  private static boolean carries(Operation operation) {
    return operation.results().stream().allMatch(Dataflow::isReal)
        && switch (operation.op()) {
          case Binary binary ->
              Set.of(Binary.Kind.ADD, Binary.Kind.SUB, Binary.Kind.MUL).contains(binary.kind());
          case Reduce reduce -> reduce.kind() == Reduce.Kind.MEAN;
          // A table of embeddings would be twice as large.
          case Op.Moves moves -> !moves.data().stream().allMatch(Value::isConstant);
          default -> isRoot(operation);
        };
  }

  /**
   * Estimates what rounding each sum of a stream to 8 bits would add. It is measured against the
   * median, since a few outlying channels can hold most of the RMS and little of the meaning.
   */
  private double noise(Set<Operation> stream) {
    double squares = 0;
    for (Operation operation : stream) {
      if (!(operation.op() instanceof Binary binary) || binary.kind() == Binary.Kind.MUL) continue;
      Distribution seen = evidence.seen(operation.result()).orElse(null);
      if (seen == null || seen.channels() == 1) continue;
      double step = Range.wholeStep(DType.I8, seen.min(), seen.max());
      double spread = seen.magnitudeQuantile(0.5) / NORMAL_MEDIAN;
      if (spread > 0) squares += step * step / 12 / (spread * spread);
    }

    return Math.sqrt(squares);
  }

  /** Widens a softmax and the product that it weights, if 8 bits would lose much of it. */
  private void attention(Operation softmax) {
    if (evidence.seen(softmax.result()).map(Widening::faintShare).orElse(0.0) <= MOST_FAINT_SHARE)
      return;
    List<Operation> path = new ArrayList<>(List.of(softmax));
    do {
      List<Operation> users =
          flow.readers(path.getLast().result()).stream()
              .filter(user -> !(user.op() instanceof Compare))
              .toList();
      if (users.size() != 1 || users.getFirst().results().size() != 1) return;
      path.addAll(users);
    } while (path.getLast().op() instanceof Op.Moves || path.getLast().op() instanceof Select);
    if (path.getLast().op() instanceof MatMul && path.stream().allMatch(canWiden))
      wide.addAll(path);
  }

  private static double faintShare(Distribution probabilities) {
    double faint = 0;
    double all = Double.MIN_NORMAL;
    for (Bin bin : probabilities.bins()) {
      all += bin.count() * bin.value();
      if (bin.value() < 1.0 / 256) faint += bin.count() * bin.value();
    }
    return faint / all;
  }
}
