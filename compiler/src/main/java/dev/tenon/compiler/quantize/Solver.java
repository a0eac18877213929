package dev.tenon.compiler.quantize;

import dev.tenon.compiler.quantize.Selection.Form;
import dev.tenon.compiler.quantize.Target.Scales;
import dev.tenon.compiler.quantize.calibrate.Distribution;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Global;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ControlFlow.Case;
import dev.tenon.core.nn.ControlFlow.If;
import dev.tenon.core.nn.ControlFlow.While;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.Variables.ReadVariable;
import dev.tenon.core.nn.Variables.WriteVariable;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Fixes the scales. Values that a kernel needs on one grid form a group, and each group gets the
 * range that suits all that flows into it. Where a kernel fixes its result's grid, or training did,
 * and the group's is another, {@link Fusion} converts between them.
 */
final class Solver {
  /** A value, or a variable by its name, as kernels of one storage type see it. */
  private record Port(Object holder, DType storage) {}

  private static final class Group {
    final Set<Port> members = new LinkedHashSet<>();

    /** Numbers that the range must reach, whatever the statistics say. */
    final List<Double> required = new ArrayList<>();

    /** Values that flow in, but keep grids of their own. */
    final List<Value> guests = new ArrayList<>();

    /** Numbers that members are compared with, which the range must go beyond. */
    final List<Double> thresholds = new ArrayList<>();

    boolean ordinal;
    @Nullable Affine grid;
  }

  /**
   * A value that has other uses is not put on a grid that is more than this much too wide for it.
   */
  private static final double MOST_WIDENING = 4;

  private final Dataflow flow;
  private final Evidence evidence;
  private final double clippingWeight;

  /** The outputs, and the other values that must keep their whole range. */
  private final Set<Value> unclipped;

  private final Map<Port, Group> groups = new HashMap<>();

  /** These hold only what other members of their groups do. */
  private final Set<Port> derived = new HashSet<>();

  private final Map<Port, Affine> fixed = new HashMap<>();

  Solver(
      Program program,
      Selection selection,
      Evidence evidence,
      Set<Value> unclipped,
      double clippingWeight) {
    this.clippingWeight = clippingWeight;
    this.flow = evidence.flow();
    this.evidence = evidence;
    this.unclipped = new HashSet<>(unclipped);
    program.bodies().forEach(body -> this.unclipped.addAll(body.results()));
    selection.forms().forEach(this::constrain);
    for (Global global : program.globals()) {
      storage(global.name())
          .ifPresent(
              storage ->
                  cover(group(new Port(global.name(), storage)), global.initial(), true, true));
    }
  }

  private void constrain(Operation operation, Form form) {
    DType storage = form.storage();
    Affine only = form.kernel().fixed();
    if (only != null) fixed.put(new Port(operation.result(), storage), only);
    if (form.kernel().scales() == Scales.FREE) return;
    List<Value> results = operation.results();
    switch (operation.op()) {
      case While(var initial, var condition, var body) -> {
        for (int i = 0; i < results.size(); i++) {
          tie(
              operation,
              storage,
              List.of(initial.get(i), body.results().get(i)),
              List.of(results.get(i), condition.parameters().get(i), body.parameters().get(i)));
        }
      }
      case If _, Case _ -> {
        for (int i = 0; i < results.size(); i++) {
          int at = i;
          tie(
              operation,
              storage,
              operation.regions().stream().map(branch -> branch.results().get(at)).toList(),
              List.of(results.get(i)));
        }
      }
      case ReadVariable read ->
          tie(operation, storage, List.of(), List.of(operation.result(), read.name()));
      case WriteVariable write ->
          tie(operation, storage, List.of(write.value()), List.of(write.name()));
      default ->
          tie(operation, storage, operation.operands(), results).ordinal |=
              form.kernel().scales() == Scales.ORDINAL;
    }
  }

  /** Puts the real values among these into one group. */
  private Group tie(Operation operation, DType storage, List<Value> sources, List<?> results) {
    Group group = new Group();
    for (Object result : results) {
      if (result instanceof Value value && !Dataflow.isReal(value)) continue;
      derived.add(new Port(result, storage));
      group = join(group, group(new Port(result, storage)));
    }
    for (Value source : sources) {
      if (!Dataflow.isReal(source) || source.isConstant()) continue;
      if (!results.isEmpty()
          && results.getFirst() instanceof Value result
          && isDwarfed(source, result)) group.guests.add(source);
      else group = join(group, group(new Port(source, storage)));
    }
    // A bound that lies beyond the range has no effect, and may saturate.
    Binary.Kind kind = operation.op() instanceof Binary binary ? binary.kind() : null;
    for (Value source : sources) {
      if (Dataflow.isReal(source) && source.isConstant())
        cover(group, source.tensor(), kind != Binary.Kind.MAXIMUM, kind != Binary.Kind.MINIMUM);
    }
    for (Value source : operation.op() instanceof Compare ? sources : List.<Value>of()) {
      if (source.isConstant() && source.shape().count() == 1)
        group.thresholds.add(source.tensor().resolved().getDouble(0));
    }
    if (operation.op() instanceof Clamp clamp)
      group.required.add(Math.clamp(0, clamp.low(), clamp.high()));
    return group;
  }

  private boolean isDwarfed(Value source, Value result) {
    return flow.readers(source).size() > 1
        && Dataflow.isReal(result)
        && evidence
            .seen(source)
            .flatMap(
                small ->
                    evidence
                        .seen(result)
                        .filter(large -> large.magnitude() > MOST_WIDENING * small.magnitude()))
            .isPresent();
  }

  /** Infinities saturate. */
  private static void cover(Group group, Tensor constant, boolean low, boolean high) {
    Distribution all = Distribution.of(constant);
    boolean plain = all.magnitude() < Evidence.HUGE;
    float min = plain ? (float) all.min() : 0;
    float max = plain ? (float) all.max() : 0;
    Tensor values = plain ? constant : constant.resolved();
    for (long i = 0; !plain && i < values.count(); i++) {
      float x = (float) values.getDouble(i);
      if (x < min && x > -Evidence.HUGE) min = x;
      if (x > max && x < Evidence.HUGE) max = x;
    }
    if (low) group.required.add((double) min);
    if (high) group.required.add((double) max);
  }

  private Group group(Port port) {
    return groups.computeIfAbsent(
        port,
        _ -> {
          Group alone = new Group();
          alone.members.add(port);
          return alone;
        });
  }

  private Group join(Group a, Group b) {
    if (a == b) return a;
    if (a.members.size() < b.members.size()) return join(b, a);
    a.members.addAll(b.members);
    a.required.addAll(b.required);
    a.guests.addAll(b.guests);
    a.thresholds.addAll(b.thresholds);
    a.ordinal |= b.ordinal;
    b.members.forEach(member -> groups.put(member, a));
    return a;
  }

  /** The storage of a variable that is kept in integers. */
  Optional<DType> storage(String variable) {
    return Stream.of(DType.I8, DType.I16)
        .filter(each -> groups.containsKey(new Port(variable, each)))
        .findFirst();
  }

  Affine grid(String variable, DType storage) {
    return grid(group(new Port(variable, storage)), storage);
  }

  /** The grid that an op should give the value on, and that a float value is rounded to. */
  Affine grid(Value value, DType storage) {
    return evidence.demanded(value, storage).orElseGet(() -> shared(value, storage));
  }

  /** The grid of the value's group, whatever follows. */
  Affine shared(Value value, DType storage) {
    return grid(group(new Port(value, storage)), storage);
  }

  private Affine grid(Group group, DType storage) {
    if (group.grid == null) group.grid = choose(group, storage);
    return group.grid;
  }

  private Affine choose(Group group, DType storage) {
    List<Value> sources =
        Stream.concat(
                group.members.stream()
                    .filter(member -> !derived.contains(member))
                    .map(member -> (Value) member.holder()),
                group.guests.stream())
            .toList();
    Set<Optional<Affine>> pins =
        sources.stream().map(source -> pin(source, storage)).collect(Collectors.toSet());
    Affine pinned = pins.size() == 1 ? pins.iterator().next().orElse(null) : null;
    if (pinned != null
        && group.required.stream()
            .allMatch(
                x ->
                    Math.abs(pinned.dequantize(pinned.quantize(x.floatValue())) - x)
                        <= pinned.scale())) return pinned;

    Range range = new Range(storage);
    group.required.forEach(range::require);
    for (Value source : sources) {
      Optional<Distribution> seen = evidence.seen(source);
      if (seen.isPresent()) range.include(seen.get());
      else pin(source, storage).ifPresent(range::require);
    }
    List<Value> values =
        group.members.stream()
            .filter(member -> member.holder() instanceof Value)
            .map(member -> (Value) member.holder())
            .toList();
    Optional<Distribution> peaks = softmaxInput(values).flatMap(logits -> evidence.peaks(logits));
    if (peaks.isPresent())
      return range.forSoftmax(peaks.get(), softmaxInput(values).orElseThrow().dim(-1));
    if (group.ordinal) return range.beyond(group.thresholds);
    if (values.stream().anyMatch(unclipped::contains)) return range.whole();
    return range.leastError(
        sources.size() == 1 ? Response.of(sources.getFirst(), flow) : UnaryOperator.identity(),
        clippingWeight);
  }

  private Optional<Affine> pin(Value value, DType storage) {
    return Optional.ofNullable(fixed.get(new Port(value, storage)))
        .or(() -> evidence.trained(value, storage));
  }

  /** The member that a softmax takes, if the group's elements go nowhere else. */
  private Optional<Value> softmaxInput(List<Value> members) {
    List<Value> leaving =
        members.stream()
            .filter(
                member ->
                    flow.soleUser(member)
                        .filter(
                            user ->
                                (user.op() instanceof Op.Moves || user.op() instanceof Select)
                                    && members.containsAll(user.results()))
                        .isEmpty())
            .toList();
    return leaving.size() == 1
            && flow.soleUser(leaving.getFirst()).filter(Dataflow::isSoftmax).isPresent()
        ? Optional.of(leaving.getFirst())
        : Optional.empty();
  }
}
