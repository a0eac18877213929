package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import dev.tenon.formats.tensorflow.graph.TfValue;
import dev.tenon.formats.tensorflow.structure.Replication;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** What is left of a TPU graph once its replicas have been spelled out. */
final class TpuOps {
  private TpuOps() {}

  @Lowers({"TPUReplicateMetadata", "TPUCompileSucceededAssert", "ShutdownDistributedTPU"})
  static void nothing(TfNode node, Builder b) {}

  /** An empty message is the serialized form of a success. */
  @Lowers({"TPUCompilationResult", "ConfigureDistributedTPU"})
  static Value success(TfNode node, Builder b) {
    return b.zeros(DType.STRING, Shape.SCALAR);
  }

  /** A cluster's nodes take their operands directly, so only another node can ask for this. */
  @Lowers("TPUReplicatedInput")
  static TfValue strayInput(TfNode node, Builder b) {
    Check.that(
        node.values().size() == 1,
        "an input with %d replicas is used outside its TPU cluster",
        node.values().size());
    return node.value(0);
  }

  @Lowers("TPUReplicatedOutput")
  static TfValue strayOutput(TfNode node, Builder b) {
    return node.value(0);
  }

  /** Undoes the padding that gave the replicas' inputs one shape. */
  @Lowers("XlaSetDynamicDimensionSize")
  static Value unpad(TfNode node, Builder b) {
    return b.slice(
        node.input(0),
        Check.axis(node.constant(1), node.input(0).rank()),
        b.index(0),
        node.input(2));
  }

  @Lowers("TPUOrdinalSelector")
  static Value ordinal(TfNode node, Builder b) {
    return b.indices(0);
  }

  /** The last input chooses the core. */
  @Lowers("TPUPartitionedCall")
  static List<TfValue> call(TfNode node, Builder b) {
    return node.importer().call(node.function("f"), allButLast(node), b);
  }

  /** The cores' pieces of a tensor, in row-major order, become the whole. */
  @Lowers({"TPUPartitionedInput", "TPUPartitionedInputV2"})
  static Object join(TfNode node, Builder b) {
    if (partitions(node, 0, 0).length == 0) return node.value(0);
    List<Value> pieces = node.inputs();
    long[] counts = partitions(node, node.input(0).rank(), pieces.size());
    long all = LongStream.of(counts).reduce(1, (x, y) -> x * y);
    if (node.flag("is_packed", false))
      pieces = Collections.nCopies(Math.clamp(all, 1, 1 << 16), pieces.getFirst());
    Check.that(
        all == pieces.size(), "%s has %d operands for %d cores", node.op(), pieces.size(), all);
    for (int axis = counts.length - 1; axis >= 0; axis--) {
      List<Value> joined = new ArrayList<>();
      for (int i = 0; i < pieces.size(); i += (int) counts[axis])
        joined.add(b.concat(pieces.subList(i, i + (int) counts[axis]), axis));
      pieces = joined;
    }
    return pieces.getFirst();
  }

  @Lowers({"TPUPartitionedOutput", "TPUPartitionedOutputV2"})
  static List<Value> split(TfNode node, Builder b) {
    int cores = node.integer("num_splits");
    long[] counts = partitions(node, node.input(0).rank(), cores);
    if (counts.length == 0) return Collections.nCopies(cores, node.input(0));
    List<Value> pieces = List.of(node.input(0));
    for (int axis = 0; axis < counts.length; axis++) {
      int along = axis;
      pieces =
          pieces.stream()
              .flatMap(piece -> b.split(piece, along, (int) counts[along]).stream())
              .toList();
    }
    Check.that(
        cores == pieces.size(), "%s has %d results for %d cores", node.op(), cores, pieces.size());
    return pieces;
  }

  /** The number of pieces along each of the first axes; none if every core has the whole. */
  private static long[] partitions(TfNode node, int rank, int cores) {
    if (node.is("TPUPartitionedInputV2", "TPUPartitionedOutputV2"))
      return node.integers("partition_dims");
    int axis = node.integer("partition_dim", 0);
    return IntStream.rangeClosed(0, Math.min(axis, rank))
        .mapToLong(i -> i == axis ? cores : 1)
        .toArray();
  }

  @Lowers(
      value = "TPUCompile",
      outputs = {"compilation_status", "program"})
  static List<Object> compile(TfNode node, Builder b) {
    Check.that(
        node.integer("num_computations") == 1, "a TPU program is compiled for several cores");
    return List.of(success(node, b), new TfValue.Callable(node.function("function")));
  }

  /** Variables may be merged into the op: it then reads some arguments, and stores some results. */
  @Lowers({"TPUExecute", "TPUExecuteAndUpdateVariables"})
  static List<TfValue> execute(TfNode node, Builder b) {
    if (!(node.value(node.values().size() - 1) instanceof TfValue.Callable(var function))) {
      throw Code.UNSUPPORTED_OP
          .refuse("%s runs a program that is not a function of the model", node.op())
          .hint("save the model before it is compiled for the TPU");
    }
    long[] reads = node.integers("device_var_reads_indices");
    long[] updates = node.integers("device_var_updates_indices");
    Check.that(
        reads.length == updates.length,
        "%s reads %d variables, but lists updates for %d",
        node.op(),
        reads.length,
        updates.length);
    List<TfValue> arguments = new ArrayList<>(allButLast(node));
    for (long read : reads)
      arguments.set(
          (int) Check.index(read, arguments.size()), new TfValue.Plain(node.input((int) read)));
    List<TfValue> results = node.importer().call(function, arguments, b);
    for (int i = 0; i < updates.length; i++) {
      if (updates[i] < 0) continue;
      Value updated =
          node.importer().tensor(results.get((int) Check.index(updates[i], results.size())), b);
      node.importer().variables().write(node.variable((int) reads[i]), updated, b);
    }
    return IntStream.range(0, results.size())
        .filter(i -> LongStream.of(updates).noneMatch(update -> update == i))
        .mapToObj(results::get)
        .toList();
  }

  private static List<TfValue> allButLast(TfNode node) {
    return node.values().subList(0, Math.max(0, node.values().size() - 1));
  }

  @Lowers(value = "CrossReplicaSum", limits = "only directly in a TPU cluster")
  static Value sum(TfNode node, Builder b) {
    return group(node).stream().map(replica -> operand(node, replica)).reduce(b::add).orElseThrow();
  }

  /** Each replica of a group gets its own slice of every member's operand. */
  @Lowers(value = "AllToAll", limits = "only directly in a TPU cluster")
  static Value exchange(TfNode node, Builder b) {
    List<Integer> group = group(node);
    int rank = operand(node, 0).rank();
    int from = Check.axis(node.integer("split_dimension"), rank);
    int own = group.indexOf(replica(node));
    List<Value> received =
        group.stream()
            .map(each -> b.split(operand(node, each), from, group.size()).get(own))
            .toList();
    return b.concat(received, Check.axis(node.integer("concat_dimension"), rank));
  }

  /** A replica that is no pair's target gets zeros. */
  @Lowers(value = "CollectivePermute", limits = "only directly in a TPU cluster")
  static Value permute(TfNode node, Builder b) {
    int replica = replica(node);
    long[] pairs = node.constants(0);
    for (int i = 0; i + 1 < pairs.length; i += 2) {
      if (pairs[i + 1] == replica) return operand(node, (int) pairs[i]);
    }
    return b.broadcastTo(b.like(operand(node, replica), 0), b.shapeOf(operand(node, replica)));
  }

  @Lowers(value = "XlaReplicaId", limits = "only directly in a TPU cluster")
  static Value replicaId(TfNode node, Builder b) {
    return b.index(replica(node));
  }

  private static int replica(TfNode node) {
    if (node.has(Replication.REPLICA)) return node.integer(Replication.REPLICA);
    throw Code.UNSUPPORTED_OP
        .refuse("%s is not directly in a TPU cluster", node.op())
        .hint("move it out of the function, branch or loop that holds it");
  }

  /** Replication has put the table first, and then the operand of every replica. */
  private static Value operand(TfNode node, int replica) {
    return node.input(1 + replica);
  }

  /** The row of the group assignment that holds this replica. */
  private static List<Integer> group(TfNode node) {
    int replica = replica(node);
    List<Integer> all = LongStream.of(node.constants(0)).mapToObj(each -> (int) each).toList();
    Check.that(all.contains(replica), "replica %d is in no group of %s", replica, node.op());
    int size = (int) Check.rank(node.input(0), 2).size(1);
    int first = all.indexOf(replica) / size * size;
    return all.subList(first, first + size);
  }
}
