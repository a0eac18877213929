package dev.tenon.compiler.quantize;

import static java.util.Objects.requireNonNull;

import dev.tenon.compiler.quantize.Recipe.Choice;
import dev.tenon.compiler.quantize.calibrate.Calibration;
import dev.tenon.compiler.quantize.calibrate.Host;
import dev.tenon.compiler.quantize.calibrate.Sample;
import dev.tenon.compiler.quantize.calibrate.Statistics;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.rewrite.Rewriter;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.zip.CRC32;

/** Quantizes one optimized model for one target, by any number of recipes. */
public final class Quantizer {
  /** Up to this many weights, moments that span whole layers are cheap. */
  private static final long SMALL_MODEL = 1 << 20;

  private static final int WIDE_SPAN = 256;
  private static final int NARROW_SPAN = 64;

  /**
   * A quantized model.
   *
   * @param fallbacks why a layer that should be integer has an op in floats
   * @param noise for each layer that changed, the relative RMS error that its own rounding adds
   * @param widened whether parts of an int8 transformer were given 16 bits
   */
  public record Result(
      Program program,
      Map<RecipeLayer, Choice> choices,
      Map<RecipeLayer, String> fallbacks,
      Map<RecipeLayer, Double> noise,
      boolean widened) {}

  private final Labels labels;
  private final Target target;
  private final Boundary.Types ports;
  private final Statistics statistics;
  private final StoredWeights storedWeights;

  /** With no statistics, so only the scales that the model has are known. */
  public Quantizer(Program model, Target target) {
    this(model, target, new Boundary.Types(DType.F32, DType.F32));
  }

  /** The same, for a file that will take and give its real numbers in these types. */
  public Quantizer(Program model, Target target, Boundary.Types ports) {
    this(new Labels(Trained.normalize(model)), target, ports, new Statistics());
  }

  private Quantizer(Labels labels, Target target, Boundary.Types ports, Statistics statistics) {
    this.ports = ports;
    this.labels = labels;
    this.target = target;
    this.statistics = statistics;
    this.storedWeights = new StoredWeights(target, new Vocabulary(labels.program()));
  }

  public Quantizer with(Statistics known) {
    return new Quantizer(labels, target, ports, known);
  }

  /** The float model that results are compared with. */
  public Program model() {
    return labels.program();
  }

  /** Whether the model itself gives scales to some of its activations. */
  public boolean isTrained() {
    return new Dataflow(model(), _ -> DType.F32)
        .operations().stream()
            .anyMatch(
                operation ->
                    operation.results().stream().anyMatch(result -> result.type().isQuantized())
                        || operation.op() instanceof Dequantize);
  }

  /** In the order that they run. */
  public List<RecipeLayer> layers() {
    return labels.layers();
  }

  /** The elements of the float constants. Those that layers share count once. */
  public long weights() {
    Set<Tensor> distinct = new HashSet<>();
    for (Block body : model().bodies()) {
      body.walk(
          operation ->
              operation.operands().stream()
                  .filter(each -> each.isConstant() && each.dtype().isFloat())
                  .forEach(each -> distinct.add(each.tensor())));
    }
    return distinct.stream().mapToLong(Tensor::count).sum();
  }

  /** Of the labels, ops and weights. Stored statistics hold it, so its formula must not change. */
  long fingerprint() {
    CRC32 sum = new CRC32();
    for (Block body : model().bodies()) {
      body.walk(
          operation -> {
            sum.update(
                (Labels.label(operation.location()) + operation.op().mnemonic())
                    .getBytes(StandardCharsets.UTF_8));
            for (Value operand : operation.operands()) {
              if (operand.isConstant() && operand.dtype().isFloat()) operand.tensor().addTo(sum);
            }
          });
    }
    return sum.getValue();
  }

  /**
   * Observes all that these precisions need, in any mix. The samples are read once for each integer
   * one.
   */
  public Statistics calibrate(Set<Precision> precisions, Sample.Source samples, Host host) {
    boolean small = layers().stream().mapToLong(RecipeLayer::weights).sum() <= SMALL_MODEL;
    int span = small ? WIDE_SPAN : precisions.contains(Precision.WEIGHTS_INT4) ? NARROW_SPAN : 0;
    List<DType> storages =
        precisions.stream()
            .filter(Precision::isInteger)
            .map(Precision::activations)
            .sorted()
            .toList();
    Statistics gathered = new Statistics();
    Set<String> ranged = new HashSet<>();
    Set<String> layers = new HashSet<>();
    for (DType storage : storages.isEmpty() ? List.of(DType.F32) : storages) {
      Watchlist list = watchlist(storage);
      Calibration calibration = new Calibration(list.program(), gathered);
      list.tensors()
          .forEach(
              (key, value) -> {
                if (ranged.add(key)) calibration.watch(key, value);
              });
      list.peaks()
          .forEach(
              (key, value) -> {
                if (ranged.add(key)) calibration.watchPeaks(key, value);
              });
      list.layers()
          .forEach(
              (key, patches) -> {
                if (layers.add(key)) calibration.watch(key, patches, span);
              });
      calibration.run(samples, host);
    }
    return gathered;
  }

  Watchlist watchlist(DType storage) {
    return Watchlist.of(lower(_ -> storage), target, storage);
  }

  /** The layer of an operation of the lowered model. */
  RecipeLayer layer(Operation operation) {
    return labels.layer(operation.location());
  }

  public Result apply(Recipe recipe) {
    Map<RecipeLayer, Choice> choices = recipe.resolve(layers());
    Function<Location, Choice> choiceAt =
        location -> requireNonNull(choices.get(labels.layer(location)));
    Function<Location, DType> storageAt =
        location -> choiceAt.apply(location).precision().activations();
    Program lowered = lower(storageAt);
    Evidence evidence = new Evidence(new Dataflow(lowered, storageAt), statistics);
    Set<Operation> widened =
        Widening.of(
            evidence,
            each -> storageAt.apply(each.location()) == DType.I8 && canWiden(each, lowered));
    Set<Operation> wide = Variances.needingWidth(evidence, target);
    wide.addAll(widened);
    ConcatRanges joins =
        new ConcatRanges(
            lowered, target, evidence, each -> storageAt.apply(each.location()), ports.output());
    Function<Operation, DType> storageOf =
        operation -> {
          DType storage = storageAt.apply(operation.location());
          if (storage != DType.F32) storage = joins.storages().getOrDefault(operation, storage);
          return storage == DType.I8 && wide.contains(operation) ? DType.I16 : storage;
        };
    Selection tried = new Selection(lowered, target, evidence, storageOf);
    // The parts of an op that must partly stay in floats would only add error and conversions.
    Set<String> floating =
        tried.fallbacks().keySet().stream()
            .map(each -> Labels.label(each.location()))
            .collect(Collectors.toSet());
    Selection selection =
        floating.isEmpty()
            ? tried
            : new Selection(
                lowered,
                target,
                evidence,
                each ->
                    floating.contains(Labels.label(each.location()))
                        ? DType.F32
                        : storageOf.apply(each));
    Fusion fusion =
        new Fusion(
            selection,
            new Solver(
                lowered,
                selection,
                evidence,
                joins.unclipped(),
                widened.isEmpty() ? Range.CLIPPING_WEIGHT : Range.OUTLIER_CLIPPING_WEIGHT),
            evidence,
            storedWeights,
            widened,
            operation -> choiceAt.apply(operation.location()));
    Program fused = fusion.apply(lowered);
    Map<RecipeLayer, String> fallbacks = new LinkedHashMap<>();
    for (Map<Operation, String> each :
        List.of(joins.fallbacks(), tried.fallbacks(), selection.fallbacks())) {
      each.forEach(
          (operation, why) -> fallbacks.putIfAbsent(labels.layer(operation.location()), why));
    }
    Map<RecipeLayer, Double> noise = new LinkedHashMap<>();
    fusion
        .noise()
        .forEach(
            (operation, added) ->
                noise.merge(labels.layer(operation.location()), added, Math::hypot));
    return new Result(fused, choices, fallbacks, noise, !widened.isEmpty());
  }

  /** An op at an integer input or output keeps the width that the port was asked to have. */
  private boolean canWiden(Operation operation, Program program) {
    for (Block body : program.bodies()) {
      if ((ports.input().isInteger()
              && operation.operands().stream()
                  .anyMatch(x -> Dataflow.isReal(x) && body.parameters().contains(x)))
          || (ports.output().isInteger()
              && !Collections.disjoint(operation.results(), body.results()))) return false;
    }
    Op op = operation.op();
    return target.takes(op, DType.I16)
        || (op instanceof Unary
            && !target.hasOnlyBytes()
            && Emulation.FUNCTION.runs(op, DType.I16, target));
  }

  /** The float ops that the target will run, each with the label of the op that it came from. */
  private Program lower(Function<Location, DType> storageAt) {
    Rewriter prepare =
        new Rewriter(IntegerRules.RULES, (op, at) -> storageAt.apply(at) != DType.F32);
    Rewriter substitute =
        new Rewriter(
            Substitutes.RULES,
            (op, at) ->
                storageAt.apply(at) != DType.F32
                    && op.operands().stream().anyMatch(Dataflow::isReal)
                    && !target.takes(op, storageAt.apply(at)));
    UnaryOperator<Program> forIntegers = program -> substitute.apply(prepare.apply(program));
    // One table is both smaller and more exact than the ops that a function expands to.
    Predicate<Op> tabled =
        op ->
            Emulation.FUNCTION.serves(op)
                && target.kernel(op, DType.I8).isEmpty()
                && Emulation.FUNCTION.runs(op, DType.I8, target);
    return forIntegers.apply(target.legalize().apply(forIntegers.apply(model()), tabled));
  }
}
