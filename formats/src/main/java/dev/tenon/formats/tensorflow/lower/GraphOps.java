package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.Assert;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tensorflow.data.Protos;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import dev.tenon.formats.tensorflow.graph.TfValue;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;

/** Ops that give a graph its structure, or check its data, and compute nothing. */
final class GraphOps {
  private GraphOps() {}

  @Lowers({"Const", "HostConst"})
  static Value constant(TfNode node, Builder b) {
    return Value.of(Protos.tensor(node.attribute("value").getTensor()));
  }

  /** A placeholder that is an input is fed, and never lowered. */
  @Lowers({"Placeholder", "PlaceholderV2"})
  @SuppressWarnings("DoNotCallSuggester") // The table calls it for its refusal.
  static Value placeholder(TfNode node, Builder b) {
    throw Code.UNKNOWN_NAME
        .refuse("an output needs a placeholder that is not among the inputs")
        .hint("add it to " + Setting.INPUTS);
  }

  @Lowers({
    "Identity",
    "IdentityN",
    "RefIdentity",
    "StopGradient",
    "PreventGradient",
    "PlaceholderWithDefault",
    "GuaranteeConst",
    "XlaSharding",
    "XlaOptimizationBarrier",
    "XlaClusterOutput"
  })
  static List<TfValue> identity(TfNode node, Builder b) {
    return node.values();
  }

  @Lowers({"Print", "Snapshot", "DeepCopy"})
  static Value copy(TfNode node, Builder b) {
    return node.input(0);
  }

  /**
   * Data that cannot be read is shown as a question mark. A condition that cannot be read fails the
   * call that reaches it, so that the model can still be converted, which leaves assertions out.
   */
  @Lowers("Assert")
  static void assertion(TfNode node, Builder b) {
    StringJoiner message = new StringJoiner(" ").add("assertion failed:");
    List<Value> data = new ArrayList<>();
    for (TfValue each : node.valuesFrom(1)) {
      if (!(each instanceof TfValue.Plain || each instanceof TfValue.Variable)) {
        message.add("?");
        continue;
      }
      Value value = node.importer().tensor(each, b);
      if (value.isConstant() && value.dtype() == DType.STRING && value.rank() == 0) {
        message.add(value.tensor().getString(0));
      } else {
        message.add("{" + data.size() + "}");
        data.add(value);
      }
    }
    if (node.values().stream().limit(1).anyMatch(TfValue.Failed.class::isInstance)) {
      b.require(
          b.scalar(DType.BOOL, 0),
          "the condition of this assertion needs an op that Tenon cannot read; convert the model to run it unchecked");
    } else {
      b.emitAll(new Assert(node.input(0), List.copyOf(data), message.toString()));
    }
  }

  @Lowers({"CheckNumerics", "CheckNumericsV2"})
  static Value checkNumerics(TfNode node, Builder b) {
    Value x = node.input(0);
    b.require(
        b.less(b.abs(x), Double.POSITIVE_INFINITY),
        node.string("message", "") + " : Tensor had Inf or NaN values");
    return x;
  }

  @Lowers("EnsureShape")
  static Value ensureShape(TfNode node, Builder b) {
    Value x = node.input(0);
    Shape shape = Protos.shape(node.attribute("shape").getShape());
    if (shape == null) return x;
    Check.shape(x, shape);
    for (int axis = 0; axis < x.rank(); axis++) {
      if (!shape.dim(axis).isStatic()) continue;
      b.require(
          b.equal(b.extent(x, axis), b.index(shape.size(axis))),
          "the shape {0} is not compatible with the expected shape " + shape,
          b.shapeOf(x));
    }
    return x;
  }

  /** Logging is dropped. */
  @Lowers({"NoOp", "DisableCopyOnRead", "PrintV2"})
  static void nothing(TfNode node, Builder b) {}

  /** A server's batching of requests does not change what each of them gets. */
  @Lowers({"PartitionedCall", "StatefulPartitionedCall", "BatchFunction"})
  static List<TfValue> call(TfNode node, Builder b) {
    return node.importer().call(node.function("f"), node.values(), b);
  }

  @Lowers({"XlaLaunch", "XlaLaunchV2"})
  static List<TfValue> launch(TfNode node, Builder b) {
    return node.importer().call(node.function("function"), node.values(), b);
  }

  @Lowers(
      value = {"PyFunc", "PyFuncStateless", "EagerPyFunc"},
      support = Lowers.Support.REFUSED,
      limits = "A Python function is not saved with the model")
  @SuppressWarnings("DoNotCallSuggester") // The table calls it for its refusal.
  static Value pythonFunction(TfNode node, Builder b) {
    throw Code.PYTHON_FUNCTION
        .refuse("a Python function is not saved with the model")
        .hint("write it with TensorFlow ops, or cut the model before it with " + Setting.OUTPUTS);
  }
}
