package dev.tenon.driver.report;

import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.inspect.Summary;
import dev.tenon.driver.model.ModelSource;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.tflite.schema.Buffers;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * A model as boxes and arrows. A .tflite shows the operators that it stores, and any other model
 * the ops that Tenon reads it as.
 *
 * @param graphs the entry points, and the bodies of their loops and branches
 */
public record Diagram(List<Graph> graphs) {
  /** Each node comes after its sources. */
  public record Graph(String name, List<Node> nodes) {}

  public enum Role {
    INPUT,
    OPERATOR,
    OUTPUT
  }

  /**
   * One box.
   *
   * @param inputs its operands, apart from the constants
   * @param bodies the graphs that it runs
   */
  public record Node(
      Role role,
      String op,
      String name,
      List<TensorType> results,
      List<Input> inputs,
      List<Constant> constants,
      long multiplyAdds,
      Map<String, String> options,
      List<Integer> bodies) {
    static Node port(Role role, String name, TensorType type, List<Input> inputs) {
      return new Node(
          role,
          role == Role.INPUT ? "input" : "output",
          name,
          List.of(type),
          inputs,
          List.of(),
          0,
          Map.of(),
          List.of());
    }

    /** The nodes whose results it takes. */
    List<Integer> sources() {
      return inputs.stream().map(Input::source).filter(Objects::nonNull).distinct().toList();
    }
  }

  /**
   * An operand that is not constant.
   *
   * @param source the node that gives it, or null for state and for a value of an outer graph
   */
  public record Input(TensorType type, @Nullable Integer source) {}

  /**
   * A constant operand.
   *
   * @param bytes 0 if an earlier node has the same constant, so that sizes add up
   * @param values the elements, if they are few
   * @param widened whether an operator of its own first turns it into floats
   */
  public record Constant(TensorType type, long bytes, String values, boolean widened) {
    private static final int MOST_SPELLED = 8;

    static Constant of(Tensor tensor, boolean first, boolean widened) {
      boolean few = tensor.count() <= MOST_SPELLED && tensor.dtype() != DType.STRING;
      return new Constant(
          tensor.type(),
          first ? Buffers.byteSize(tensor) : 0,
          few
              ? LongStream.range(0, tensor.count())
                  .mapToObj(tensor.resolved()::format)
                  .collect(Collectors.joining(", "))
              : "",
          widened);
    }
  }

  /**
   * The summary is of the same file. A .tflite that is cut or resized is drawn as it then reads.
   */
  public static Diagram of(ModelSource model, Summary summary) {
    ModelFile file = model.file();
    ReadOptions options = model.options();
    boolean stored = file.isLite() && !options.changesInterface();
    if (stored) return LiteDiagram.of(file.lite(), summary);
    return summary.problem() != null
        ? new Diagram(List.of())
        : ProgramDiagram.of(file.read(options));
  }

  /** In Graphviz's DOT language. */
  public String toDot() {
    StringBuilder dot = new StringBuilder("digraph model {\n  node [shape=box];\n");
    for (int g = 0; g < graphs.size(); g++) {
      dot.append("  subgraph cluster_" + g + " {\n    label=" + quoted(graphs.get(g).name) + ";\n");
      List<Node> nodes = graphs.get(g).nodes;
      for (int n = 0; n < nodes.size(); n++) {
        Node node = nodes.get(n);
        String types =
            node.results.stream().map(TensorType::toString).collect(Collectors.joining(", "));
        dot.append(
            "    n"
                + g
                + "_"
                + n
                + " [label="
                + quoted(node.op + "\n" + node.name + "\n" + types)
                + "];\n");
        for (int source : node.sources())
          dot.append("    n" + g + "_" + source + " -> n" + g + "_" + n + ";\n");
      }
      dot.append("  }\n");
    }
    return dot + "}\n";
  }

  private static String quoted(String text) {
    return '"'
        + text.replace("\\", "\\\\")
            .replace("\"", "\\\"")
            .replace("&", "&amp;")
            .replace("\n", "\\n")
        + '"';
  }
}
