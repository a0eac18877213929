package dev.tenon.driver.report;

import dev.tenon.core.tensor.Tensor;
import dev.tenon.driver.inspect.Cost;
import dev.tenon.driver.inspect.Summary;
import dev.tenon.driver.report.Diagram.Constant;
import dev.tenon.driver.report.Diagram.Graph;
import dev.tenon.driver.report.Diagram.Input;
import dev.tenon.driver.report.Diagram.Node;
import dev.tenon.driver.report.Diagram.Role;
import dev.tenon.formats.tflite.read.LiteReader;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Entry;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Draws a .tflite as it is stored, one graph for each subgraph. */
final class LiteDiagram {
  private final LiteModel model;
  private final Set<Tensor> counted = Collections.newSetFromMap(new IdentityHashMap<>());

  /** The work of the layers that have each name, in order, since nothing makes names unique. */
  private final Map<String, Deque<Long>> work = new HashMap<>();

  private LiteDiagram(LiteModel model) {
    this.model = model;
  }

  static Diagram of(LiteModel model, Summary summary) {
    LiteDiagram drawing = new LiteDiagram(model);
    List<Entry> entries = LiteReader.entries(model);
    Set<Integer> costed = new HashSet<>();
    for (Entry entry : entries.stream().sorted(Comparator.comparing(Entry::subgraph)).toList()) {
      for (Summary.EntryPoint each : summary.signatures()) {
        Cost cost = each.cost();
        if (cost == null || !each.name().equals(entry.name()) || !costed.add(entry.subgraph()))
          continue;
        cost.layers()
            .forEach(
                layer ->
                    drawing
                        .work
                        .computeIfAbsent(layer.name(), _ -> new ArrayDeque<>())
                        .add(layer.multiplyAdds()));
      }
    }
    return new Diagram(
        IntStream.range(0, model.subgraphs().size())
            .mapToObj(
                index ->
                    drawing.graph(
                        index,
                        entries.stream().filter(entry -> entry.subgraph() == index).toList()))
            .toList());
  }

  private Graph graph(int index, List<Entry> entries) {
    Subgraph graph = model.subgraphs().get(index);
    List<Node> nodes = new ArrayList<>();
    Map<Integer, Integer> producers = new HashMap<>();
    Map<Integer, Tensor> widened = new HashMap<>();
    for (int tensor : graph.inputs()) {
      producers.put(tensor, nodes.size());
      nodes.add(
          Node.port(
              Role.INPUT,
              portName(graph, tensor, entries, Entry::inputs),
              graph.tensors().get(tensor).type(),
              List.of()));
    }
    for (Operator operator : graph.operators()) {
      List<Integer> operands =
          operator.inputs().stream().filter(tensor -> tensor != LiteModel.ABSENT).toList();
      Tensor stored =
          operands.size() == 1 && operator.outputs().size() == 1
              ? graph.tensors().get(operands.getFirst()).data()
              : null;
      // Weights belong with the layer that uses them, however they are stored.
      if (stored != null
          && operator.builtin() == Builtin.DEQUANTIZE
          && !graph.outputs().containsAll(operator.outputs())) {
        widened.put(operator.outputs().getFirst(), stored);
        continue;
      }
      List<Constant> constants = new ArrayList<>();
      List<Input> inputs = new ArrayList<>();
      for (int tensor : operands) {
        Tensor data = widened.getOrDefault(tensor, graph.tensors().get(tensor).data());
        if (data != null)
          constants.add(Constant.of(data, counted.add(data), widened.containsKey(tensor)));
        else inputs.add(input(graph, tensor, producers));
      }
      List<Slot> results = operator.outputs().stream().map(graph.tensors()::get).toList();
      String name = results.isEmpty() ? operator.name() : results.getFirst().name();
      Long multiplyAdds = work.getOrDefault(name, new ArrayDeque<>()).poll();
      nodes.add(
          new Node(
              Role.OPERATOR,
              operator.name(),
              name,
              results.stream().map(Slot::type).toList(),
              inputs,
              constants,
              multiplyAdds == null ? 0 : multiplyAdds,
              operator.options().spelled(),
              operator.options().subgraphs().stream()
                  .filter(body -> body >= 0 && body < model.subgraphs().size())
                  .toList()));
      operator.outputs().forEach(tensor -> producers.put(tensor, nodes.size() - 1));
    }
    for (int tensor : graph.outputs())
      nodes.add(
          Node.port(
              Role.OUTPUT,
              portName(graph, tensor, entries, Entry::outputs),
              graph.tensors().get(tensor).type(),
              graph.tensors().get(tensor).data() != null
                  ? List.of()
                  : List.of(input(graph, tensor, producers))));
    String name =
        entries.isEmpty()
            ? graph.name()
            : entries.stream().map(Entry::name).collect(Collectors.joining(", "));
    return new Graph(name.isEmpty() ? "subgraph " + index : name, nodes);
  }

  private static Input input(Subgraph graph, int tensor, Map<Integer, Integer> producers) {
    return new Input(graph.tensors().get(tensor).type(), producers.get(tensor));
  }

  private static String portName(
      Subgraph graph, int tensor, List<Entry> entries, Function<Entry, Map<String, Integer>> side) {
    return entries.stream()
        .flatMap(entry -> side.apply(entry).entrySet().stream())
        .filter(port -> port.getValue() == tensor)
        .map(Map.Entry::getKey)
        .findFirst()
        .orElse(graph.tensors().get(tensor).name());
  }
}
