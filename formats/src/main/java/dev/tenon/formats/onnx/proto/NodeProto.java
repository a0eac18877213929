package dev.tenon.formats.onnx.proto;

import dev.tenon.core.diagnostic.Location;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * A {@code NodeProto}. An empty name stands for an optional input or output that is left out.
 *
 * @param domain empty for ONNX's own ops
 * @param overload tells local functions of one name apart
 */
public record NodeProto(
    String name,
    String domain,
    String type,
    String overload,
    List<String> inputs,
    List<String> outputs,
    Map<String, AttributeProto> attributes) {

  static NodeProto of(Message node, ExternalData external) {
    return new NodeProto(
        node.text(3),
        OnnxModel.domain(node.text(7)),
        node.text(4),
        node.text(8),
        node.texts(1),
        node.texts(2),
        attributes(node.messages(5), external));
  }

  static Map<String, AttributeProto> attributes(List<Message> messages, ExternalData external) {
    Map<String, AttributeProto> attributes = new LinkedHashMap<>();
    for (Message message : messages) {
      AttributeProto attribute = new AttributeProto(message, external);
      attributes.put(attribute.name(), attribute);
    }
    return attributes;
  }

  /** The op with its domain, such as {@code Conv} or {@code com.microsoft.Gelu}. */
  public String qualifiedType() {
    return domain.isEmpty() ? type : domain + "." + type;
  }

  /** A node need not have a name, and is then known by its first output. */
  public Location location() {
    return new Location.Node(name.isEmpty() && !outputs.isEmpty() ? outputs.getFirst() : name);
  }

  public List<GraphProto> subgraphs() {
    return attributes.values().stream()
        .map(AttributeProto::graph)
        .filter(Objects::nonNull)
        .toList();
  }
}
