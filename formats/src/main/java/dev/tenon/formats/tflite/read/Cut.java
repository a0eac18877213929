package dev.tenon.formats.tflite.read;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Entry;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.Set;
import java.util.stream.IntStream;

/** Cuts a subgraph at named tensors, so that what lies outside need not even be understood. */
final class Cut {
  private Cut() {}

  /**
   * A model with the one signature that the options' ends give. Inputs that it still needs stay.
   */
  static LiteModel apply(LiteModel model, ReadOptions options) {
    if (options.inputs().isEmpty() && options.outputs().isEmpty()) return model;
    Entry entry =
        LiteReader.choose(
                model,
                new ReadOptions(
                    options.signatures(), true, List.of(), List.of(), Map.of(), Map.of()))
            .getFirst();
    Subgraph graph = model.subgraphs().get(entry.subgraph());
    SequencedMap<String, Integer> inputs = find(options.inputs(), entry, graph);
    SequencedMap<String, Integer> outputs =
        options.outputs().isEmpty() ? entry.outputs() : find(options.outputs(), entry, graph);
    Set<Integer> given = Set.copyOf(inputs.values());
    Set<Integer> needed = needs(graph, outputs.values(), given);
    // A variable that is still read must still be assigned, where that takes no more inputs.
    for (Operator operator : graph.operators()) {
      if (!operator.outputs().isEmpty()) continue;
      Set<Integer> more = needs(graph, operator.inputs(), given);
      boolean relevant =
          operator.inputs().isEmpty() || needed.contains(operator.inputs().getFirst());
      if (relevant
          && entry.inputs().values().stream()
              .filter(more::contains)
              .allMatch(index -> needed.contains(index) || given.contains(index)))
        needed.addAll(more);
      else if (relevant)
        throw Code.UNSUPPORTED_OP.refuse(
            "the cut separates a variable from the inputs that update it");
    }
    entry
        .inputs()
        .forEach(
            (name, index) -> {
              if (needed.contains(index) && !given.contains(index)) inputs.put(name, index);
            });

    // An operator with several results may still be needed for those that are not given.
    List<Slot> tensors = new ArrayList<>(graph.tensors());
    List<Operator> kept = new ArrayList<>();
    for (Operator each : graph.operators()) {
      if (each.outputs().isEmpty()
          ? !needed.containsAll(each.inputs())
          : !computes(each, needed, given)) continue;
      List<Integer> results = new ArrayList<>();
      for (int index : each.outputs()) {
        results.add(given.contains(index) ? tensors.size() : index);
        if (given.contains(index)) tensors.add(tensors.get(index));
      }
      kept.add(
          new Operator(
              each.options(),
              each.version(),
              each.inputs(),
              results,
              each.customName(),
              each.customOptions(),
              each.intermediates()));
    }
    List<Subgraph> subgraphs = new ArrayList<>(model.subgraphs());
    subgraphs.set(
        entry.subgraph(),
        new Subgraph(
            graph.name(),
            tensors,
            List.copyOf(inputs.values()),
            List.copyOf(outputs.values()),
            kept));
    return new LiteModel(
        subgraphs,
        List.of(new Entry(entry.name(), entry.subgraph(), inputs, outputs)),
        model.metadata());
  }

  private static Set<Integer> needs(
      Subgraph graph, Collection<Integer> results, Set<Integer> given) {
    Set<Integer> needed = new HashSet<>(results);
    for (Operator operator : graph.operators().reversed()) {
      if (computes(operator, needed, given)) needed.addAll(operator.inputs());
    }
    return needed;
  }

  private static boolean computes(Operator operator, Set<Integer> needed, Set<Integer> given) {
    return operator.outputs().stream()
        .anyMatch(index -> needed.contains(index) && !given.contains(index));
  }

  private static SequencedMap<String, Integer> find(
      List<String> names, Entry entry, Subgraph graph) {
    SequencedMap<String, Integer> found = new LinkedHashMap<>();
    for (String name : names) {
      Integer port = entry.inputs().getOrDefault(name, entry.outputs().get(name));
      List<Integer> matches =
          port != null
              ? List.of(port)
              : IntStream.range(0, graph.tensors().size())
                  .filter(i -> graph.tensors().get(i).name().equals(name))
                  .boxed()
                  .toList();
      if (matches.size() != 1) {
        throw Code.UNKNOWN_NAME
            .refuse(
                matches.isEmpty() ? "there is no tensor '%s'" : "several tensors are named '%s'",
                name)
            .hint("inspecting the model with " + Setting.LAYERS + " lists the names");
      }
      found.put(name, matches.getFirst());
    }
    return found;
  }
}
