package dev.tenon.compiler.quantize.search;

import static java.util.Objects.requireNonNull;

import dev.tenon.compiler.quantize.calibrate.Host;
import dev.tenon.compiler.quantize.calibrate.Sample;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.Frame;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.DoubleSummaryStatistics;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.IntPredicate;
import org.jspecify.annotations.Nullable;

/** Runs candidates on held-out samples, and compares their outputs with the float model's. */
public final class CandidateEvaluator {
  /**
   * Standard errors between the measured error and its bound. There are this many because a few
   * samples near a decision hold most of a classifier's error, and because a search favours the
   * candidates that were lucky.
   */
  private static final double CAUTION = 4;

  /** A loop that runs this many times as long as in floats is taken never to end. */
  private static final long MOST_LOOP_GROWTH = 100;

  private final List<Sample> samples;
  private final Host host;
  private final List<Map<String, Tensor>> expected;
  private final Map<String, List<Part>> parts;
  private final Map<String, OutputKind> kinds;
  private final long mostSteps;

  public CandidateEvaluator(Program model, List<Sample> samples, Host host) {
    this.samples = samples;
    this.host = host;
    expected = new ArrayList<>();
    State state = new State(model.globals());
    host.use(
        state, runner -> samples.forEach(sample -> expected.add(outputs(model, sample, runner))));
    // A format may spell as a loop what was none in the model.
    mostSteps = state.steps() == 0 ? Long.MAX_VALUE : MOST_LOOP_GROWTH * (state.steps() + 1000);
    parts = new HashMap<>();
    kinds = new HashMap<>();
    Set<String> probabilities = new HashSet<>();
    for (Signature signature : model.signatures()) {
      for (int i = 0; i < signature.outputs().size(); i++) {
        String name = signature.outputs().get(i);
        OutputKind kind = OutputKind.of(signature.body().results().get(i), signature.body());
        kinds.putIfAbsent(name, kind);
        kinds.put(signature.name() + "/" + name, kind);
        if (Part.isProbability(signature.body().results().get(i)))
          probabilities.addAll(List.of(name, signature.name() + "/" + name));
      }
    }
    Map<String, List<Tensor>> values = new HashMap<>();
    for (Map<String, Tensor> outputs : expected) {
      outputs.forEach(
          (name, value) -> {
            if (value.type().expressed().isFloat() && !probabilities.contains(name))
              values.computeIfAbsent(name, _ -> new ArrayList<>()).add(value);
          });
    }
    values.forEach((name, all) -> parts.put(name, Part.of(all)));
  }

  private CandidateEvaluator(CandidateEvaluator whole, int count) {
    samples = whole.samples.subList(0, count);
    expected = whole.expected.subList(0, count);
    host = whole.host;
    parts = whole.parts;
    kinds = whole.kinds;
    mostSteps = whole.mostSteps;
  }

  public int samples() {
    return samples.size();
  }

  /** A quicker judge, with at most this many of the samples. */
  public CandidateEvaluator limitedTo(int most) {
    return new CandidateEvaluator(this, Math.min(most, samples.size()));
  }

  private static Map<String, Tensor> outputs(Program program, Sample sample, Frame.Runner runner) {
    Map<String, Tensor> named = new LinkedHashMap<>();
    // A format with one entry point may call it something else.
    boolean lone = program.signatures().size() == 1 && sample.arguments().size() == 1;
    Sample call =
        lone
            ? new Sample(
                Map.of(
                    program.signatures().getFirst().name(),
                    sample.arguments().values().iterator().next()))
            : sample;
    call.run(program, runner)
        .forEach(
            (signature, results) -> {
              for (int i = 0; i < results.size(); i++) {
                named.put(
                    (sample.arguments().size() > 1 ? signature.name() + "/" : "")
                        + signature.outputs().get(i),
                    results.get(i));
              }
            });
    return named;
  }

  /** The candidate may take and give quantized tensors for the float model's. */
  public Fidelity measure(Program candidate) {
    State state = new State(candidate.globals());
    state.allowSteps(mostSteps);
    try {
      return measure(candidate, state);
    } catch (Refusal refusal) {
      if (state.steps() > mostSteps) return Fidelity.ENDLESS;
      throw refusal;
    }
  }

  private Fidelity measure(Program candidate, State state) {
    Map<String, List<Tally>> byOutput = new LinkedHashMap<>();
    host.use(
        state,
        runner -> {
          for (int i = 0; i < samples.size(); i++) {
            Map<String, Tensor> got = outputs(candidate, samples.get(i), runner);
            expected
                .get(i)
                .forEach(
                    (name, want) -> {
                      if (want.dtype() != DType.STRING)
                        byOutput
                            .computeIfAbsent(name, this::tallies)
                            .forEach(tally -> tally.add(requireNonNull(got.get(name), name), want));
                    });
          }
        });
    List<Tally> tallies = byOutput.values().stream().flatMap(List::stream).toList();
    Map<Measure, DoubleSummaryStatistics> rows = new EnumMap<>(Measure.class);
    for (Tally tally : tallies)
      tally.rows.forEach(
          (measure, own) ->
              rows.computeIfAbsent(measure, _ -> new DoubleSummaryStatistics()).combine(own));
    Map<Measure, Double> measures = new EnumMap<>(Measure.class);
    rows.forEach((measure, all) -> measures.put(measure, all.getAverage()));
    Tally worst =
        tallies.stream()
            .max(Comparator.comparingDouble(tally -> tally.error(0)))
            .orElseGet(() -> new Tally("", OutputKind.OTHER, null));
    return new Fidelity(
        worst.error(0),
        tallies.stream().mapToDouble(tally -> tally.error(CAUTION)).max().orElse(0),
        tallies.stream().mapToDouble(tally -> tally.first).max().orElse(0),
        worst.output,
        worst.part == null ? "" : worst.part.describe(),
        worst.kind == OutputKind.IDS,
        measures,
        samples.size());
  }

  private List<Tally> tallies(String output) {
    OutputKind kind = kinds.getOrDefault(output, OutputKind.OTHER);
    List<Tally> tallies = new ArrayList<>(List.of(new Tally(output, kind, null)));
    parts
        .getOrDefault(output, List.of())
        .forEach(part -> tallies.add(new Tally(output, kind, part)));
    return tallies;
  }

  /** The sums for one output, or for a part of it. */
  private static final class Tally {
    private final String output;
    private final @Nullable Part part;
    private double signal;
    private double error;
    private double errorSquares;
    private double first;
    private int samples;
    private final OutputKind kind;
    private final Map<Measure, DoubleSummaryStatistics> rows = new EnumMap<>(Measure.class);

    Tally(String output, OutputKind kind, @Nullable Part part) {
      this.kind = kind;
      this.output = output;
      this.part = part;
    }

    void add(Tensor got, Tensor want) {
      IntPredicate counts = part == null ? _ -> true : part.in(want.shape());
      samples++;
      double[] wanted = numbers(want);
      // Where the data decides an output's size, what is missing or extra counts as wholly wrong.
      double[] given = numbers(got);
      double own = 0;
      for (int i = 0; i < Math.max(wanted.length, given.length); i++) {
        double x = i < wanted.length ? wanted[i] : 0;
        if (!Double.isFinite(x) || !counts.test(i)) continue;
        double miss = (i < given.length ? given[i] : 0) - x;
        if (kind == OutputKind.IDS) {
          signal++;
          if (miss != 0 || i >= Math.min(wanted.length, given.length)) own++;
        } else {
          signal += x * x;
          own += Double.isNaN(miss) ? Double.POSITIVE_INFINITY : miss * miss;
        }
      }
      error += own;
      errorSquares += own * own;
      if (part != null) return;
      if (samples == 1) first = error(0);
      int length = want.shape().rank() == 0 ? 1 : (int) want.shape().size(-1);
      double[] aligned = got.shape().equals(want.shape()) ? given : new double[wanted.length];
      for (Measure measure : kind.measures) {
        for (int at = 0; at < wanted.length; at += length)
          rows.computeIfAbsent(measure, _ -> new DoubleSummaryStatistics())
              .accept(measure.ofRow(aligned, wanted, at, at + length));
      }
    }

    private static double[] numbers(Tensor tensor) {
      return tensor.dequantized().toDoubles();
    }

    /** The relative error, with its sum of squares raised by some standard errors. */
    double error(double deviations) {
      if (error == 0 || Double.isInfinite(error)) return error;
      double spread =
          samples < 2
              ? error
              : Math.sqrt(
                  Math.max(0, errorSquares - error * error / samples) * samples / (samples - 1));
      double share = (error + deviations * spread) / signal;
      return kind == OutputKind.IDS ? share : Math.sqrt(share);
    }
  }
}
