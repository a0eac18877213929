package dev.tenon.formats.onnx.proto;

import dev.tenon.formats.io.Disk;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * A {@code ModelProto}, with ops that Tenon may not know.
 *
 * @param opsets the version of each domain that the model imports
 */
public record OnnxModel(
    GraphProto graph, Map<String, Long> opsets, Map<String, Function> functions) {
  /** A local function, whose inputs and outputs have no declared types. */
  public record Function(
      String key,
      GraphProto body,
      Map<String, Long> opsets,
      Map<String, AttributeProto> defaults) {}

  public static OnnxModel read(Path file) {
    Message model = Message.parse(Disk.map(file));
    if (!model.has(7)) throw Message.damaged();
    ExternalData external = new ExternalData(file);
    Map<String, Long> opsets = opsets(model.messages(8));
    // Before version 3 of the format there were no imports, and only the first opset.
    if (opsets.isEmpty() && model.integer(1) < 3) opsets.put("", 1L);
    Map<String, Function> functions = new HashMap<>();
    for (Message message : model.messages(25)) {
      Function function = function(message, opsets, external);
      functions.put(function.key(), function);
    }
    return new OnnxModel(GraphProto.of(model.message(7), external), opsets, functions);
  }

  private static Function function(Message function, Map<String, Long> outer, ExternalData data) {
    Map<String, Long> opsets = new HashMap<>(outer);
    opsets.putAll(opsets(function.messages(9)));
    Message untyped = function.message(0);
    GraphProto body =
        new GraphProto(
            function.messages(7).stream().map(node -> NodeProto.of(node, data)).toList(),
            Map.of(),
            function.texts(4).stream().map(name -> new ValueInfo(name, untyped)).toList(),
            function.texts(5).stream().map(name -> new ValueInfo(name, untyped)).toList());
    return new Function(
        key(domain(function.text(10)), function.text(1), function.text(13)),
        body,
        opsets,
        NodeProto.attributes(function.messages(11), data));
  }

  private static Map<String, Long> opsets(List<Message> imports) {
    Map<String, Long> opsets = new HashMap<>();
    imports.forEach(each -> opsets.put(domain(each.text(1)), each.integer(2)));
    return opsets;
  }

  /** ONNX's own domain has two spellings. */
  static String domain(String name) {
    return name.equals("ai.onnx") ? "" : name;
  }

  private static String key(String domain, String name, String overload) {
    return domain + ":" + name + ":" + overload;
  }

  /** The local function that a node calls, if it calls one. */
  public @Nullable Function callee(NodeProto node) {
    return functions.get(key(node.domain(), node.type(), node.overload()));
  }

  /** How often each op occurs, in subgraphs and functions too. */
  public Map<String, Integer> operators() {
    Map<String, Integer> counts = new TreeMap<>();
    count(graph, counts);
    functions.values().forEach(function -> count(function.body(), counts));
    return counts;
  }

  private static void count(GraphProto graph, Map<String, Integer> counts) {
    for (NodeProto node : graph.nodes()) {
      counts.merge(node.qualifiedType(), 1, Integer::sum);
      node.subgraphs().forEach(subgraph -> count(subgraph, counts));
    }
  }
}
