package dev.tenon.driver.report;

import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.driver.inspect.Cost;
import dev.tenon.driver.report.Diagram.Constant;
import dev.tenon.driver.report.Diagram.Graph;
import dev.tenon.driver.report.Diagram.Input;
import dev.tenon.driver.report.Diagram.Node;
import dev.tenon.driver.report.Diagram.Role;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;

/** Draws a program, one graph for each signature and for each region. */
final class ProgramDiagram {
  private static final int LONGEST_OPTION = 200;

  private record Pending(String name, Block block, List<String> inputs, List<String> outputs) {}

  private final List<Pending> pending = new ArrayList<>();
  private final Set<Tensor> counted = new HashSet<>();

  private ProgramDiagram() {}

  static Diagram of(Program program) {
    ProgramDiagram drawing = new ProgramDiagram();
    List<Pending> pending = drawing.pending;
    for (Signature each : program.signatures()) {
      int twin =
          IntStream.range(0, pending.size())
              .filter(
                  i ->
                      pending.get(i).inputs.equals(each.inputs())
                          && pending.get(i).outputs.equals(each.outputs())
                          && pending.get(i).block.sameAs(each.body()))
              .findFirst()
              .orElse(-1);
      if (twin < 0)
        pending.add(new Pending(each.name(), each.body(), each.inputs(), each.outputs()));
      else
        pending.set(
            twin,
            new Pending(
                pending.get(twin).name + ", " + each.name(),
                each.body(),
                each.inputs(),
                each.outputs()));
    }
    List<Graph> graphs = new ArrayList<>();
    while (graphs.size() < pending.size()) graphs.add(drawing.graph(pending.get(graphs.size())));
    return new Diagram(graphs);
  }

  private Graph graph(Pending graph) {
    List<Node> nodes = new ArrayList<>();
    Map<Value, Integer> producers = new HashMap<>();
    for (Value input : graph.block.inputs()) {
      int index = nodes.size();
      producers.put(input, index);
      nodes.add(Node.port(Role.INPUT, name(graph.inputs, index, input), input.type(), List.of()));
    }

    for (Operation operation : graph.block.operations()) {
      Op op = operation.op().unwrapped();
      String name = operation.location().tensorName();
      List<Integer> bodies = new ArrayList<>();
      for (Block region : operation.regions()) {
        bodies.add(pending.size());
        pending.add(
            new Pending(
                (name.isEmpty() ? op.mnemonic() : name) + ", region " + bodies.size(),
                region,
                List.of(),
                List.of()));
      }
      nodes.add(
          new Node(
              Role.OPERATOR,
              op.mnemonic().replaceFirst("^nn\\.", ""),
              name,
              operation.resultTypes(),
              inputs(operation.inputs(), producers),
              operation.operands().stream()
                  .filter(Value::isConstant)
                  .map(each -> Constant.of(each.tensor(), counted.add(each.tensor()), false))
                  .toList(),
              Cost.multiplyAdds(operation),
              options(op, operation.location()),
              bodies));
      operation.results().forEach(result -> producers.put(result, nodes.size() - 1));
    }
    for (int i = 0; i < graph.block.results().size(); i++) {
      Value result = graph.block.results().get(i);
      nodes.add(
          Node.port(
              Role.OUTPUT,
              name(graph.outputs, i, result),
              result.type(),
              inputs(List.of(result), producers)));
    }
    return new Graph(graph.name, nodes);
  }

  private static String name(List<String> names, int index, Value value) {
    if (index < names.size()) return names.get(index);
    return value.location().tensorName().isEmpty() ? "#" + index : value.location().tensorName();
  }

  private static List<Input> inputs(List<Value> values, Map<Value, Integer> producers) {
    return values.stream()
        .filter(value -> !value.isConstant())
        .map(value -> new Input(value.type(), producers.get(value)))
        .toList();
  }

  private static Map<String, String> options(Op op, Location location) {
    Map<String, String> options = new LinkedHashMap<>();
    if (location instanceof Location.Layer
        || (location instanceof Location.Fused && !location.brief().isEmpty()))
      options.put("from", location.brief());
    OpSchema schema = OpSchema.of(op.getClass());
    List<Object> parts = schema.parts(op);
    for (int i = schema.isFamily() ? 1 : 0; i < parts.size(); i++) {
      Object sample =
          parts.get(i) instanceof List<?> list && !list.isEmpty() ? list.getFirst() : parts.get(i);
      if (sample instanceof Value || sample instanceof Block || sample instanceof Op) continue;
      String text = String.valueOf(parts.get(i));
      options.put(
          schema.components().get(i).getName(),
          text.length() > LONGEST_OPTION ? text.substring(0, LONGEST_OPTION) + "..." : text);
    }
    return options;
  }
}
