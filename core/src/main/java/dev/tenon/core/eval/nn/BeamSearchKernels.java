package dev.tenon.core.eval.nn;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.nn.Searches.BeamSearch;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.function.DoublePredicate;
import org.jspecify.annotations.Nullable;

/** The reference kernel of the prefix beam search. All probabilities are held as logarithms. */
final class BeamSearchKernels {
  private static final double NEVER = Double.NEGATIVE_INFINITY;

  /** The probabilities that the steps so far spell a prefix, by what the last step gave. */
  private record Odds(double blank, double label, double total) {
    static final Odds NONE = new Odds(NEVER, NEVER, NEVER);

    static Odds of(double blank, double label) {
      return new Odds(blank, label, logSum(blank, label));
    }
  }

  /** A node in the tree of the label sequences that have been in the beam. */
  private static final class Prefix {
    final @Nullable Prefix parent;
    final int label;
    final Map<Integer, Prefix> children = new HashMap<>();
    Odds before = Odds.NONE;
    Odds now = Odds.NONE;

    Prefix(@Nullable Prefix parent, int label) {
      this.parent = parent;
      this.label = label;
    }

    boolean isInBeam() {
      return now.total > NEVER;
    }

    /** A label that repeats the last one is new only after a blank. */
    double extendedBy(int next) {
      return next == label ? before.blank : before.total;
    }

    List<Integer> labels(boolean mergeRepeated) {
      List<Integer> labels = new ArrayList<>();
      for (Prefix at = this; at.parent != null; at = at.parent) {
        if (!mergeRepeated || at.label != at.parent.label) labels.add(at.label);
      }
      return labels.reversed();
    }
  }

  private static final Comparator<Prefix> RISING =
      Comparator.comparingDouble(prefix -> prefix.now.total);

  private BeamSearchKernels() {}

  @Evaluates
  static List<Tensor> beamSearch(BeamSearch op, List<TensorType> types) {
    Tensor logits = op.logits().tensor();
    long steps = logits.shape().size(0);
    long batch = logits.shape().size(1);
    List<Prefix> best = new ArrayList<>();
    for (long item = 0; item < batch; item++) {
      long length = op.lengths().tensor().getLong(item);
      if (length > steps)
        throw Code.BAD_INPUT.refuse(
            "a sequence of %d steps is longer than the %d that there are", length, steps);
      Prefix root = new Prefix(null, -1);
      root.now = Odds.of(0, NEVER);
      List<Prefix> beam = List.of(root);
      for (long t = 0; t < length; t++)
        beam = advance(beam, logSoftmax(logits, t * batch + item), op.width());
      if (beam.size() < op.paths())
        throw Code.BAD_INPUT.refuse(
            "the beam search found %d paths, but %d are wanted", beam.size(), op.paths());
      best.addAll(beam.subList(0, op.paths()));
    }
    List<List<Integer>> paths = best.stream().map(each -> each.labels(op.mergeRepeated())).toList();
    return List.of(
        Tensor.ofLongs(
            types.get(0),
            i -> {
              List<Integer> path = paths.get((int) (i / steps));
              return i % steps < path.size() ? path.get((int) (i % steps)) : -1;
            }),
        Tensor.ofDoubles(types.get(1), i -> best.get((int) i).now.total));
  }

  /** One step, from a beam to the next. Both have their likeliest prefix first. */
  private static List<Prefix> advance(List<Prefix> beam, double[] scores, int width) {
    int blank = scores.length - 1;
    for (Prefix each : beam) each.before = each.now;
    for (Prefix each : beam) {
      double label = each.before.label;
      if (each.parent != null) {
        if (each.parent.isInBeam()) label = logSum(label, each.parent.extendedBy(each.label));
        label += scores[each.label];
      }
      each.now = Odds.of(each.before.total + scores[blank], label);
    }
    PriorityQueue<Prefix> next = new PriorityQueue<>(RISING);
    next.addAll(beam);
    DoublePredicate enters =
        total -> total > (next.size() < width ? NEVER : next.element().now.total);
    for (Prefix each : beam) {
      if (!enters.test(each.before.total)) continue;
      for (int label = 0; label < blank; label++) {
        Prefix child = each.children.get(label);
        if (child != null && child.isInBeam()) continue;
        double total = each.extendedBy(label) + scores[label];
        if (enters.test(total)) {
          if (next.size() == width) next.remove().now = Odds.NONE;
          child = each.children.computeIfAbsent(label, key -> new Prefix(each, key));
          child.now = Odds.of(NEVER, total);
          next.add(child);
        } else if (child != null) {
          // As in TensorFlow, a prefix that was pushed out during this step grows no further.
          child.before = Odds.NONE;
        }
      }
    }
    return next.stream().sorted(RISING.reversed()).toList();
  }

  private static double[] logSoftmax(Tensor logits, long row) {
    double[] scores = new double[Limit.narrow(logits.shape().size(2))];
    Arrays.setAll(scores, i -> logits.getDouble(row * scores.length + i));
    double total = Arrays.stream(scores).reduce(NEVER, BeamSearchKernels::logSum);
    return Arrays.stream(scores).map(score -> score - total).toArray();
  }

  private static double logSum(double a, double b) {
    double most = Math.max(a, b);
    return most == NEVER ? NEVER : most + Math.log1p(Math.exp(Math.min(a, b) - most));
  }
}
