package dev.tenon.formats.tflite.read;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.table.AnnotatedMethod;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.LiteModel.Role;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Decodes the operators of one subgraph into a builder. A subgraph that it calls is inlined. */
final class GraphReader {

  private final LiteModel model;
  private final int position;
  private final Subgraph graph;
  private final LiteResources resources;
  private final @Nullable Resizing resizing;
  private final boolean keepsComposites;
  private final Builder b;
  private final Map<Integer, Value> values = new HashMap<>();
  private final Set<Integer> failed = new HashSet<>();

  /** The results of custom operators for which the file gives no rank. */
  private final Set<Integer> unranked = new HashSet<>();

  private GraphReader root = this;
  private List<Integer> callers = List.of();
  private long decoded;

  GraphReader(
      LiteModel model,
      int position,
      LiteResources resources,
      @Nullable Resizing resizing,
      boolean keepsComposites,
      Builder b) {
    this.keepsComposites = keepsComposites;
    this.model = model;
    this.position = position;
    this.graph = model.subgraphs().get(position);
    this.resources = resources;
    this.resizing = resizing;
    this.b = b;
  }

  LiteResources resources() {
    return resources;
  }

  boolean isResized() {
    return resizing != null;
  }

  boolean keepsComposites() {
    return keepsComposites;
  }

  Slot slot(int index) {
    return graph.tensors().get(index);
  }

  /** A name for a variable tensor that no other has. */
  String stateName(int index) {
    return slot(index).name() + "#" + position + "." + index;
  }

  /** Inlines another subgraph. */
  List<Value> call(int callee, Builder into, List<Value> arguments) {
    Check.that(callee >= 0 && callee < model.subgraphs().size(), "there is no subgraph %d", callee);
    List<Integer> chain = Stream.concat(callers.stream(), Stream.of(position)).toList();
    // A limit ends the reading, where another refusal would try every path through the cycle.
    if (chain.contains(callee))
      throw Code.LIMIT.refuse("subgraph %d calls itself, so its calls nest without end", callee);
    Limit.NESTING.check(chain.size(), "a chain of calls between subgraphs");
    GraphReader inner = new GraphReader(model, callee, resources, resizing, keepsComposites, into);
    inner.root = root;
    inner.callers = chain;
    Location outside = into.location();
    List<Value> results = inner.read(inner.graph.inputs(), arguments, inner.graph.outputs());
    into.at(outside);
    return results;
  }

  List<Value> read(List<Integer> inputs, List<Value> arguments, List<Integer> outputs) {
    bind(inputs, arguments, "subgraph " + position + " gets", true);
    List<Refusal> problems = new ArrayList<>();
    for (Operator operator : graph.operators()) {
      Limit.OPERATORS.check(++root.decoded, "the model with its calls inlined");
      Location location =
          new Location.Node(
              operator.outputs().isEmpty()
                  ? operator.name()
                  : slot(operator.outputs().getFirst()).name());
      b.at(location);
      try {
        AnnotatedMethod<Decodes> decoder = Decoders.of(operator);
        if (operator.inputs().stream().anyMatch(failed::contains))
          failed.addAll(operator.outputs());
        else decode(operator, decoder);
      } catch (Refusal refusal) {
        if (refusal.diagnostics().getFirst().code() == Code.LIMIT) throw refusal.at(location);
        problems.add(refusal.at(location));
        failed.addAll(operator.outputs());
      }
    }
    Refusal.throwIfAny(problems);
    return outputs.stream().map(this::valueOf).toList();
  }

  private void decode(Operator operator, AnnotatedMethod<Decodes> decoder) {
    boolean opaque = List.of(decoder.annotation().value()).contains(Builtin.CUSTOM);
    boolean weights = opaque || decoder.annotation().weights();
    List<Optional<Value>> operands = new ArrayList<>();
    for (int index : operator.inputs()) {
      if (index == LiteModel.ABSENT
          || (decoder.annotation().stateful() && slot(index).role() == Role.VARIABLE)) {
        operands.add(Optional.empty());
        continue;
      }
      if (!opaque && unranked.contains(index)) {
        throw Code.UNSUPPORTED_OP.refuse(
            "the file does not give the rank of '%s', which a custom operator computes",
            slot(index).name());
      }
      Value value = valueOf(index);
      operands.add(
          Optional.of(
              weights
                  ? LiteNode.reinterpret(b, value, slot(index).type().quantization())
                  : isActivation(value.type()) ? value : LiteNode.stored(b, value)));
    }
    LiteNode node = new LiteNode(this, operator, operator.options(), operands);
    List<Value> results =
        decoder.callForAll(resizing == null ? node : resizing.adapt(node, b), b, Value.class);
    bind(operator.outputs(), results, operator.name() + " gives", weights);
    if (opaque)
      operator.outputs().stream()
          .filter(index -> slot(index).initial() == null)
          .forEach(unranked::add);
  }

  private static boolean isActivation(TensorType type) {
    return type.dtype().bits() < Integer.SIZE
        && (type.quantization() == null || type.quantization().axis() < 0);
  }

  /** Kernels pass stored integers on, so a tensor has the scale that the file gives it. */
  private void bind(List<Integer> tensors, List<Value> results, String what, boolean wideScales) {
    List<Slot> slots = tensors.stream().map(this::slot).toList();
    Check.that(
        results.size() == slots.size()
            && IntStream.range(0, slots.size())
                .allMatch(
                    i ->
                        slots.get(i).role() == Role.RESOURCE
                            || slots.get(i).type().dtype() == results.get(i).dtype()),
        "%s %s, but the file says %s",
        what,
        results,
        slots.stream().map(Slot::type).toList());
    for (int i = 0; i < slots.size(); i++) {
      Slot slot = slots.get(i);
      if (slot.role() == Role.VARIANT)
        throw Code.UNSUPPORTED_OP.refuse("the tensor '%s' is a variant", slot.name());
      boolean scaled = wideScales || slot.type().dtype().bits() < Integer.SIZE;
      Value value =
          scaled
              ? LiteNode.reinterpret(b, results.get(i), slot.type().quantization())
              : results.get(i);
      if (values.put(tensors.get(i), value) != null)
        throw Code.DAMAGED_FILE.refuse("the tensor '%s' is written twice", slot.name());
    }
  }

  private Value valueOf(int index) {
    Slot slot = slot(index);
    if (slot.role() == Role.VARIABLE && !values.containsKey(index))
      return resources.state(b, stateName(index), slot.type());
    return values.computeIfAbsent(
        index,
        _ -> {
          Tensor data = slot.data();
          if (data != null) return Value.of(data);
          if (slot.type().shape().isStatic() && slot.type().shape().count() == 0)
            return Value.of(Tensor.zeros(slot.type()));
          throw Code.DAMAGED_FILE.refuse(
              "the tensor '%s' is used, but has no data and nothing computes it", slot.name());
        });
  }
}
