package dev.tenon.formats.tensorflow.extend;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tensorflow.graph.Lowering;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import org.tensorflow.proto.AttrValue;

/** An op that a composites file defines in terms of others. */
final class Composite implements Lowering {
  private static final int MOST_NESTED = 32;

  /** A step of the body. */
  interface Statement {
    void run(Expansion scope);
  }

  private final OpSignature signature;
  private final Statement body;
  private int depth;

  Composite(OpSignature signature, Statement body) {
    this.signature = signature;
    this.body = body;
  }

  @Override
  public List<String> outputNames(TfNode node) {
    return signature.outputNames(node);
  }

  @Override
  public List<Value> apply(TfNode node, Builder b) {
    for (String attribute : new TreeSet<>(node.attributes().keySet())) {
      // Those that begin with an underscore are about placement or bookkeeping.
      if (!attribute.startsWith("_") && !signature.attributes().contains(attribute)) {
        throw Code.INVALID_OP
            .refuse(
                "%s has the attribute '%s', which its definition does not declare",
                node.op(), attribute)
            .hint("declare it in the composites file");
      }
    }
    Map<String, AttrValue> bound = signature.bind(node);
    Expansion scope = new Expansion(node, b);
    bound.forEach((name, value) -> scope.set(name, new CompositeValue.Attribute(value)));
    Iterator<Value> operands = node.inputs().iterator();
    for (OpSignature.Argument input : signature.inputs()) {
      List<Value> values = new ArrayList<>();
      for (DType type : signature.types(input, bound)) {
        Value operand = operands.next();
        boolean casts = input.type().isEmpty() || !input.count().isEmpty();
        Check.that(
            casts || operand.dtype() == type,
            "the input '%s' of %s is %s, but %s is %s",
            input.name(),
            node.op(),
            operand,
            input.type(),
            type);
        if (input.shape() != null) Check.shape(operand, input.shape());
        values.add(b.cast(operand, type));
      }
      scope.set(input.name(), new CompositeValue.Tensors(values));
    }
    if (depth == MOST_NESTED)
      throw Code.INVALID_OP.refuse("the definition of %s uses itself without end", node.op());
    depth++;
    try {
      body.run(scope);
    } finally {
      depth--;
    }
    return results(node, scope, bound);
  }

  private List<Value> results(TfNode node, Expansion scope, Map<String, AttrValue> bound) {
    List<Value> results = new ArrayList<>();
    for (OpSignature.Argument output : signature.outputs()) {
      List<Value> values = scope.tensors(scope.get(output.name()), DType.F32);
      List<DType> types = signature.types(output, bound);
      Check.that(
          values.stream().map(Value::dtype).toList().equals(types),
          "the definition of %s gives %s for '%s', not %s",
          node.op(),
          values,
          output.name(),
          types);
      for (Value value : values) {
        for (Shape expected :
            Arrays.asList(output.shape(), OpSignature.recordedShape(node, results.size()))) {
          Check.that(
              expected == null || expected.mayEqual(value.shape()),
              "the definition of %s gives %s for '%s', not the shape %s",
              node.op(),
              value,
              output.name(),
              String.valueOf(expected));
        }
        results.add(value);
      }
    }
    return results;
  }
}
