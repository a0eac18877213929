package dev.tenon.formats.tensorflow.extend;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.tensorflow.data.Protos;
import dev.tenon.formats.tensorflow.graph.TfNode;
import dev.tenon.formats.tensorflow.graph.TfValue;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.tensorflow.proto.AttrValue;

/** One run of a composite's body, for one node. */
final class Expansion {
  private final TfNode node;
  private final Builder b;
  private final Map<String, CompositeValue> names = new HashMap<>();

  Expansion(TfNode node, Builder b) {
    this.node = node;
    this.b = b;
  }

  void set(String name, CompositeValue term) {
    names.put(name, term);
  }

  CompositeValue get(String name) {
    CompositeValue term = names.get(name);
    if (term == null)
      throw Code.INVALID_OP.refuse("in the definition of %s, '%s' has no value", node.op(), name);
    return term;
  }

  /** One name takes the whole term, and several take a tensor each. */
  void assign(List<String> targets, CompositeValue term) {
    if (targets.size() == 1) {
      set(targets.getFirst(), term);
      return;
    }
    List<CompositeValue> elements = elements(term);
    Check.that(
        elements.size() == targets.size(),
        "%d values are assigned to %s",
        elements.size(),
        targets);
    for (int i = 0; i < targets.size(); i++) set(targets.get(i), elements.get(i));
  }

  List<CompositeValue> elements(CompositeValue term) {
    if (!(term instanceof CompositeValue.Tensors(var values)))
      throw Code.INVALID_OP.refuse("an attribute is used as a list of tensors");
    return values.stream()
        .<CompositeValue>map(value -> new CompositeValue.Tensors(List.of(value)))
        .toList();
  }

  /** Positions may count from the end. */
  CompositeValue slice(CompositeValue list, long from, long to) {
    int size = elements(list).size();
    long first = from < 0 ? from + size : from;
    long last = Math.min(to < 0 ? to + size : to, size);
    Check.that(first >= 0 && first <= last, "a list of %d tensors has no position %d", size, from);
    return new CompositeValue.Tensors(tensors(list, DType.F32).subList((int) first, (int) last));
  }

  CompositeValue element(CompositeValue list, long position) {
    List<CompositeValue> all = elements(list);
    Check.that(
        position >= -all.size() && position < all.size(),
        "a list of %d tensors has no position %d",
        all.size(),
        position);
    return all.get(Math.floorMod(position, all.size()));
  }

  CompositeValue list(List<CompositeValue> items) {
    return items.stream().allMatch(CompositeValue.Attribute.class::isInstance)
        ? CompositeValue.Attribute.listOf(items.stream().map(this::attribute).toList())
        : new CompositeValue.Tensors(operands(items));
  }

  AttrValue attribute(CompositeValue term) {
    if (term instanceof CompositeValue.Attribute(var value)) return value;
    throw Code.INVALID_OP.refuse(
        "in the definition of %s, a tensor is used as an attribute", node.op());
  }

  List<Value> tensors(CompositeValue term, DType forReals) {
    return switch (term) {
      case CompositeValue.Tensors(var values) -> values;
      case CompositeValue.Attribute attribute -> List.of(Value.of(attribute.tensor(forReals)));
    };
  }

  CompositeValue cast(CompositeValue type, CompositeValue operand) {
    Check.that(
        attribute(type).hasType(),
        "in the definition of %s, an attribute that is no type is used as one",
        node.op());
    DType to = Protos.dtype(attribute(type).getType());
    return new CompositeValue.Tensors(
        tensors(operand, DType.F64).stream().map(value -> b.cast(value, to)).toList());
  }

  CompositeValue call(
      String op, Map<String, AttrValue> attributes, List<CompositeValue> arguments) {
    List<TfValue> operands = operands(arguments).stream().<TfValue>map(TfValue.Plain::new).toList();
    return new CompositeValue.Tensors(
        node.lowerAs(op, attributes, operands, b).stream()
            .map(result -> node.importer().tensor(result, b))
            .toList());
  }

  /** Lists are spread. A real number takes the type of the first tensor of floats, or else f32. */
  private List<Value> operands(List<CompositeValue> terms) {
    DType real =
        terms.stream()
            .filter(CompositeValue.Tensors.class::isInstance)
            .flatMap(term -> tensors(term, DType.F32).stream())
            .map(Value::dtype)
            .filter(DType::isFloat)
            .findFirst()
            .orElse(DType.F32);
    return terms.stream().flatMap(term -> tensors(term, real).stream()).toList();
  }
}
