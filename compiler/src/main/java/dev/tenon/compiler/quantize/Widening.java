package dev.tenon.compiler.quantize;

import dev.tenon.compiler.quantize.calibrate.Distribution;
import dev.tenon.compiler.quantize.calibrate.Histogram.Bin;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Weighted;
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
 * residual stream with its norms, an activation with a few very loud neurons, and attention whose
 * logits span a wide range or which is spread thinly over many keys. Layers with weights are never
 * among them; {@link Smoothing} fits those to their wider neighbours.
 */
final class Widening {
  /** The relative error that all the roundings along one stream may add together. */
  private static final double MOST_STREAM_NOISE = 0.15;

  /** The relative error that rounding one activation may add. */
  private static final double MOST_ACTIVATION_NOISE = 0.2;

  /** Rounding logits by this step changes each probability by about a tenth. */
  private static final double MOST_LOGIT_STEP = 0.35;

  /** How many scales, masks and reshapes may lie between a product and its softmax. */
  private static final int MOST_LOGIT_OPS = 6;

  private static final double PROBABILITY_STEP = 1.0 / 256;

  /** The share of all attention that may lie in probabilities too faint for 8 bits. */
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
      if (!isRoot(operation) || visited.contains(operation)) continue;
      Set<Operation> stream = widening.stream(operation);
      visited.addAll(stream);
      if (widening.noise(stream) > MOST_STREAM_NOISE) widening.wide.addAll(stream);
    }
    // The first 16-bit ops cost a model much of its speed, so one that has none yet gives them only
    // to probabilities that would round to 0.
    double faint = widening.wide.isEmpty() ? PROBABILITY_STEP / 2 : PROBABILITY_STEP;
    for (Operation operation : evidence.flow().operations()) {
      widening.activation(operation);
      if (!Dataflow.isSoftmax(operation)) continue;
      widening.logits(operation);
      widening.probabilities(operation, faint);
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
      squares += Math.pow(noise(operation.result()), 2);
    }
    return Math.sqrt(squares);
  }

  private double noise(Value value) {
    Distribution seen = evidence.seen(value).orElse(null);
    if (seen == null || seen.channels() == 1) return 0;
    double step = Range.wholeStep(DType.I8, seen.min(), seen.max());
    double spread = seen.magnitudeQuantile(0.5) / NORMAL_MEDIAN;
    return spread > 0 ? step / Math.sqrt(12) / spread : 0;
  }

  /**
   * Widens the activation before a layer that adds to a wide stream. A few neurons there may fire
   * far louder than the rest, and only a 16-bit tensor can be smoothed.
   */
  private void activation(Operation layer) {
    if (!(layer.op() instanceof Weighted weighted)
        || !wide.containsAll(flow.readers(layer.result()))) return;
    Operation activation = weighted.input().operation();
    if (activation != null
        && (activation.op() instanceof Unary || activation.op() instanceof Binary)
        && noise(weighted.input()) > MOST_ACTIVATION_NOISE
        && canWiden.test(activation)) wide.add(activation);
  }

  /** Widens attention from its first product to its softmax, if 8 bits would blur the logits. */
  private void logits(Operation softmax) {
    List<Operation> path = pathFromProduct(softmax, MOST_LOGIT_OPS);
    if (path.isEmpty()) return;
    double step =
        evidence
            .seen(path.getFirst().result())
            .map(seen -> Range.wholeStep(DType.I8, seen.min(), seen.max()))
            .orElse(0.0);
    if (step > MOST_LOGIT_STEP && path.stream().allMatch(canWiden)) wide.addAll(path);
  }

  /** The operations from a matrix product to this one, through scales, masks and reshapes. */
  private static List<Operation> pathFromProduct(Operation last, int most) {
    if (last.op() instanceof MatMul) return List.of(last);
    Op op = last.op();
    boolean passes =
        Dataflow.isSoftmax(last)
            || op instanceof Binary
            || op instanceof Select
            || op instanceof Op.Moves;
    for (Value operand : passes && most > 0 ? last.operands() : List.<Value>of()) {
      Operation producer = operand.operation();
      List<Operation> path =
          producer == null || !Dataflow.isReal(operand)
              ? List.of()
              : pathFromProduct(producer, most - 1);
      if (!path.isEmpty()) return Lists.concat(path, List.of(last));
    }
    return List.of();
  }

  /** Widens a softmax and the product that it weights, if 8 bits would lose much of it. */
  private void probabilities(Operation softmax, double faint) {
    if (evidence.seen(softmax.result()).map(seen -> shareBelow(faint, seen)).orElse(0.0)
        <= MOST_FAINT_SHARE) return;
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

  private static double shareBelow(double limit, Distribution probabilities) {
    double faint = 0;
    double all = Double.MIN_NORMAL;
    for (Bin bin : probabilities.bins()) {
      all += bin.count() * bin.value();
      if (bin.value() < limit) faint += bin.count() * bin.value();
    }
    return faint / all;
  }
}
