package dev.tenon.formats.stablehlo.read;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.stablehlo.mlir.Attribute.Dense;
import dev.tenon.formats.stablehlo.mlir.MlirType;
import dev.tenon.formats.stablehlo.mlir.MlirType.Tuple;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Calls, control flow, tuples, tokens, and the collectives of a program that runs as one replica.
 */
final class StructureImports {
  private StructureImports() {}

  @Imports(value = "func.call", stored = true)
  static List<Value> call(HloNode node, Builder b) {
    return node.importer().call(node.op().text("callee"), b, node.inputs());
  }

  @Imports(value = "composite", stored = true)
  static List<Value> composite(HloNode node, Builder b) {
    return node.importer().call(node.op().text("decomposition"), b, node.inputs());
  }

  @Imports(value = "async_start", stored = true)
  static List<Value> start(HloNode node, Builder b) {
    return node.body(node.region(0)).build(b, node.inputs());
  }

  @Imports(value = "if", stored = true)
  static List<Value> branch(HloNode node, Builder b) {
    Check.rank(node.input(0), 0);
    return Regions.ifElse(b, node.input(0), node.body(node.region(0)), node.body(node.region(1)));
  }

  @Imports(value = "case", stored = true)
  static List<Value> choose(HloNode node, Builder b) {
    Check.rank(node.input(0), 0);
    // JAX writes a branch on a bool as a case on that bool as a number.
    if (node.op().regions().size() == 2
        && node.input(0).producer() instanceof Cast(var condition, var _)
        && condition.dtype() == DType.BOOL) {
      return Regions.ifElse(b, condition, node.body(node.region(1)), node.body(node.region(0)));
    }
    Check.that(!node.op().regions().isEmpty(), "there is no branch");
    return Regions.caseOf(b, node.input(0), node.op().regions().stream().map(node::body).toList());
  }

  @Imports(value = "while", stored = true)
  static List<Value> loop(HloNode node, Builder b) {
    Regions.Body body =
        (inner, carried) -> {
          List<Value> next = node.body(node.region(1)).build(inner, carried);
          Check.that(
              next.size() == carried.size(),
              "the loop carries %s, but continues with %s",
              carried,
              next);
          return next;
        };
    return Regions.loop(
        b,
        node.inputs(),
        node.inputs().stream().map(Value::type).toList(),
        node.body(node.region(0)),
        body);
  }

  @Imports(
      value = {
        "tuple",
        "optimization_barrier",
        "after_all",
        "create_token",
        "async_done",
        "@Sharding",
        "@annotate_device_placement",
        "@LayoutConstraint"
      },
      stored = true)
  static List<Value> same(HloNode node, Builder b) {
    return node.inputs();
  }

  @Imports(value = "get_tuple_element", stored = true)
  static List<Value> element(HloNode node, Builder b) {
    List<Integer> index = node.op().integers("index");
    List<MlirType> parts =
        node.op().operands().size() == 1
                && node.op().operands().getFirst().type() instanceof Tuple tuple
            ? tuple.parts()
            : List.of();
    Check.that(
        index.size() == 1 && index.getFirst() >= 0 && index.getFirst() < parts.size(),
        "there is no element %s",
        index);
    return node.inputs(
        HloTypes.tensors(parts.subList(0, index.getFirst())).size(),
        HloTypes.tensors(parts.subList(0, index.getFirst() + 1)).size());
  }

  @Imports({"replica_id", "partition_id"})
  static Value identity(HloNode node, Builder b) {
    return b.scalar(DType.U32, 0);
  }

  /** In a group of one, each of these gives back its operands. */
  @Imports({
    "all_gather",
    "all_reduce",
    "all_to_all",
    "collective_broadcast",
    "collective_reduce",
    "cross-replica-sum",
    "reduce_scatter"
  })
  static List<Value> collective(HloNode node, Builder b) {
    boolean grouped =
        node.op().attributes().get("replica_groups") instanceof Dense(var type, var _)
            && type.tensorType().shape().rank() == 2
            && (type.tensorType().shape().size(1) <= 1
                || Arrays.stream(node.op().longs("replica_groups")).allMatch(id -> id <= 0));
    if (!grouped) throw severalReplicas(node);
    return IntStream.range(0, node.op().results().size())
        .mapToObj(i -> b.cast(node.input(i), node.dtype(i)))
        .toList();
  }

  /** A replica that nothing is sent to gets zeros. */
  @Imports("collective_permute")
  static Value permute(HloNode node, Builder b) {
    long[] pairs = node.op().longs("source_target_pairs");
    if (Arrays.stream(pairs).anyMatch(id -> id != 0)) throw severalReplicas(node);
    Value x = node.input(0);
    return pairs.length > 0 ? x : b.broadcastTo(b.like(x, 0), b.shapeOf(x));
  }

  private static Refusal severalReplicas(HloNode node) {
    return Code.UNSUPPORTED_OP
        .refuse("%s involves several replicas, but Tenon runs one", node.op().name())
        .hint("export the function for one device");
  }

  @SuppressWarnings("DoNotCallSuggester") // Its table calls it.
  @Imports({"infeed", "outfeed", "send", "recv"})
  static void transfer(HloNode node, Builder b) {
    throw Code.UNSUPPORTED_OP
        .refuse("%s exchanges data with another program while the model runs", node.op().name())
        .hint("pass the data as arguments and results");
  }
}
