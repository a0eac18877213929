package dev.tenon.compiler.quantize;

import static java.util.Objects.requireNonNull;

import dev.tenon.compiler.quantize.calibrate.Calibration;
import dev.tenon.compiler.quantize.calibrate.Entry;
import dev.tenon.compiler.quantize.calibrate.Entry.Kind;
import dev.tenon.compiler.quantize.calibrate.Fingerprints;
import dev.tenon.compiler.quantize.calibrate.Host;
import dev.tenon.compiler.quantize.calibrate.Sample;
import dev.tenon.compiler.quantize.calibrate.Statistics;
import dev.tenon.compiler.quantize.calibrate.Witness;
import dev.tenon.compiler.raise.Raising;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Ties stored statistics to the source model, so that they serve however it is optimized.
 *
 * <p>Statistics are kept under the labels of one optimized program. A file therefore also has a
 * {@link Witness} for each entry, and the ranges of the source's own tensors. On reading, each
 * tensor of today's program is looked up by its witness; by {@link Namesakes} where there is none,
 * as in a file of version 1; and by {@link Derivation} from its neighbours if the file does not
 * have it. What is still unknown stays in floats.
 */
public final class Portability {
  private final Program source;
  private final Quantizer quantizer;
  private final Host host;
  private final Fingerprints fingerprints;
  private final List<Watchlist> watchlists;
  private final Map<Entry, Witness> witnesses = new LinkedHashMap<>();

  /** The quantizer's model is the source, optimized. */
  public Portability(Program source, Quantizer quantizer, Host host) {
    this.source = source;
    this.quantizer = quantizer;
    this.host = host;
    fingerprints = new Fingerprints(quantizer.fingerprint(), Fingerprints.Source.of(source));
    watchlists = List.of(quantizer.watchlist(DType.I8), quantizer.watchlist(DType.I16));
    for (Watchlist list : watchlists) {
      Map<Entry, Value> values = list.entries();
      values.keySet().removeAll(witnesses.keySet());
      if (witnesses.isEmpty()) values.putAll(outputs(list.program()));
      witnesses.putAll(Witness.take(list.program(), values, host));
    }
  }

  /** An output's key has the inputs' types, since other shapes give other seeded inputs. */
  private static Map<Entry, Value> outputs(Program program) {
    Map<Entry, Value> outputs = new LinkedHashMap<>();
    for (Signature signature : program.signatures()) {
      List<String> inputs =
          signature.body().parameterTypes().stream()
              .map(type -> Arrays.toString(type.shape().partialSizes()))
              .sorted()
              .toList();
      for (int i = 0; i < signature.outputs().size(); i++) {
        Value result = signature.body().results().get(i);
        if (result.dtype().isFloat())
          outputs.put(
              new Entry(Kind.OUTPUT, signature.name() + inputs + signature.outputs().get(i)),
              result);
      }
    }
    return outputs;
  }

  /** Observes what every precision needs, ready to be stored. */
  public Statistics calibrate(Sample.Source samples) {
    Statistics statistics =
        sign(quantizer.calibrate(EnumSet.allOf(Precision.class), samples, host));
    Watchlist plain = new Quantizer(Raising.apply(source), Target.ANY).watchlist(DType.I8);
    Map<Entry, Value> values = new LinkedHashMap<>();
    plain
        .tensors()
        .forEach(
            (key, value) -> values.put(new Entry(Kind.TENSOR, Statistics.SOURCE + key), value));
    Calibration calibration = new Calibration(plain.program(), statistics);
    Witness.take(plain.program(), values, host)
        .forEach(
            (entry, witness) -> {
              if (!witness.isDistinctive() || !lookAlikes(statistics, entry, witness).isEmpty())
                return;
              calibration.watch(entry.key(), requireNonNull(values.get(entry)));
              statistics.witnesses().put(entry, witness);
            });
    calibration.run(samples, host);
    return statistics;
  }

  /** Marks statistics of the quantizer's model with what a later reader recognizes it by. */
  public Statistics sign(Statistics statistics) {
    statistics.sign(fingerprints, witnesses);
    return statistics;
  }

  /**
   * Stored statistics under the keys of the quantizer's model. Refuses those of another model.
   *
   * @param declaredOrder whether the model's inputs are in their declared order. Version 1 numbers
   *     the inputs of such a model in the order of their names
   */
  public Statistics adapt(Statistics stored, boolean declaredOrder) {
    if (declaredOrder && stored.fingerprints().source() == null) renumberInputs(stored);
    boolean sameLabels = stored.fingerprints().optimized() == fingerprints.optimized();
    boolean proven = isProven(stored) || sameLabels;
    Statistics adapted = stored.withoutEntries();
    for (Watchlist list : watchlists) {
      Namesakes namesakes = new Namesakes(stored, quantizer, list, sameLabels);
      if (!proven && !namesakes.areOfOneModel(Labels.names(source))) throw ofAnotherModel();
      proven = true;
      list.entries()
          .forEach(
              (entry, value) -> {
                if (!adapted.has(entry)) adapt(entry, value, stored, namesakes, adapted);
              });
    }
    for (Watchlist list : watchlists) Derivation.complete(list, adapted);
    return adapted;
  }

  private void renumberInputs(Statistics stored) {
    Map<String, String> keys = new HashMap<>();
    for (Signature signature : source.signatures()) {
      List<String> byName = signature.inputs().stream().sorted().toList();
      for (int i = 0; i < byName.size(); i++)
        keys.put(
            Dataflow.inputKey(signature, i),
            Dataflow.inputKey(signature, signature.inputs().indexOf(byName.get(i))));
    }
    stored.rename(keys);
  }

  private void adapt(
      Entry entry, Value value, Statistics stored, Namesakes namesakes, Statistics adapted) {
    Witness ours = witnesses.get(entry);
    Entry namesake = namesakes.of(entry).orElse(null);
    Witness its = namesake == null ? null : stored.witnesses().get(namesake);
    List<Entry> equals =
        ours == null
            ? List.of()
            : its != null && ours.agrees(its)
                ? List.of(requireNonNull(namesake))
                : ours.isDistinctive() ? lookAlikes(stored, entry, ours) : List.of();
    // Tensors that only the samples tell apart are taken together, which clips none of them.
    for (Entry equal : equals) {
      boolean sameChannels =
          requireNonNull(ours).hasChannelsOf(requireNonNull(stored.witnesses().get(equal)));
      adapted.take(
          entry,
          stored,
          equal,
          value.shape(),
          sameChannels || (namesakes.areExact() && equal.equals(namesake)));
    }
    // Witnesses of random numbers disagree even in the very program that was calibrated.
    if (equals.isEmpty()
        && namesake != null
        && (ours == null || its == null || namesakes.areExact()))
      adapted.take(entry, stored, namesake, value.shape(), true);
  }

  private static List<Entry> lookAlikes(Statistics statistics, Entry entry, Witness witness) {
    return statistics.witnesses().entrySet().stream()
        .filter(each -> witness.agrees(each.getValue()))
        .map(Map.Entry::getKey)
        .filter(
            each ->
                each.kind() == entry.kind()
                    && Evidence.isPeaksKey(each.key()) == Evidence.isPeaksKey(entry.key()))
        .toList();
  }

  /** Whether the file shows that it is of this source. Refuses one that shows that it is not. */
  private boolean isProven(Statistics stored) {
    Fingerprints.Source theirs = stored.fingerprints().source();
    if (theirs == null) return false;
    if (theirs.equals(fingerprints.source())) return true;
    if (theirs.structure() == requireNonNull(fingerprints.source()).structure())
      throw ofAnotherModel();
    boolean proven = false;
    for (Map.Entry<Entry, Witness> ours : witnesses.entrySet()) {
      Witness its = stored.witnesses().get(ours.getKey());
      if (ours.getKey().kind() != Kind.OUTPUT || its == null) continue;
      if (!its.agrees(ours.getValue())) throw ofAnotherModel();
      proven |= its.isDistinctive();
    }
    return proven;
  }

  private static Refusal ofAnotherModel() {
    return Code.BAD_INPUT
        .refuse("its statistics are of another model, or of other weights, signatures or options")
        .hint("calibrate again");
  }
}
