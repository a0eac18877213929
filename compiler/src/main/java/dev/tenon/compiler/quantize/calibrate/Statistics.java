package dev.tenon.compiler.quantize.calibrate;

import dev.tenon.compiler.quantize.calibrate.Entry.Kind;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * All that calibration learns of one model. Its size does not depend on the number of samples, and
 * the statistics of separate sets of samples merge into those of their union.
 */
public final class Statistics {
  /**
   * Of the stored form, a set of named arrays. Version 1 has no witnesses, and no source's marks.
   */
  private static final int VERSION = 2;

  private static final String MARK = "tenon_statistics";
  private static final String WITNESS = "witness";

  /** Begins the keys of the tensors that the source model has, and the optimized one does not. */
  public static final String SOURCE = "@source/";

  final SortedMap<String, Distribution> tensors = new TreeMap<>();
  final SortedMap<String, Moments> layers = new TreeMap<>();
  long samples;

  private final Map<Entry, Witness> witnesses = new LinkedHashMap<>();
  private @Nullable Fingerprints fingerprints;
  private @Nullable Distribution assumed;

  /** Takes a tensor of which nothing else is known to be spread evenly between two numbers. */
  public void assume(double low, double high) {
    int steps = 1023;
    assumed =
        Distribution.of(
            Tensor.ofDoubles(
                TensorType.of(DType.F32, steps + 1), i -> low + (high - low) * (double) i / steps));
  }

  public Optional<Distribution> assumed() {
    return Optional.ofNullable(assumed);
  }

  public long samples() {
    return samples;
  }

  /** Empty if no sample reached the tensor. */
  public Optional<Distribution> tensor(String key) {
    return Optional.ofNullable(tensors.get(key));
  }

  public Optional<Moments> layer(String key) {
    return Optional.ofNullable(layers.get(key));
  }

  public void put(String key, Distribution distribution) {
    tensors.put(key, distribution);
  }

  /** Moves the tensors that have these keys to the keys that they map to. */
  public void rename(Map<String, String> keys) {
    Map<String, Distribution> moved = new HashMap<>();
    keys.forEach(
        (from, to) ->
            Optional.ofNullable(tensors.remove(from)).ifPresent(seen -> moved.put(to, seen)));
    tensors.putAll(moved);
  }

  public boolean has(Entry entry) {
    return (entry.kind() == Kind.LAYER ? layers : tensors).containsKey(entry.key());
  }

  public List<Entry> entries() {
    return Stream.concat(
            tensors.keySet().stream().map(key -> new Entry(Kind.TENSOR, key)),
            layers.keySet().stream().map(key -> new Entry(Kind.LAYER, key)))
        .toList();
  }

  /** Of statistics that are stored, or about to be. */
  public Fingerprints fingerprints() {
    return Objects.requireNonNull(fingerprints);
  }

  public Map<Entry, Witness> witnesses() {
    return witnesses;
  }

  /** Says which model these are of, so that they can be stored. */
  public void sign(Fingerprints model, Map<Entry, Witness> all) {
    fingerprints = model;
    witnesses.putAll(all);
  }

  public Statistics withoutEntries() {
    Statistics empty = new Statistics();
    empty.samples = samples;
    return empty;
  }

  /**
   * Adds what other statistics have under the entry {@code theirs}, if anything, for a value of the
   * shape. Moments are of no use without {@code sameChannels}.
   */
  public void take(Entry ours, Statistics other, Entry theirs, Shape shape, boolean sameChannels) {
    if (ours.kind() == Kind.TENSOR)
      other
          .tensor(theirs.key())
          .ifPresent(seen -> add(ours.key(), seen.forShape(shape, sameChannels)));
    else if (sameChannels)
      other.layer(theirs.key()).ifPresent(seen -> layers.put(ours.key(), seen.copy()));
  }

  private void add(String key, Distribution seen) {
    tensors.merge(key, seen, (a, b) -> Distribution.union(List.of(a, b), true));
  }

  /** Takes in the statistics of other samples of the same model, which must not be used again. */
  public Statistics merge(Statistics other) {
    samples += other.samples;
    other.tensors.forEach(this::add);
    other.layers.forEach(
        (key, theirs) -> {
          Moments ours = layers.putIfAbsent(key, theirs);
          if (ours != null && ours.hasLayoutOf(theirs)) ours.merge(theirs);
        });
    return this;
  }

  /** Merges two stored forms. Without the model, their keys must mean the same. */
  public Statistics mergeStored(Statistics other) {
    if (fingerprints().optimized() != other.fingerprints().optimized()) {
      throw Code.BAD_INPUT
          .refuse(
              "its statistics are of another model, or of a release that optimizes it differently")
          .hint("give all the files to the conversion, which merges those of any release");
    }
    merge(other);
    if (fingerprints().source() == null || other.fingerprints().source() == null) {
      fingerprints = new Fingerprints(fingerprints().optimized(), null);
      witnesses.clear();
      tensors.keySet().removeIf(key -> key.startsWith(SOURCE));
    }
    return this;
  }

  /** The stored form. */
  public Map<String, Tensor> toArrays() {
    Map<String, Tensor> arrays = new TreeMap<>();
    long optimized = fingerprints().optimized();
    Fingerprints.Source source = fingerprints().source();
    arrays.put(
        MARK,
        source == null
            ? Tensor.vector(DType.I64, 1, optimized, samples)
            : Tensor.vector(
                DType.I64, VERSION, optimized, samples, source.structure(), source.constants()));
    BiConsumer<Entry, Map<String, Tensor>> put =
        (entry, parts) -> parts.forEach((part, array) -> arrays.put(entry.folder() + part, array));
    tensors.forEach((key, each) -> put.accept(new Entry(Kind.TENSOR, key), each.toArrays()));
    layers.forEach((key, each) -> put.accept(new Entry(Kind.LAYER, key), each.toArrays()));
    witnesses.forEach((entry, each) -> put.accept(entry, Map.of(WITNESS, each.toTensor())));
    return arrays;
  }

  /** Reads the stored form of any version. */
  public static Statistics of(Map<String, Tensor> arrays) {
    long[] mark = mark(arrays);
    Statistics read = new Statistics();
    read.samples = mark[2];
    read.fingerprints =
        new Fingerprints(mark[1], mark[0] == 1 ? null : new Fingerprints.Source(mark[3], mark[4]));
    for (String name : arrays.keySet()) {
      int end = name.lastIndexOf('/');
      for (Kind kind : Kind.values()) {
        if (name.startsWith(kind.folder()) && end > kind.folder().length())
          read.read(
              new Entry(kind, name.substring(kind.folder().length(), end)),
              name.substring(end + 1),
              arrays);
      }
    }
    return read;
  }

  private void read(Entry entry, String array, Map<String, Tensor> arrays) {
    Function<String, Tensor> part =
        each ->
            Optional.ofNullable(arrays.get(entry.folder() + each)).orElseThrow(Statistics::damaged);
    if (array.equals(WITNESS)) witnesses.put(entry, Witness.of(part.apply(WITNESS)));
    if (array.equals("histogram") && entry.kind() == Kind.TENSOR)
      tensors.put(entry.key(), Distribution.of(part));
    if (array.equals("layout") && entry.kind() == Kind.LAYER)
      layers.put(entry.key(), Moments.of(part));
  }

  /** The version, a fingerprint and the number of samples; from version 2 on, the source's too. */
  private static long[] mark(Map<String, Tensor> arrays) {
    Tensor mark = arrays.get(MARK);
    if (mark == null || mark.count() == 0 || mark.dtype() != DType.I64) {
      throw Code.WRONG_FORMAT
          .refuse("it does not hold calibration statistics")
          .hint(
              "write them with "
                  + Setting.SAVE_STATISTICS
                  + "; samples go to "
                  + Setting.CALIBRATION);
    }
    long version = mark.getLong(0);
    if (version < 1 || version > VERSION) {
      throw Code.WRONG_FORMAT
          .refuse(
              "its statistics have version %d, but this Tenon reads versions 1 to %d",
              version, VERSION)
          .hint("upgrade Tenon, or calibrate again");
    }
    require(
        mark.count() == (version == 1 ? 3 : 5)
            && arrays.values().stream().allMatch(array -> array.dtype().isReal()));
    return mark.toLongs();
  }

  static void require(boolean consistent) {
    if (!consistent) throw damaged();
  }

  private static Refusal damaged() {
    return Code.DAMAGED_FILE
        .refuse("the calibration statistics are not consistent")
        .hint("calibrate again");
  }
}
