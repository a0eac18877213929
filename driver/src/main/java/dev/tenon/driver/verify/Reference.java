package dev.tenon.driver.verify;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Diagnostic;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Effect;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.nn.Foreign.Custom;
import dev.tenon.core.nn.Variables.ReadVariable;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What the source gives for a series of calls, and the check of another program against that. */
public final class Reference {
  /** How often the user's inputs are given to a model that keeps state. */
  private static final int STATEFUL_CALLS = 3;

  /** A call that runs out of steps is slow, so few are tried. */
  private static final int MOST_OVERRUNS = 2;

  /** A few elements may all miss a fault, so a model that is cheap to run is called more often. */
  private static final int TINY_REPEATS = 4;

  private final Program source;
  private final Workload workload;
  private final List<RecordedCall> calls = new ArrayList<>();

  /** Why a signature has no calls, by its name. */
  private final Map<String, String> obstacles = new LinkedHashMap<>();

  private final boolean seeded;
  private List<List<List<Tensor>>> jittered = List.of();

  /**
   * Runs the source.
   *
   * @param given the user's inputs in order, for the signatures that have them; the others get
   *     seeded ones
   */
  public Reference(Program program, Map<String, List<Tensor>> given) {
    this(program, given, TINY_REPEATS);
  }

  Reference(Program program, Map<String, List<Tensor>> given, int tinyRepeats) {
    source = program.mapBodies(body -> body);
    workload = Workload.of(source);
    seeded = given.isEmpty();

    List<Explorer> explorers = new ArrayList<>();
    for (Signature signature : source.signatures()) {
      String obstacle = obstacle(signature.body());
      if (obstacle != null) obstacles.put(signature.name(), obstacle);
      else explorers.add(new Explorer(signature, given.get(signature.name())));
    }

    int rounds = Probes.Spread.values().length * (workload.isTiny() ? tinyRepeats : 1);
    try (StatefulRunner session = new StatefulRunner(source, StatefulRunner.STEP_BUDGET)) {
      // Signatures take turns, so that each sees the state that the others leave.
      for (int round = 0; round < rounds; round++) {
        Probes.Spread spread = Probes.Spread.values()[round % Probes.Spread.values().length];
        Set<Block> done = new HashSet<>();
        for (Explorer explorer : explorers) {
          // A second name for the same body needs only to be shown to lead there.
          if (done.add(explorer.signature.body()) || explorer.made == 0)
            explorer.call(session, spread);
        }
      }
      if (isStateful() && explorers.stream().anyMatch(each -> each.rejection != null))
        replay(session);
    }
    for (Explorer explorer : explorers) {
      if (explorer.made == 0)
        obstacles.put(explorer.signature.name(), requireNonNull(explorer.rejection));
    }
  }

  private boolean isStateful() {
    return !source.globals().isEmpty();
  }

  private static @Nullable String obstacle(Block body) {
    List<String> found = new ArrayList<>();
    body.walk(
        operation -> {
          if (operation.op() instanceof Custom custom)
            found.add("the custom operator " + custom.name() + " cannot run here");
          else if (operation.op().effect() == Effect.READS
              && !(operation.op() instanceof ReadVariable))
            found.add(operation.op().mnemonic() + " draws random numbers");
        });
    return found.isEmpty() ? null : found.getFirst();
  }

  /** A rejected call may have left half its writes behind, so the accepted ones run again. */
  private void replay(StatefulRunner session) {
    session.restart();
    for (int i = 0; i < calls.size(); i++) {
      RecordedCall call = calls.get(i);
      try {
        calls.set(i, run(session, call.signature(), call.inputs()));
      } catch (Refusal refusal) {
        calls.subList(i, calls.size()).clear();
      }
    }
  }

  /** With its kernels at hand, a second run of a large model costs far less than it would later. */
  private RecordedCall run(StatefulRunner session, Signature signature, List<Tensor> inputs) {
    List<Tensor> outputs = session.call(signature.body(), inputs);
    List<Tensor> nudged =
        workload.needsEngine() && !isStateful()
            ? Jitter.nudged(session, signature.body(), inputs)
            : List.of();
    return new RecordedCall(signature, inputs, outputs, nudged);
  }

  /** Looks for inputs that one signature accepts. */
  private final class Explorer {
    private final Signature signature;
    private final @Nullable List<Tensor> given;
    private final Probes probes;
    private final List<Probes.Plan> plans;
    private final SplittableRandom random = new SplittableRandom(0);
    private @Nullable String rejection;
    private int made;
    private int overruns;

    Explorer(Signature signature, @Nullable List<Tensor> given) {
      this.signature = signature;
      this.given = given;
      this.probes = new Probes(signature.body());
      this.plans = new ArrayList<>(probes.plans());
    }

    void call(StatefulRunner session, Probes.Spread spread) {
      if (given != null) {
        if (made < (isStateful() ? STATEFUL_CALLS : 1) && overruns == 0) attempt(session, given);
        return;
      }
      // Other sizes get their turn too: a size that was baked in fits only one.
      if (made == 2) {
        List<Shape> used = plans.getFirst().shapes();
        plans.sort(Comparator.comparing(plan -> plan.shapes().equals(used)));
      }
      int before = overruns;
      for (int i = 0; i < plans.size() && overruns == before && overruns < MOST_OVERRUNS; i++) {
        if (attempt(session, probes.draw(plans.get(i), spread, random))) {
          plans.addFirst(plans.remove(i));
          return;
        }
      }
    }

    private boolean attempt(StatefulRunner session, List<Tensor> inputs) {
      try {
        calls.add(run(session, signature, inputs));
        made++;
        return true;
      } catch (Refusal refusal) {
        Diagnostic cause = refusal.diagnostics().getFirst();
        boolean beyondUs = cause.code() == Code.LIMIT || cause.code() == Code.UNSUPPORTED_OP;
        if (given != null && !beyondUs)
          throw refusal.hint("give " + Setting.INPUT + " data that the model accepts");
        if (beyondUs) overruns++;
        if (rejection == null) {
          rejection =
              beyondUs
                  ? cause.message()
                  : "the source rejects seeded inputs ("
                      + cause.message()
                      + "); give real ones with "
                      + Setting.INPUT;
        }
        return false;
      }
    }
  }

  /** Makes the same calls on the program, and compares. It is read only if there are any. */
  Verdict check(Supplier<Program> program) {
    if (calls.isEmpty())
      return new Verdict.Unchecked(String.join("; ", new LinkedHashSet<>(obstacles.values())));
    List<List<Tensor>> outputs = new ArrayList<>();
    try {
      Program other = program.get().mapBodies(body -> body);
      try (StatefulRunner session = new StatefulRunner(other, 8 * StatefulRunner.STEP_BUDGET)) {
        for (RecordedCall call : calls) outputs.add(repeat(call, other, session));
      }
    } catch (Refusal refusal) {
      Diagnostic cause = refusal.diagnostics().getFirst();
      return cause.code() == Code.UNSUPPORTED_OP
          ? new Verdict.Unchecked(
              "the written file cannot run here ("
                  + cause.message().replaceFirst("^.*\\.tenon-\\S+ ", "")
                  + ")")
          : new Verdict.Differs(
              "the converted model fails where the source does not: " + cause.message());
    }
    return compare(outputs);
  }

  /** Goes by names, as a user would. A format with one entry point may call it something else. */
  static List<Tensor> repeat(RecordedCall call, Program program, StatefulRunner session) {
    Signature ours = call.signature();
    List<Signature> all = program.signatures();
    Signature theirs =
        all.stream()
            .filter(each -> each.name().equals(ours.name()) || all.size() == 1)
            .findFirst()
            .orElseThrow(() -> Code.UNKNOWN_NAME.refuse("there is no signature '%s'", ours.name()));
    if (!Set.copyOf(theirs.inputs()).equals(Set.copyOf(ours.inputs()))
        || !theirs.outputs().containsAll(ours.outputs()))
      throw Code.UNKNOWN_NAME.refuse("it maps %s to %s", theirs.inputs(), theirs.outputs());
    List<Tensor> inputs = new ArrayList<>();
    for (int i = 0; i < theirs.inputs().size(); i++) {
      Tensor input = call.inputs().get(ours.inputs().indexOf(theirs.inputs().get(i)));
      TensorType declared = theirs.body().parameters().get(i).type();
      if (!declared.mayEqual(input.type()))
        throw Code.BAD_INPUT.refuse(
            "it takes %s for '%s', not %s", declared, theirs.inputs().get(i), input.type());
      inputs.add(input.as(declared.with(input.shape())));
    }
    List<Tensor> results = session.call(theirs.body(), inputs);
    return ours.outputs().stream()
        .map(name -> results.get(theirs.outputs().indexOf(name)))
        .toList();
  }

  List<RecordedCall> calls() {
    return calls;
  }

  /** Judges the outputs that something else gave for each of the calls. */
  Verdict compare(List<List<Tensor>> outputs) {
    double error = 0;
    Set<String> covered = new HashSet<>();
    Map<String, String> doubts = new LinkedHashMap<>();
    Map<String, Double> ranges = new HashMap<>();
    Set<String> sound = new HashSet<>();
    for (RecordedCall call : calls) {
      for (int o = 0; o < call.outputs().size(); o++) {
        String output = describe(call.signature(), o);
        ranges.merge(output, Comparison.range(call.outputs().get(o)), Math::max);
        if (!Comparison.hasNaN(call.outputs().get(o))) sound.add(output);
      }
    }
    for (int c = 0; c < calls.size(); c++) {
      RecordedCall call = calls.get(c);
      for (int o = 0; o < call.outputs().size(); o++) {
        String output = describe(call.signature(), o);
        // An overflow that gives NaN in one element also spoils its neighbours in a sum.
        if (sound.contains(output) && Comparison.hasNaN(call.outputs().get(o))) continue;
        Comparison comparison =
            new Comparison(
                outputs.get(c).get(o),
                call.outputs().get(o),
                ranges.getOrDefault(output, 0.0),
                workload.accumulation());
        // The cheap measure of the model's sensitivity goes first.
        boolean agrees =
            comparison.isClose()
                || (!call.nudged().isEmpty() && comparison.isLike(call.nudged().get(o)))
                || comparison.isWithin(jittered(c, o));
        if (!agrees) return new Verdict.Differs(output + " " + comparison.describe());
        if (comparison.isTelling()) {
          covered.add(output);
          error = Math.max(error, comparison.error());
        } else {
          doubts.put(
              output,
              comparison.isClose() ? " is NaN in the source" : " changes with the least rounding");
        }
      }
    }
    List<String> gaps = new ArrayList<>();
    obstacles.forEach((name, why) -> gaps.add("in '" + name + "', " + why));
    doubts.forEach(
        (output, why) -> {
          if (!covered.contains(output))
            gaps.add(output + why + "; try real data with " + Setting.INPUT);
        });
    return covered.isEmpty() && !gaps.isEmpty()
        ? new Verdict.Unchecked(String.join("; ", gaps))
        : new Verdict.Agrees(error, coverage(), gaps);
  }

  private List<Tensor> jittered(int call, int output) {
    if (jittered.isEmpty()) jittered = Jitter.runs(source, calls);
    return jittered.stream()
        .filter(run -> call < run.size())
        .map(run -> run.get(call).get(output))
        .toList();
  }

  private String describe(Signature signature, int output) {
    String name = "the output '" + signature.outputs().get(output) + "'";
    return source.signatures().size() == 1 ? name : name + " of '" + signature.name() + "'";
  }

  private String coverage() {
    long signatures = calls.stream().map(call -> call.signature().name()).distinct().count();
    return count(calls.size(), "call")
        + " of "
        + count(signatures, "signature")
        + (seeded ? " on seeded inputs" : " with the given inputs")
        + (isStateful() ? ", carrying state" : "");
  }

  private static String count(long number, String noun) {
    return number + " " + noun + (number == 1 ? "" : "s");
  }
}
