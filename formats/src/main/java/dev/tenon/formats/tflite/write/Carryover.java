package dev.tenon.formats.tflite.write;

import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.tflite.read.LiteReader;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Entry;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.LiteModel.Ranges;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.Set;
import java.util.stream.Stream;

/** Gives a rewritten .tflite what its source had besides the computation. */
public final class Carryover {
  /** Metadata that refers to tensors or operators by position, which a rewrite changes. */
  private static final Set<String> POSITIONAL =
      Set.of("OfflineMemoryAllocation", "model_control_dependencies", "debug_metadata");

  /** Describes each input and output, with how to normalize it, so it holds only while they do. */
  private static final String PORTS = "TFLITE_METADATA";

  private Carryover() {}

  public static LiteModel apply(LiteModel source, LiteModel written) {
    Map<List<Object>, Integer> versions = new HashMap<>();
    Map<List<Object>, Ranges> ranges = new HashMap<>();
    for (Subgraph graph : source.subgraphs()) {
      for (Operator each : graph.operators()) {
        if (each.customName().isEmpty()) continue;
        versions.merge(List.of(each.customName()), each.version(), Math::max);
        versions.merge(List.of(each.customName(), each.customOptions()), each.version(), Math::max);
      }
      for (Slot each : graph.tensors()) {
        if (!each.ranges().equals(Ranges.NONE))
          ranges.merge(
              List.of(each.name(), each.type()),
              each.ranges(),
              (a, b) -> a.equals(b) ? a : Ranges.NONE);
      }
    }
    List<Subgraph> subgraphs =
        new ArrayList<>(
            written.subgraphs().stream()
                .map(graph -> withRanges(withCustomVersions(graph, versions), ranges))
                .toList());
    for (Entry old : LiteReader.entries(source)) {
      for (Entry entry : written.signatures()) {
        if (!entry.name().equals(old.name())) continue;
        Subgraph from = source.subgraphs().get(old.subgraph());
        Subgraph graph = subgraphs.get(entry.subgraph());
        List<Slot> tensors = new ArrayList<>(graph.tensors());
        restore(from, old.outputs(), tensors, entry.outputs());
        restore(from, old.inputs(), tensors, entry.inputs());
        subgraphs.set(
            entry.subgraph(),
            new Subgraph(from.name(), tensors, graph.inputs(), graph.outputs(), graph.operators()));
      }
    }
    SequencedMap<String, Tensor> metadata = new LinkedHashMap<>(source.metadata());
    metadata.keySet().removeAll(POSITIONAL);
    if (!ports(source.subgraphs().getFirst()).equals(ports(subgraphs.getFirst())))
      metadata.remove(PORTS);
    metadata.putAll(written.metadata());
    return new LiteModel(
        subgraphs,
        written.signatures(),
        metadata,
        source.description(),
        source.archive(),
        source.appendix());
  }

  /**
   * Callers that ignore signatures know a tensor by its own name, and rely on its initial shape.
   */
  private static void restore(
      Subgraph from, Map<String, Integer> before, List<Slot> tensors, Map<String, Integer> after) {
    after.forEach(
        (name, index) -> {
          Integer position = before.get(name);
          if (position == null) return;
          Slot old = from.tensors().get(position);
          Slot slot = tensors.get(index);
          Shape initial = old.initial();
          boolean fits = initial != null && initial.mayEqual(slot.type().shape());
          tensors.set(
              index,
              new Slot(
                  old.name(),
                  slot.type(),
                  slot.role(),
                  slot.data(),
                  fits ? initial : slot.initial(),
                  old.type().dtype() == slot.type().dtype() ? old.ranges() : Ranges.NONE));
        });
  }

  private static List<List<Object>> ports(Subgraph graph) {
    return Stream.concat(graph.inputs().stream(), graph.outputs().stream())
        .map(graph.tensors()::get)
        .map(slot -> List.<Object>of(slot.name(), slot.type().dtype()))
        .toList();
  }

  /** A tensor that has its old name and type is taken for the same one. */
  private static Subgraph withRanges(Subgraph graph, Map<List<Object>, Ranges> ranges) {
    if (ranges.isEmpty()) return graph;
    List<Slot> tensors =
        graph.tensors().stream()
            .map(
                each ->
                    each.with(ranges.getOrDefault(List.of(each.name(), each.type()), Ranges.NONE)))
            .toList();
    return new Subgraph(graph.name(), tensors, graph.inputs(), graph.outputs(), graph.operators());
  }

  /** The versions are by name and options, and by name alone for options that were written anew. */
  private static Subgraph withCustomVersions(Subgraph graph, Map<List<Object>, Integer> versions) {
    List<Operator> operators =
        graph.operators().stream()
            .map(
                o ->
                    new Operator(
                        o.options(),
                        versions.getOrDefault(
                            List.of(o.customName(), o.customOptions()),
                            versions.getOrDefault(List.of(o.customName()), o.version())),
                        o.inputs(),
                        o.outputs(),
                        o.customName(),
                        o.customOptions(),
                        o.intermediates()))
            .toList();
    return new Subgraph(graph.name(), graph.tensors(), graph.inputs(), graph.outputs(), operators);
  }
}
