package dev.tenon.formats.tensorflow.structure;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Location;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.TensorProto;

/** A node with its inputs parsed. */
public record Node(String name, String op, List<Edge> inputs, Map<String, AttrValue> attributes) {
  /** The shared name with which TensorFlow marks a resource that has none. */
  private static final String ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

  private static final Set<String> DATAFLOW =
      Set.of(
          "Switch",
          "_SwitchN",
          "Merge",
          "Enter",
          "Exit",
          "NextIteration",
          "LoopCond",
          "ControlTrigger");

  /** The ops for reference variables, each with the op that does the same for a tensor. */
  private static final Map<String, String> PLAIN_TWINS =
      Map.of(
          "RefSwitch",
          "Switch",
          "RefMerge",
          "Merge",
          "RefEnter",
          "Enter",
          "RefExit",
          "Exit",
          "RefNextIteration",
          "NextIteration",
          "RefIdentity",
          "Identity");

  public static Node of(NodeDef def) {
    List<Edge> inputs = def.getInputList().stream().map(Edge::parse).toList();
    return new Node(def.getName(), def.getOp(), inputs, def.getAttrMap());
  }

  public static List<Node> all(List<NodeDef> defs) {
    return defs.stream().map(Node::of).toList();
  }

  static Node constant(String name, DataType type, int value) {
    TensorProto.Builder tensor = TensorProto.newBuilder().setDtype(type);
    if (type == DataType.DT_BOOL) tensor.addBoolVal(value != 0);
    else tensor.addIntVal(value);
    return new Node(
        name,
        "Const",
        List.of(),
        Map.of("value", AttrValue.newBuilder().setTensor(tensor).build()));
  }

  /** Whether this is the op, or its twin for reference variables. */
  public boolean is(String kind) {
    return op.equals(kind) || kind.equals(PLAIN_TWINS.get(op));
  }

  /** Whether this is one of TensorFlow 1's primitives of control flow. */
  public boolean isDataflow() {
    return DATAFLOW.contains(PLAIN_TWINS.getOrDefault(op, op));
  }

  boolean isSwitch() {
    return is("Switch") || op.equals("_SwitchN");
  }

  public List<Edge> data() {
    return inputs.stream().filter(edge -> !edge.isControl()).toList();
  }

  List<Edge> controls() {
    return inputs.stream().filter(Edge::isControl).toList();
  }

  Edge data(int index) {
    List<Edge> data = data();
    if (index >= data.size())
      throw Code.INVALID_OP.refuse("%s has only %d inputs", op, data.size()).at(location());
    return data.get(index);
  }

  /** An absent attribute reads as zero, false or empty. */
  public AttrValue attribute(String key) {
    return attributes.getOrDefault(key, AttrValue.getDefaultInstance());
  }

  /** Nodes with the same container and shared name are one variable or table. */
  public String resourceName() {
    String shared = attribute("shared_name").getS().toStringUtf8();
    String container = attribute("container").getS().toStringUtf8();
    String own = shared.isEmpty() || shared.equals(ANONYMOUS) ? name : shared;
    return container.isEmpty() ? own : container + ":" + own;
  }

  public Node with(List<Edge> others) {
    return new Node(name, op, others, attributes);
  }

  /** A node of the same name whose outputs are the data, once the controls have run. */
  Node forwarding(List<Edge> data, List<Edge> controls) {
    return new Node(name, "IdentityN", Lists.concat(data, controls), Map.of());
  }

  Location location() {
    return new Location.Node(name);
  }
}
