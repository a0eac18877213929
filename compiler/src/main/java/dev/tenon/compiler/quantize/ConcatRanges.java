package dev.tenon.compiler.quantize;

import static java.util.Objects.requireNonNull;

import dev.tenon.compiler.quantize.calibrate.Distribution;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiPredicate;
import java.util.function.Function;

/**
 * Keeps apart the parts of a concatenation whose ranges differ widely, such as a detector's boxes
 * and scores. An integer tensor has one scale, on which the small part would round to nothing.
 *
 * <p>A join that is only moved on to a float output is done after dequantizing, which costs
 * nothing. One whose small part is needed inside the model takes 16 bits, or else floats.
 */
final class ConcatRanges {
  /** A float output is joined after dequantizing if it is this much wider than one of its parts. */
  private static final double MOST_WIDENING = 4;

  /** A part with fewer levels than this counts as lost. */
  private static final double LEAST_LEVELS = 32;

  /** A layer minds the rounding of its input if that adds this share of its own result's RMS. */
  private static final double MOST_NOISE = 0.1;

  private static final String LOST =
      "it takes a join of parts whose ranges are too different for one scale";

  /** The elements of a value go, each on its own, into the result {@code to} of an operation. */
  private record Edge(Operation operation, Value to) {
    boolean computes() {
      return isElementwise(operation.op());
    }
  }

  /** The range of a value, and the width of the narrowest part that was joined into it. */
  private record Span(double low, double high, double narrowest) {
    Span join(Span other) {
      return new Span(
          Math.min(low, other.low),
          Math.max(high, other.high),
          Math.min(narrowest, other.narrowest));
    }

    boolean fits(DType storage) {
      return narrowest >= LEAST_LEVELS * Range.wholeStep(storage, low, high);
    }
  }

  private final Target target;
  private final Evidence evidence;
  private final Function<Operation, DType> storageOf;
  private final Map<Value, List<Edge>> edges = new HashMap<>();
  private final Map<Value, Span> joined = new HashMap<>();

  /** For a value that is only moved on its way to an output, that output's name. */
  private final Map<Value, String> outputs = new HashMap<>();

  /** The values that reach an output, a small piece or a layer in which a small part counts. */
  private final Set<Value> exposed = new HashSet<>();

  private final Set<Value> unclipped = new HashSet<>();
  private final Map<Operation, DType> storages = new HashMap<>();
  private final Map<Operation, String> fallbacks = new LinkedHashMap<>();

  /** Refuses a join that loses a part if the model's outputs have the type {@code output}. */
  ConcatRanges(
      Program program,
      Target target,
      Evidence evidence,
      Function<Operation, DType> storageOf,
      DType output) {
    this.target = target;
    this.evidence = evidence;
    this.storageOf = storageOf;
    List<Operation> operations = evidence.flow().operations();
    List<Operation> joins = new ArrayList<>();
    for (Operation operation : operations) {
      if (storageOf.apply(operation) != DType.F32 && measure(operation)) joins.add(operation);
    }
    if (joins.isEmpty()) return;
    operations.forEach(this::connect);
    for (Signature signature : program.signatures()) {
      for (int i = 0; i < signature.outputs().size(); i++)
        outputs.putIfAbsent(signature.body().results().get(i), signature.outputs().get(i));
    }
    for (Operation operation : operations.reversed()) operation.results().forEach(this::trace);
    for (Operation join : joins) separate(join, storageOf.apply(join), output);
  }

  /** The storage of the operations that must not have their layer's. */
  Map<Operation, DType> storages() {
    return storages;
  }

  /** Why some of those stay in floats, apart from the joins that only follow the dequantizing. */
  Map<Operation, String> fallbacks() {
    return fallbacks;
  }

  /** The values that a wide part is decoded from. Like outputs, they keep their whole range. */
  Set<Value> unclipped() {
    return unclipped;
  }

  static boolean isElementwise(Op op) {
    return op instanceof Op.Elementwise && !(op instanceof Cast || op instanceof Compare);
  }

  /** Records the span of a join, and says whether it is much wider than one of its parts. */
  private boolean measure(Operation operation) {
    if (!Dataflow.isJoin(operation.op()) || !Dataflow.isReal(operation.result())) return false;
    Span span =
        ((Op.Moves) operation.op())
            .data().stream().flatMap(part -> span(part).stream()).reduce(Span::join).orElse(null);
    if (span == null) return false;
    joined.put(operation.result(), span);
    return span.high() - span.low() > MOST_WIDENING * span.narrowest();
  }

  /** Empty for a part that is all zeros, which any grid holds, or whose range is not known. */
  private Optional<Span> span(Value part) {
    Span nested = joined.get(Dataflow.origin(part));
    if (nested != null) return Optional.of(nested);
    return evidence
        .seen(part)
        .map(seen -> new Span(seen.min(), seen.max(), seen.max() - seen.min()))
        .or(
            () ->
                evidence
                    .trained(Dataflow.origin(part), DType.I8)
                    .map(grid -> new Span(Range.low(grid), Range.high(grid), 255.0 * grid.scale())))
        .filter(span -> span.narrowest() > 0 && span.narrowest() < Evidence.HUGE);
  }

  private void connect(Operation operation) {
    if (Dataflow.isControlFlow(operation)) {
      for (Block region : operation.regions()) {
        for (int i = 0; i < Math.min(region.results().size(), operation.results().size()); i++)
          connect(region.results().get(i), operation, operation.results().get(i));
      }
    } else if (operation.op() instanceof Op.Moves || isElementwise(operation.op())) {
      for (Value operand : operation.operands())
        operation.results().forEach(result -> connect(operand, operation, result));
    }
  }

  private void connect(Value from, Operation operation, Value to) {
    if (Dataflow.isReal(from) && Dataflow.isReal(to) && !from.isConstant())
      edges.computeIfAbsent(from, _ -> new ArrayList<>()).add(new Edge(operation, to));
  }

  private List<Edge> edges(Value value) {
    return edges.getOrDefault(value, List.of());
  }

  /** Finds where a value ends up. Those after it have been traced. */
  private void trace(Value value) {
    for (Edge edge : edges(value)) {
      Operation user = edge.operation();
      if (Dataflow.isControlFlow(user)) trace(edge.to());
      String output = outputs.get(edge.to());
      if (output != null && !edge.computes()) outputs.putIfAbsent(value, output);
      if (exposed.contains(edge.to()) || narrows(value, edge)) exposed.add(value);
    }
    if (outputs.containsKey(value)) exposed.add(value);
  }

  /** Whether the edge takes a piece, or rescales, so that its result is far narrower. */
  private boolean narrows(Value value, Edge edge) {
    double whole = evidence.seen(value).map(Distribution::magnitude).orElse(0.0);
    return (!edge.computes() || edge.operation().operands().getLast().isConstant())
        && evidence
            .seen(edge.to())
            .filter(to -> MOST_WIDENING * to.magnitude() < whole)
            .isPresent();
  }

  private void separate(Operation join, DType storage, DType output) {
    Span span = requireNonNull(joined.get(join.result()));
    String name = outputs.get(join.result());
    if (name != null && output.isInteger() && !span.fits(output.bits() == 8 ? DType.I8 : output)) {
      throw Code.QUANTIZATION
          .refuse(
              "the output '%s' cannot be %s: it joins numbers from %.3g to %.3g with a part that"
                  + " spans only %.3g, and one scale would erase that part",
              name, output, span.low() + 0.0, span.high(), span.narrowest())
          .at(join.location())
          .hint(
              "return the parts as separate outputs of the model, or leave out "
                  + Setting.IO_TYPE
                  + " so that"
                  + " they are joined as floats");
    }
    if (name != null && !output.isInteger()) {
      storages.put(join, DType.F32);
      for (Edge edge :
          reach(join.result(), (_, each) -> !each.computes() && outputs.containsKey(each.to())))
        storages.put(edge.operation(), DType.F32);
      if (!span.fits(DType.I8)) join.operands().forEach(part -> refine(part, span.narrowest()));
    }
    if (!span.fits(storage)) widen(join, storage, span.fits(DType.I16) ? DType.I16 : DType.F32);
  }

  /**
   * Gives 16 bits to the elementwise ops that make a wide part, such as those that scale a sigmoid
   * up to pixels. In 8 bits its steps would be too coarse for the smaller part that it goes with.
   */
  private void refine(Value part, double narrowest) {
    if (span(part)
        .filter(own -> !new Span(own.low(), own.high(), narrowest).fits(DType.I8))
        .isEmpty()) return;
    Deque<Value> open = new ArrayDeque<>(List.of(part));
    while (!open.isEmpty()) {
      Value value = open.pop();
      unclipped.add(value);
      Operation maker = value.operation();
      if (maker == null || !Dataflow.isReal(value) || evidence.flow().soleUser(value).isEmpty())
        continue;
      boolean computes = isElementwise(maker.op()) && !(maker.op() instanceof Clamp);
      if ((computes || Dataflow.isJoin(maker.op()) || maker.op() instanceof Reshapes)
          && storageOf.apply(maker) == DType.I8
          && target.takes(maker.op(), DType.I16)) {
        storages.putIfAbsent(maker, DType.I16);
        open.addAll(maker.operands());
      }
    }
  }

  /** Gives more bits to the join and to what follows it, as far as its small part is needed. */
  private void widen(Operation join, DType storage, DType wider) {
    Set<Operation> needing = new LinkedHashSet<>();
    Set<Value> carriers = new LinkedHashSet<>(join.results());
    for (Edge edge :
        reach(
            join.result(),
            (from, each) ->
                !isSmallPiece(from)
                    && (exposed.contains(each.to())
                        || narrows(from, each)
                        || feedsLayer(each.to(), storage)))) {
      needing.add(edge.operation());
      carriers.add(edge.to());
    }
    for (Value carrier : carriers) {
      if (!isSmallPiece(carrier)) needing.addAll(sensitiveLayers(carrier, storage));
    }
    if (!needing.isEmpty()) needing.add(join);
    for (Operation operation : needing) {
      if (storages.getOrDefault(operation, storageOf.apply(operation)) == DType.F32) continue;
      storages.put(operation, wider);
      if (wider == DType.F32) fallbacks.put(operation, LOST);
    }
  }

  /** Whether the value was cut from a join, and holds nothing of its wide parts. */
  private boolean isSmallPiece(Value value) {
    Operation maker = value.operation();
    return maker != null
        && Dataflow.isPick(maker.op())
        && narrows(maker.operands().getFirst(), new Edge(maker, value));
  }

  private boolean feedsLayer(Value value, DType storage) {
    return !sensitiveLayers(value, storage).isEmpty()
        || edges(value).stream()
            .anyMatch(
                edge ->
                    edge.operation().op() instanceof Op.Moves moves
                        && moves.data().size() == 1
                        && feedsLayer(edge.to(), storage));
  }

  /** The layers on the value whose weights would amplify its rounding. */
  private List<Operation> sensitiveLayers(Value value, DType storage) {
    double step =
        evidence.seen(value).map(x -> Range.wholeStep(storage, x.min(), x.max())).orElse(0.0);
    return evidence.flow().users(value).stream()
        .filter(
            user -> {
              if (!(user.op() instanceof Weighted layer && layer.filter().isConstant()))
                return false;
              double squares = 0;
              for (float weight : layer.filter().tensor().toFloats())
                squares += (double) weight * weight;
              double noise = step * Math.sqrt(squares / 12 / (double) layer.bias().shape().count());
              return evidence
                  .seen(user.result())
                  .or(
                      () ->
                          evidence
                              .flow()
                              .soleUser(user.result())
                              .filter(next -> next.op() instanceof Clamp)
                              .flatMap(clamp -> evidence.seen(clamp.result())))
                  .filter(result -> noise > MOST_NOISE * result.rms())
                  .isPresent();
            })
        .toList();
  }

  /** The edges that lead on from a value, as long as they pass the test. */
  private List<Edge> reach(Value start, BiPredicate<Value, Edge> passes) {
    List<Edge> reached = new ArrayList<>();
    Set<Value> seen = new HashSet<>();
    Deque<Value> open = new ArrayDeque<>(List.of(start));
    while (!open.isEmpty()) {
      Value value = open.pop();
      for (Edge edge : edges(value)) {
        if (!passes.test(value, edge)) continue;
        reached.add(edge);
        if (seen.add(edge.to())) open.push(edge.to());
      }
    }
    return reached;
  }
}
