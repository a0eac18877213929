package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Scatters.Scatter;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.tensorflow.data.Checkpoint;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import dev.tenon.formats.tensorflow.graph.TfValue;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Resource variables, TF 1's reference variables, and restoring both from the checkpoint. */
final class VariableOps {

  private VariableOps() {}

  @Lowers({"VarHandleOp", "Variable", "VariableV2"})
  static TfValue variable(TfNode node, Builder b) {
    return new TfValue.Variable(node.resourceName(), !node.is("VarHandleOp"));
  }

  @Lowers("ReadVariableOp")
  static Value read(TfNode node, Builder b) {
    return node.input(0);
  }

  @Lowers({"VarIsInitializedOp", "IsVariableInitialized"})
  static Value isInitialized(TfNode node, Builder b) {
    return b.scalar(DType.BOOL, 1);
  }

  @Lowers({"AssignVariableOp", "Assign"})
  static TfValue assign(TfNode node, Builder b) {
    return write(node, node.input(1), b);
  }

  @Lowers({"AssignAddVariableOp", "AssignAdd"})
  static TfValue assignAdd(TfNode node, Builder b) {
    return write(node, b.add(node.input(0), node.input(1)), b);
  }

  @Lowers({"AssignSubVariableOp", "AssignSub"})
  static TfValue assignSub(TfNode node, Builder b) {
    return write(node, b.sub(node.input(0), node.input(1)), b);
  }

  @Lowers("ResourceGatherNd")
  static List<TfValue> gatherNd(TfNode node, Builder b) {
    return node.lowerAs("GatherNd", node.input(0), node.input(1));
  }

  @Lowers({
    "ResourceScatterNdUpdate",
    "ResourceScatterNdAdd",
    "ResourceScatterNdSub",
    "ResourceScatterNdMax",
    "ResourceScatterNdMin",
    "ScatterNdUpdate",
    "ScatterNdAdd",
    "ScatterNdSub",
    "ScatterNdMax",
    "ScatterNdMin"
  })
  static TfValue scatterNd(TfNode node, Builder b) {
    return scatter(node, node.input(1), node.input(2), b);
  }

  /** These index the first axis only, and spread a scalar update. */
  @Lowers({
    "ResourceScatterUpdate",
    "ResourceScatterAdd",
    "ResourceScatterSub",
    "ResourceScatterMax",
    "ResourceScatterMin",
    "ResourceScatterMul",
    "ScatterUpdate",
    "ScatterAdd",
    "ScatterSub",
    "ScatterMax",
    "ScatterMin",
    "ScatterMul"
  })
  static TfValue scatterRows(TfNode node, Builder b) {
    Value rows = b.reshape(node.input(1), -1, 1);
    Value shape =
        b.vector(
            b.extent(rows, List.of(0)),
            b.extents(node.input(0), Axes.range(1, Check.leastRank(node.input(0), 1).rank())));
    return scatter(
        node,
        rows,
        node.input(2).rank() == 0
            ? b.broadcastTo(node.input(2), shape)
            : b.reshape(node.input(2), shape),
        b);
  }

  private static TfValue scatter(TfNode node, Value indices, Value updates, Builder b) {
    if (node.is("ScatterMul", "ResourceScatterMul")) {
      return write(
          node, b.emit(new Scatter(Scatter.Kind.PROD, node.input(0), indices, updates)), b);
    }
    String onTensors =
        switch (node.op()) {
          case "ScatterUpdate",
              "ScatterNdUpdate",
              "ResourceScatterUpdate",
              "ResourceScatterNdUpdate" ->
              "TensorScatterUpdate";
          case "ScatterAdd", "ScatterNdAdd", "ResourceScatterAdd", "ResourceScatterNdAdd" ->
              "TensorScatterAdd";
          case "ScatterSub", "ScatterNdSub", "ResourceScatterSub", "ResourceScatterNdSub" ->
              "TensorScatterSub";
          case "ScatterMax", "ScatterNdMax", "ResourceScatterMax", "ResourceScatterNdMax" ->
              "TensorScatterMax";
          case "ScatterMin", "ScatterNdMin", "ResourceScatterMin", "ResourceScatterNdMin" ->
              "TensorScatterMin";
          default -> throw node.misrouted();
        };
    TfValue updated = node.lowerAs(onTensors, node.input(0), indices, updates).getFirst();
    return write(node, node.importer().tensor(updated, b), b);
  }

  @Lowers({"ResourceStridedSliceAssign", "StridedSliceAssign"})
  static TfValue assignSlice(TfNode node, Builder b) {
    return write(node, IndexingOps.replaceSlice(node, node.input(0), b), b);
  }

  private static TfValue write(TfNode node, Value value, Builder b) {
    node.importer().variables().write(node.variable(0), value, b);
    return node.value(0);
  }

  @Lowers("RestoreV2")
  static List<Value> restore(TfNode node, Builder b) {
    List<String> keys = node.strings(1);
    List<String> slices = node.strings(2);
    Check.that(
        keys.size() == slices.size(),
        "%d names are restored with %d slices",
        keys.size(),
        slices.size());
    Checkpoint checkpoint = node.importer().variables().checkpoint();
    return IntStream.range(0, keys.size())
        .mapToObj(i -> part(Value.of(checkpoint.read(keys.get(i))), slices.get(i), b))
        .toList();
  }

  /**
   * A slice is written as the whole shape, then "start,length" or "-" for each axis: "8 2 4,4:-".
   */
  private static Value part(Value whole, String slice, Builder b) {
    if (slice.isEmpty()) return whole;
    String[] axes = slice.substring(slice.lastIndexOf(' ') + 1).split(":", -1);
    Check.that(
        axes.length == whole.rank()
            && Stream.of(axes).allMatch(axis -> axis.matches("-|\\d{1,18},\\d{1,18}")),
        "the slice '%s' does not suit %s",
        slice,
        whole);
    for (int axis = 0; axis < axes.length; axis++) {
      String[] span = axes[axis].split(",", -1);
      if (span.length == 2)
        whole = b.slice(whole, axis, Long.parseLong(span[0]), Long.parseLong(span[1]));
    }
    return whole;
  }
}
