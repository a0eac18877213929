package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.CheckedIndex;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Shapes.Range;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tensorflow.data.Protos;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.StoredList;
import dev.tenon.formats.tensorflow.graph.TensorList;
import dev.tenon.formats.tensorflow.graph.TfNode;
import dev.tenon.formats.tensorflow.graph.TfValue;
import dev.tenon.formats.tensorflow.graph.UnwrittenList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** TensorFlow 2's tensor lists, and TensorFlow 1's tensor arrays. */
final class ListOps {
  private ListOps() {}

  @Lowers("TensorListReserve")
  static TfValue reserve(TfNode node, Builder b) {
    return new UnwrittenList(node.dtype("element_dtype"), node.input(1), shape(node, 0));
  }

  @Lowers("EmptyTensorList")
  static TfValue empty(TfNode node, Builder b) {
    return new UnwrittenList(node.dtype("element_dtype"), b.index(0), shape(node, 0));
  }

  @Lowers("TensorListFromTensor")
  static TfValue fromTensor(TfNode node, Builder b) {
    return StoredList.of(node.input(0), shape(node, 1));
  }

  @Lowers("TensorListLength")
  static Value length(TfNode node, Builder b) {
    return list(node, 0).length(b);
  }

  @Lowers("TensorListElementShape")
  static Value elementShape(TfNode node, Builder b) {
    Shape declared = list(node, 0).declared();
    return b.cast(
        declared == null ? b.index(-1) : b.indices(declared.partialSizes()),
        node.dtype("shape_type"));
  }

  @Lowers("TensorListGetItem")
  static Value get(TfNode node, Builder b) {
    return list(node, 0).stored(shape(node, 2), node, b).get(node.input(1), b);
  }

  @Lowers(value = "TensorListSetItem", limits = "converts unless the list has strings")
  static TfValue set(TfNode node, Builder b) {
    return set(list(node, 0), node, node.flag("resize_if_index_out_of_bounds", false), b);
  }

  /** Lists and arrays both take the index as input 1, and the element as input 2. */
  private static TensorList set(TensorList list, TfNode node, boolean grows, Builder b) {
    Value row = b.expandDims(node.input(2), 0);
    Value index = grows ? b.checked(node.input(1)) : b.checked(node.input(1), list.length(b));
    if (!grows && list.length(b).isAll(0)) {
      // The write fails its check, but must be valid, since it may be in a loop over no steps.
      return list.grow(b.index(1), b)
          .storageFor(row, b)
          .write(index, row, b)
          .truncate(b.index(0), b);
    }
    TensorList roomy = grows ? list.grow(b.add(index, 1), b) : list;
    return roomy.storageFor(row, b).write(index, row, b);
  }

  @Lowers(value = "TensorListPushBack", limits = "converts unless the list has strings")
  static TfValue push(TfNode node, Builder b) {
    Value row = b.expandDims(node.input(1), 0);
    return list(node, 0).storageFor(row, b).append(row, b);
  }

  @Lowers(
      value = "TensorListPopBack",
      outputs = {"output_handle", "tensor"})
  static List<Object> pop(TfNode node, Builder b) {
    StoredList list = list(node, 0).stored(shape(node, 1), node, b);
    Value last = b.checked(b.add(list.length(b), -1));
    return List.of(list.truncate(last, b), list.get(last, b));
  }

  @Lowers("TensorListResize")
  static TfValue resize(TfNode node, Builder b) {
    Value length = b.checked(node.input(1));
    return list(node, 0).grow(length, b).truncate(length, b);
  }

  @Lowers("TensorListStack")
  static Value stack(TfNode node, Builder b) {
    int expected = node.integer("num_elements", -1);
    Value length = list(node, 0).length(b);
    if (expected >= 0)
      b.require(
          b.equal(length, b.index(expected)), "the list has {0} elements, not " + expected, length);
    return list(node, 0).stored(shape(node, 1), node, b).stack(b);
  }

  @Lowers("TensorListGather")
  static Value gather(TfNode node, Builder b) {
    return gather(list(node, 0).stored(shape(node, 2), node, b), node.input(1), b);
  }

  private static Value gather(StoredList list, Value indices, Builder b) {
    boolean all = countOf(indices, b).filter(count -> same(count, list.length(b))).isPresent();
    return (all ? list : list.select(indices, b)).stack(b);
  }

  @Lowers({"TensorListScatter", "TensorListScatterV2"})
  static TfValue scatterIntoNew(TfNode node, Builder b) {
    // A size of -1 lets the list be as long as the indices need.
    Value size = node.values().size() > 3 ? node.input(3) : b.index(-1);
    Value limit = b.select(b.less(size, 0), b.index(CheckedIndex.UNBOUNDED), size);
    Value indices = node.input(1);
    boolean fills = countOf(indices, b).filter(count -> same(count, size)).isPresent();
    return scatter(
        new UnwrittenList(node.input(0).dtype(), b.max(size, b.index(0)), shape(node, 2)),
        size.isAll(-1) || fills ? indices : b.checked(indices, limit),
        node.input(0),
        true,
        b);
  }

  @Lowers("TensorListScatterIntoExistingList")
  static TfValue scatterInto(TfNode node, Builder b) {
    return scatter(list(node, 0), node.input(2), node.input(1), true, b);
  }

  private static TensorList scatter(
      TensorList list, Value indices, Value rows, boolean grows, Builder b) {
    Optional<Value> count = countOf(indices, b);
    if (count.isPresent()
        && (same(count.get(), list.length(b)) || (grows && list.length(b).isAll(0)))) {
      return StoredList.of(rows, list.declared());
    }
    TensorList roomy = list;
    if (grows) {
      Value highest = b.reduce(Reduce.Kind.MAX, b.vector(b.index(-1), indices), List.of(0), false);
      roomy = list.grow(b.add(highest, 1), b);
    }
    StoredList stored = roomy.storageFor(rows, b);
    return count.isPresent() ? stored.write(b.index(0), rows, b) : stored.scatter(indices, rows, b);
  }

  @Lowers(
      value = {"TensorListConcat", "TensorListConcatV2"},
      outputs = {"tensor", "lengths"})
  static List<Value> concat(TfNode node, Builder b) {
    return concat(list(node, 0), node, b);
  }

  private static List<Value> concat(TensorList list, TfNode node, Builder b) {
    List<Value> joined = list.stored(null, node, b).concat(b);
    return List.of(joined.getFirst(), b.cast(joined.getLast(), DType.I64));
  }

  @Lowers("TensorListSplit")
  static TfValue split(TfNode node, Builder b) {
    return StoredList.split(node.input(0), b.cast(node.input(2), DType.I32), shape(node, 1), b);
  }

  /**
   * An array's ops are chained by a dummy "flow" value, which here is the list itself. Its handle
   * only tells whether it may grow.
   */
  @Lowers(
      value = "TensorArrayV3",
      outputs = {"handle", "flow"})
  static List<Object> array(TfNode node, Builder b) {
    Shape declared =
        node.has("element_shape") ? Protos.shape(node.attribute("element_shape").getShape()) : null;
    return List.of(
        b.scalar(DType.BOOL, node.flag("dynamic_size", false) ? 1 : 0),
        new UnwrittenList(node.dtype("dtype"), node.input(0), declared));
  }

  private static boolean grows(TfNode node) {
    return !node.input(0).isConstant() || node.constant(0) != 0;
  }

  @Lowers("TensorArraySizeV3")
  static Value arraySize(TfNode node, Builder b) {
    return list(node, 1).length(b);
  }

  @Lowers("TensorArrayReadV3")
  static Value arrayRead(TfNode node, Builder b) {
    return list(node, 2).stored(null, node, b).get(node.input(1), b);
  }

  @Lowers(value = "TensorArrayWriteV3", limits = "converts unless the array has strings")
  static TfValue arrayWrite(TfNode node, Builder b) {
    return set(list(node, 3), node, grows(node), b);
  }

  @Lowers("TensorArrayGatherV3")
  static Value arrayGather(TfNode node, Builder b) {
    Shape expected =
        node.has("element_shape") ? Protos.shape(node.attribute("element_shape").getShape()) : null;
    return gather(list(node, 2).stored(expected, node, b), node.input(1), b);
  }

  @Lowers("TensorArrayScatterV3")
  static TfValue arrayScatter(TfNode node, Builder b) {
    return scatter(list(node, 3), node.input(1), node.input(2), grows(node), b);
  }

  @Lowers(
      value = "TensorArrayConcatV3",
      outputs = {"value", "lengths"})
  static List<Value> arrayConcat(TfNode node, Builder b) {
    return concat(list(node, 1), node, b);
  }

  @Lowers("TensorArraySplitV3")
  static TfValue arraySplit(TfNode node, Builder b) {
    return StoredList.split(
        node.input(1), b.cast(node.input(2), DType.I32), list(node, 3).declared(), b);
  }

  @Lowers("TensorArrayCloseV3")
  static void close(TfNode node, Builder b) {}

  private static TensorList list(TfNode node, int index) {
    if (node.value(index) instanceof TensorList list) return list;
    throw Code.INVALID_OP.refuse("input %d of %s is not a tensor list", index, node.op());
  }

  /** An element_shape input: a scalar for an unknown rank, else sizes with -1 for the unknown. */
  private static @Nullable Shape shape(TfNode node, int index) {
    Value shape = node.input(index);
    if (shape.rank() != 1 || !shape.shape().isStatic()) return null;
    return new Shape(
        shape.contents().stream().map(dim -> dim.surelyAtLeast(0) ? dim : Dim.UNKNOWN).toList());
  }

  /** The n of indices that are 0, 1, ... n - 1, as those of a stack or an unstack are. */
  private static Optional<Value> countOf(Value indices, Builder b) {
    if (indices.producer() instanceof Range(var start, var limit, var delta)
        && start.isAll(0)
        && delta.isAll(1)) return Optional.of(limit);
    boolean counts =
        indices.isConstant()
            && Arrays.equals(
                indices.tensor().toLongs(),
                LongStream.range(0, indices.tensor().count()).toArray());
    return counts ? Optional.of(b.index(indices.tensor().count())) : Optional.empty();
  }

  private static boolean same(Value a, Value b) {
    return a == b || a.contents().getFirst().surelyEquals(b.contents().getFirst());
  }

  /** The elementwise sum of lists of one length. */
  static TensorList sum(TfNode node, Builder b) {
    StoredList total = null;
    for (int i = 0; i < node.values().size(); i++) {
      Check.that(node.value(i) instanceof TensorList, "a tensor list is added to something else");
      if (node.value(i) instanceof StoredList stored)
        total = total == null ? stored : total.plus(stored, b);
    }
    return total == null ? (TensorList) node.value(0) : total;
  }
}
