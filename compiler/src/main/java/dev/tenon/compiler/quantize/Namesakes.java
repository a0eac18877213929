package dev.tenon.compiler.quantize;

import dev.tenon.compiler.quantize.calibrate.Distribution;
import dev.tenon.compiler.quantize.calibrate.Entry;
import dev.tenon.compiler.quantize.calibrate.Entry.Kind;
import dev.tenon.compiler.quantize.calibrate.Moments;
import dev.tenon.compiler.quantize.calibrate.Patches;
import dev.tenon.compiler.quantize.calibrate.Statistics;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.nn.Weighted;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * Pairs the entries of stored statistics with those of a program by their labels. A label names the
 * source's node whose result an op gives, so most survive a change of the optimizer. The exceptions
 * are a layer, which keeps its name as it takes in the arithmetic around it; the numbers of labels
 * that share a name; and the steps inside a decomposed op.
 */
final class Namesakes {
  /** A key is a label, then the step inside the op or the layer's number, and then the result. */
  private static final Pattern KEY =
      Pattern.compile(
          "(.*?)(~i\\d+~\\d+~[\\w.]+|~\\d+|)((?:\\(\\d+\\))?(?:~peaks)?)", Pattern.DOTALL);

  /** Of the names in a file, the source must have this share. */
  private static final double LEAST_KNOWN = 0.9;

  private record Key(String label, String step, String result) {
    static Key of(String key) {
      Matcher parts = KEY.matcher(key);
      return parts.matches()
          ? new Key(parts.group(1), parts.group(2), parts.group(3))
          : new Key(key, "", "");
    }

    String under(String other) {
      return other + step + result;
    }
  }

  private final Statistics stored;
  private final Watchlist list;
  private final boolean exact;
  private final Labelled theirs;
  private final Labelled ours;

  /** For each of our labels, the stored one of the op with the same result. */
  private final Map<String, String> results = new HashMap<>();

  /** For each of our layers' labels, the stored one of the layer with the same input. */
  private final Map<String, String> inputs = new HashMap<>();

  /** The stored keys of the sums of squares that were steps inside an L2 normalization. */
  private final Map<String, String> squaredLengths = new HashMap<>();

  private int layers;
  private int contradicted;

  /** Layers that do not fit, where no other optimizer can be the reason. */
  private int unexplained;

  private boolean impossible;
  private final Fit.Trend trend = new Fit.Trend();

  /** With {@code exact}, the statistics are of the very program that the quantizer has. */
  Namesakes(Statistics stored, Quantizer quantizer, Watchlist list, boolean exact) {
    this.stored = stored;
    this.list = list;
    this.exact = exact;
    theirs = new Labelled();
    ours = new Labelled();
    for (Entry entry : stored.entries()) {
      if (!entry.key().startsWith(Statistics.SOURCE))
        theirs.add(entry, stored.tensor(entry.key()).map(Distribution::channels).orElse(0));
    }
    list.entries()
        .forEach(
            (entry, value) -> {
              // A file of version 1 has no entry for a piece of a join.
              if (entry.kind() == Kind.LAYER
                  || Evidence.isPeaksKey(entry.key())
                  || value.producer() == null
                  || !Dataflow.isPick(value.producer())
                  || stored.fingerprints().source() != null)
                ours.add(entry, Distribution.channelsOf(value.shape()));
            });
    if (exact) return;
    for (String name : ours.byName.keySet()) {
      if (!name.endsWith("+")) pair(name, name);
    }
    List<Runnable> checks = new ArrayList<>();
    for (Operation operation : list.flow().operations()) {
      if (isLayer(operation))
        checks.add(followLayer(operation, quantizer.layer(operation).aliases()));
    }
    Map.copyOf(results).forEach((label, its) -> pair(label + "+", its + "+"));
    checks.forEach(Runnable::run);
    list.flow().operations().forEach(this::pairSquaredLength);
  }

  boolean areExact() {
    return exact;
  }

  /** The stored entry that describes the same values, if the labels say so. */
  Optional<Entry> of(Entry entry) {
    if (entry.kind() == Kind.TENSOR && squaredLengths.containsKey(entry.key()))
      return Optional.of(new Entry(Kind.TENSOR, squaredLengths.get(entry.key())));
    Key key = Key.of(entry.key());
    String label =
        exact ? key.label() : (entry.kind() == Kind.LAYER ? inputs : results).get(key.label());
    if (label == null) return Optional.empty();
    boolean inside = entry.kind() == Kind.TENSOR && !key.step().isEmpty();
    if (inside && !ours.steps(key.label(), key.step()).equals(theirs.steps(label, key.step())))
      return Optional.empty();
    return Optional.of(new Entry(entry.kind(), key.under(label))).filter(stored::has);
  }

  /** Whether the statistics can be of this model, whose source has these names. */
  boolean areOfOneModel(Set<String> names) {
    List<String> given =
        theirs.byName.keySet().stream().filter(name -> !name.endsWith("+")).toList();
    long known =
        given.stream()
            .filter(name -> names.contains(name) || ours.byName.containsKey(name))
            .count();
    return (double) known >= LEAST_KNOWN * given.size()
        && 2 * contradicted <= layers
        && 3 * unexplained <= layers
        && !impossible
        && !trend.isAbsent();
  }

  /** Pairs the labels that share a name, which are numbered in the order that their ops run. */
  private void pair(String ourName, String theirName) {
    List<String> own = ours.named(ourName);
    List<String> others = theirs.named(theirName);
    if (own.isEmpty() || others.isEmpty()) return;
    // However many ops one node becomes, the last of them gives its result.
    if (own.size() != others.size() && isOneRun(own)) {
      results.put(own.getLast(), others.getLast());
      return;
    }
    boolean lone = own.size() == 1 && others.size() == 1;
    Map<Integer, List<String>> alike =
        others.stream().collect(Collectors.groupingBy(label -> lone ? 0 : theirs.channels(label)));
    own.stream()
        .collect(Collectors.groupingBy(label -> lone ? 0 : ours.channels(label)))
        .forEach(
            (channels, labels) -> {
              List<String> its = alike.getOrDefault(channels, List.of());
              for (int i = 0; its.size() == labels.size() && i < its.size(); i++)
                results.put(labels.get(i), its.get(i));
            });
  }

  private boolean isOneRun(List<String> labels) {
    List<String> order =
        list.flow().operations().stream()
            .map(each -> Labels.label(each.location()))
            .filter(label -> !Labels.stem(label).endsWith("+"))
            .distinct()
            .toList();
    return order.indexOf(labels.getLast()) - order.indexOf(labels.getFirst()) < labels.size();
  }

  /**
   * Finds the operand of a reciprocal root that the stored model had inside an L2 normalization.
   * That is the one op that takes such a root in 16 bits, and has a kernel of its own in 8.
   */
  private void pairSquaredLength(Operation root) {
    if (!(root.op() instanceof Unary(var kind, var squares) && kind == Unary.Kind.RSQRT)) return;
    Value sum = Dataflow.origin(squares);
    if (sum.isConstant() || find(sum).isPresent()) return;
    for (Operation next = root;
        next != null && ConcatRanges.isElementwise(next.op());
        next = list.flow().soleUser(next.result()).orElse(null)) {
      for (String label : theirs.named(Labels.stem(Labels.label(next.location())))) {
        Set<String> steps = theirs.steps(label, "~i16~");
        if (!steps.contains("~i16~1~nn.rsqrt")
            || !theirs.steps(label, "~i8~").isEmpty()
            || theirs.channels(label) != Distribution.channelsOf(next.result().shape())) continue;
        // Several of one name, as in a JAX model, cannot be told apart.
        if (theirs.named(Labels.stem(label)).stream()
                .filter(each -> theirs.steps(each, "~i16~").equals(steps))
                .count()
            > 1) return;
        steps.stream()
            .filter(step -> step.startsWith("~i16~2~"))
            .forEach(step -> squaredLengths.put(list.flow().key(sum), label + step));
        return;
      }
    }
  }

  private static boolean isLayer(Operation operation) {
    return (operation.op() instanceof Weighted layer && layer.filter().isConstant())
        || (operation.op() instanceof MatMul product && product.rhs().isConstant());
  }

  /**
   * Finds how much of the arithmetic around a layer the stored one had taken in: all that has no
   * name in the file. Gives the check of the layer, to be run once all labels are paired.
   */
  private Runnable followLayer(Operation layer, List<String> aliases) {
    Dataflow flow = list.flow();
    String label = Labels.label(layer.location());
    String its = results.get(label);
    List<Operation> absorbed = new ArrayList<>();
    for (Operation next = flow.soleUser(layer.result()).orElse(null);
        next != null;
        next = flow.soleUser(next.result()).orElse(null)) {
      if (next.op() instanceof Reshapes) continue;
      if (Scaling.of(next)
          .filter(each -> each.count() == 1 || layer.result().dim(-1).is(each.count()))
          .isEmpty()) break;
      String after = Labels.label(next.location());
      boolean named = theirs.byName.containsKey(Labels.stem(after));
      // In some formats a layer is named after the last node that it took in.
      if (named && (its != null || !theirs.layers.contains(results.get(after)))) break;
      absorbed.add(next);
      if (named) {
        its = results.get(after);
        break;
      }
    }
    // Ours may also have taken in nodes that the stored layer had before or after it.
    List<String> taken =
        aliases.stream()
            .filter(
                name ->
                    theirs.named(name).size() == 1
                        && (name.equals(label) || !ours.byName.containsKey(name)))
            .map(name -> theirs.named(name).getFirst())
            .toList();
    if (its == null) its = taken.stream().filter(theirs.layers::contains).findFirst().orElse(null);
    String end = Labels.label((absorbed.isEmpty() ? layer : absorbed.getLast()).location());
    // A layer in a branch that no sample took is not in the file.
    if (its == null)
      return () -> {
        if (list.program().bodies().stream().anyMatch(body -> body.operations().contains(layer)))
          tally(false);
      };
    results.remove(label);
    results.put(end, absorbed.isEmpty() && taken.contains(its) ? taken.getLast() : its);
    Operation before = Dataflow.origin(layer.operands().getFirst()).operation();
    boolean sameInput =
        taken.indexOf(its) <= 0
            && (before == null
                || Scaling.of(before).isEmpty()
                || results.containsKey(Labels.label(before.location())));
    if (sameInput) inputs.put(label, its);
    return () -> check(layer, aliases, absorbed, end);
  }

  /** Unpairs a layer whose stored input and output do not fit its weights. */
  private void check(Operation layer, List<String> aliases, List<Operation> absorbed, String end) {
    Dataflow flow = list.flow();
    if (!(layer.op() instanceof Weighted)) return;
    String key = flow.layerKey(layer);
    Patches patches = list.layers().get(key);
    Moments moments =
        of(new Entry(Kind.LAYER, key)).flatMap(entry -> stored.layer(entry.key())).orElse(null);
    Value result = (absorbed.isEmpty() ? layer : absorbed.getLast()).result();
    Operation clamp =
        flow.soleUser(result)
            .filter(user -> user.op() instanceof Clamp && find(result).isEmpty())
            .orElse(null);
    Distribution output = find(clamp == null ? result : clamp.result()).orElse(null);
    if (patches == null || moments == null || output == null || !output.isFinite()) return;
    List<Scaling> scalings = absorbed.stream().map(each -> Scaling.of(each).orElseThrow()).toList();
    Fit fit = Fit.of(patches, moments, scalings, clamp == null ? null : (Clamp) clamp.op(), output);
    // Another layout before a flatten reorders the columns of a dense layer, and nothing else.
    boolean reordered =
        layer.op() instanceof FullyConnected dense
            && dense.input().producer() instanceof Reshapes view
            && view.input().rank() > 2
            && !view.input().dim(-1).equals(dense.input().dim(-1));
    if (!fit.holds()) inputs.remove(Labels.label(layer.location()));
    if (reordered && moments.describe(patches) && !fit.holds()) return;
    tally(fit.holds());
    if (!fit.holds()
        && (theirs.labels().equals(ours.labels())
            || (absorbed.isEmpty() && isSettled(layer, aliases)))) {
      unexplained++;
      impossible |= fit.verdict() == Fit.Verdict.IMPOSSIBLE;
    }
    if (!reordered) trend.add(fit.trend());
    if (!fit.holds()) results.remove(clamp == null ? end : Labels.label(clamp.location()));
  }

  /** Whether a layer has a name of its own, and nothing near it that could be folded otherwise. */
  private boolean isSettled(Operation layer, List<String> aliases) {
    String label = Labels.label(layer.location());
    return theirs.named(label).size() == 1
        && ours.named(label).size() == 1
        && aliases.stream().allMatch(name -> name.equals(label) || !theirs.byName.containsKey(name))
        && list.flow().users(layer.result()).stream()
            .noneMatch(
                user ->
                    user.op() instanceof Op.Moves
                        || Scaling.of(user).isPresent()
                        || (user.op() instanceof Binary sum && sum.kind() == Binary.Kind.ADD));
  }

  private Optional<Distribution> find(Value value) {
    return of(new Entry(Kind.TENSOR, list.flow().key(value)))
        .flatMap(entry -> stored.tensor(entry.key()));
  }

  private void tally(boolean fits) {
    layers++;
    if (!fits) contradicted++;
  }

  /** The labels of one side. */
  private static final class Labelled {
    final Map<String, SortedMap<Integer, String>> byName = new LinkedHashMap<>();
    final Set<String> layers = new HashSet<>();
    private final Map<String, Set<String>> steps = new HashMap<>();
    private final Map<String, Integer> channels = new HashMap<>();

    void add(Entry entry, int count) {
      Key key = Key.of(entry.key());
      add(key.label());
      if (entry.kind() == Kind.LAYER) layers.add(key.label());
      else if (!key.step().isEmpty())
        steps.computeIfAbsent(key.label(), _ -> new HashSet<>()).add(key.step());
      else if (key.result().isEmpty()) channels.put(key.label(), count);
    }

    /** An op whose result a clamp hides is known by that clamp. */
    private void add(String label) {
      String name = Labels.stem(label);
      byName.computeIfAbsent(name, _ -> new TreeMap<>()).put(Labels.number(label), label);
      if (name.endsWith("+")) add(name.substring(0, name.length() - 1));
    }

    List<String> named(String name) {
      return List.copyOf(byName.getOrDefault(name, Collections.emptySortedMap()).values());
    }

    Set<String> labels() {
      return byName.values().stream()
          .flatMap(each -> each.values().stream())
          .collect(Collectors.toSet());
    }

    int channels(String label) {
      return channels.getOrDefault(label, channels.getOrDefault(label + "+", 0));
    }

    /** The steps of an op for the type of activations that {@code step} is of. */
    Set<String> steps(String label, String step) {
      String storage = step.substring(0, step.indexOf('~', 1) + 1);
      return steps.getOrDefault(label, Set.of()).stream()
          .filter(each -> each.startsWith(storage))
          .collect(Collectors.toSet());
    }
  }
}
