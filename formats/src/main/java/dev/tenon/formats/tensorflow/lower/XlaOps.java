package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.hlo.HloCheck;
import dev.tenon.core.hlo.HloElementwise.HloCompare;
import dev.tenon.core.hlo.HloReductions.HloReduce;
import dev.tenon.core.hlo.HloReductions.HloSort;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.tensorflow.proto.FunctionDef;

/** XLA's ops that take functions. */
final class XlaOps {
  private XlaOps() {}

  @Lowers("XlaVariadicSort")
  static List<Value> variadicSort(TfNode node, Builder b) {
    int count = node.values().size() - 1;
    verify(node, count > 0, "it has nothing to sort");
    List<Value> inputs = node.inputs().subList(0, count);
    verify(
        node,
        node.input(count).rank() == 0,
        "the dimension is " + node.input(count) + ", not a scalar");
    verifyShapes(node, inputs);
    // The comparator takes the left and the right element of each input in turn.
    Block comparator =
        function(
            node,
            "comparator",
            inputs.stream().flatMap(input -> Stream.of(input, input)).toList(),
            b);
    verify(
        node,
        comparator.resultTypes().equals(List.of(TensorType.of(DType.BOOL))),
        "the comparator gives " + comparator.resultTypes() + ", not one bool");
    return b.emitAll(
        new HloSort(
            inputs, Check.axis(node.constant(count), inputs.getFirst().rank()), comparator));
  }

  /** Ascending by the first input, along the last axis. Floats are in total order. */
  @Lowers("XlaSort")
  static List<Value> sort(TfNode node, Builder b) {
    List<Value> inputs = node.inputs();
    verify(node, !inputs.isEmpty(), "it has nothing to sort");
    verifyShapes(node, inputs);
    Block less =
        Regions.block(
            b,
            HloCheck.scalars(inputs.stream().flatMap(input -> Stream.of(input, input)).toList()),
            (inner, pair) ->
                List.of(
                    inner.emit(new HloCompare(pair.get(0), pair.get(1), Compare.Kind.LESS, true))));
    return b.emitAll(new HloSort(inputs, Check.leastRank(inputs.getFirst(), 1).rank() - 1, less));
  }

  @Lowers(
      value = "XlaKeyValueSort",
      outputs = {"sorted_keys", "sorted_values"})
  static List<Value> sortByKey(TfNode node, Builder b) {
    return sort(node, b);
  }

  @Lowers({"XlaVariadicReduceV2", "XlaVariadicReduce", "XlaReduce"})
  static List<Value> variadicReduce(TfNode node, Builder b) {
    int all = node.values().size();
    int count =
        node.has("T") && node.attribute("T").hasList()
            ? node.attribute("T").getList().getTypeCount()
            : node.integer("N", all / 2);
    verify(node, count > 0, "it has nothing to reduce");
    verify(
        node,
        all == 2 * count,
        "it has " + count + " inputs, but " + (all - count) + " initial values");
    List<Value> inputs = node.inputs().subList(0, count);
    List<Value> initial = node.inputs().subList(count, all);
    verifyShapes(node, inputs);
    long[] axes = node.integers("dimensions_to_reduce");
    verify(
        node,
        axes.length <= inputs.getFirst().rank(),
        "it reduces " + axes.length + " dimensions of " + inputs.getFirst());
    initial.forEach(
        value ->
            verify(node, value.rank() == 0, "an initial value is " + value + ", not a scalar"));
    verify(
        node,
        node.is("XlaVariadicReduceV2") || inputs.stream().map(Value::dtype).distinct().count() == 1,
        "the inputs " + inputs + " differ in type");
    Block reducer = function(node, "reducer", Lists.concat(initial, inputs), b);
    verify(
        node,
        reducer.resultTypes().equals(HloCheck.scalars(initial)),
        "the reducer gives " + reducer.resultTypes() + ", not " + HloCheck.scalars(initial));
    return b.emitAll(
        new HloReduce(inputs, initial, Check.sortedAxes(axes, inputs.getFirst().rank()), reducer));
  }

  private static Block function(TfNode node, String attribute, List<Value> like, Builder b) {
    String name = node.function(attribute);
    Optional<FunctionDef> saved = node.importer().library().saved(name);
    verify(node, saved.isPresent(), "its " + attribute + " " + name + " is not in the model");
    int taken = saved.orElseThrow().getSignature().getInputArgCount();
    verify(
        node,
        taken == like.size(),
        "its " + attribute + " takes " + taken + " arguments, not " + like.size());
    return node.importer().region(name, HloCheck.scalars(like), b);
  }

  private static void verifyShapes(TfNode node, List<Value> inputs) {
    inputs.forEach(
        input ->
            verify(
                node,
                input.shape().mayEqual(inputs.getFirst().shape()),
                "the inputs " + inputs + " differ in shape"));
  }

  private static void verify(TfNode node, boolean holds, String fault) {
    if (!holds) {
      throw Code.INVALID_OP
          .refuse("%s is malformed: %s", node.op(), fault)
          .hint("TensorFlow would reject it too: correct the call that made it");
    }
  }
}
