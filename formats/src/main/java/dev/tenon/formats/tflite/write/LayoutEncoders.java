package dev.tenon.formats.tflite.write;

import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Images.DepthToSpace;
import dev.tenon.core.nn.Images.SpaceToDepth;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Indexing.OneHot;
import dev.tenon.core.nn.Indexing.Slice;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.nn.Layout.BroadcastTo;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Layout.DynamicTranspose;
import dev.tenon.core.nn.Layout.MirrorPad;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Layout.Split;
import dev.tenon.core.nn.Layout.Tile;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Layout.Unpack;
import dev.tenon.core.nn.Rearrangements.BatchToSpace;
import dev.tenon.core.nn.Rearrangements.Dilate;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Rearrangements.ReverseSequence;
import dev.tenon.core.nn.Rearrangements.SpaceToBatch;
import dev.tenon.core.nn.Shapes.ExpandDims;
import dev.tenon.core.nn.Shapes.Range;
import dev.tenon.core.nn.Shapes.Reshape;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.nn.Shapes.Squeeze;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.Buffers;
import dev.tenon.formats.tflite.schema.Builtin;
import java.util.List;
import java.util.stream.IntStream;

/** Encoders of the ops that move elements, and of those on shapes. */
final class LayoutEncoders {
  private LayoutEncoders() {}

  @Encodes
  static EncodedOperator shapeOf(ShapeOf op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.SHAPE, op.input())
        .with("out_type", Buffers.code(op.indexType()));
  }

  @Encodes
  static EncodedOperator reshape(Reshape op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.RESHAPE, op.operands());
  }

  @Encodes
  static EncodedOperator expandDims(ExpandDims op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.EXPAND_DIMS, op.input(), EncodedOperator.index(op.axis()));
  }

  @Encodes
  static EncodedOperator squeeze(Squeeze op, List<TensorType> unused) {
    EncodedOperator.require(
        !op.axes().isEmpty(), "SQUEEZE of no axes"); // That would mean all of them.
    return EncodedOperator.of(Builtin.SQUEEZE, op.input()).with("squeeze_dims", op.axes());
  }

  @Encodes
  static EncodedOperator range(Range op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.RANGE, op.operands());
  }

  @Encodes
  static EncodedOperator transpose(Transpose op, List<TensorType> unused) {
    return EncodedOperator.of(
        Builtin.TRANSPOSE, op.input(), EncodedOperator.indices(op.permutation()));
  }

  @Encodes
  static EncodedOperator dynamicTranspose(DynamicTranspose op, List<TensorType> results) {
    EncodedOperator.require(op.input().rank() > 0, "TRANSPOSE of a scalar");
    return op.permutation().isConstant()
        ? transpose(op.fixed(), results)
        : EncodedOperator.of(Builtin.TRANSPOSE, op.operands());
  }

  @Encodes
  static EncodedOperator concat(Concat op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.CONCATENATION, op.data()).with("axis", op.axis());
  }

  @Encodes
  static EncodedOperator pack(Pack op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.PACK, op.data())
        .with("values_count", op.data().size())
        .with("axis", op.axis());
  }

  /** XNNPACK takes only the operator for equal pieces, and can skip one whose place has moved. */
  @Encodes
  static EncodedOperator split(Split op, List<TensorType> results) {
    Dim piece = results.getFirst().shape().dim(op.axis());
    boolean equal =
        op.input().dtype() != DType.I64
            && results.getFirst().shape().from(op.axis()).isStatic()
            && results.stream().allMatch(each -> each.shape().dim(op.axis()).surelyEquals(piece));
    Value axis = EncodedOperator.index(op.axis());
    return (equal
            ? EncodedOperator.of(Builtin.SPLIT, axis, op.input())
            : EncodedOperator.of(Builtin.SPLIT_V, op.input(), op.sizes(), axis))
        .with("num_splits", results.size());
  }

  @Encodes
  static EncodedOperator unpack(Unpack op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.UNPACK, op.input())
        .with("num", op.count())
        .with("axis", op.axis());
  }

  @Encodes
  static EncodedOperator broadcastTo(BroadcastTo op, List<TensorType> unused) {
    return op.input().rank() == 0
        ? EncodedOperator.of(Builtin.FILL, op.shape(), op.input())
        : EncodedOperator.of(Builtin.BROADCAST_TO, op.operands())
            .versionIf(true, 2); // Version 1 was withdrawn.
  }

  @Encodes
  static EncodedOperator tile(Tile op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.TILE, op.operands());
  }

  @Encodes
  static EncodedOperator pad(Pad op, List<TensorType> unused) {
    TensorType type = op.fill().type();
    boolean zero =
        type.isQuantized()
            ? op.fill().isConstant()
                && op.fill().tensor().allMatch(x -> x == Affine.of(type).zero())
            : op.fill().isAll(0);
    return zero
        ? EncodedOperator.of(Builtin.PAD, op.input(), op.amounts())
        : EncodedOperator.of(Builtin.PADV2, op.operands());
  }

  @Encodes
  static EncodedOperator mirrorPad(MirrorPad op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.MIRROR_PAD, op.operands()).with("mode", op.symmetric());
  }

  @Encodes
  static EncodedOperator slice(Slice op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.SLICE, op.operands());
  }

  @Encodes
  static EncodedOperator stridedSlice(StridedSlice op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.STRIDED_SLICE, op.operands())
        .with("begin_mask", op.beginMask())
        .with("end_mask", op.endMask())
        .with(
            "shrink_axis_mask", op.dropMask() | (misleadsXnnpack(op) ? 1 << op.input().rank() : 0));
  }

  /**
   * XNNPACK takes an empty slice for the whole axis, and fails on a begin that needs clamping. It
   * leaves alone a slice that drops an axis, even one past the last, which the builtin kernel
   * ignores.
   */
  private static boolean misleadsXnnpack(StridedSlice op) {
    if (!op.strides().isAll(1)
        || op.dropMask() != 0
        || !op.begin().isConstant()
        || !op.end().isConstant()) return false;
    long[] begins = op.begin().tensor().toLongs();
    return IntStream.range(0, begins.length)
        .anyMatch(
            axis -> {
              Dim extent = op.input().dim(axis);
              long begin = (op.beginMask() >> axis & 1) == 0 ? begins[axis] : 0;
              return extent.isStatic()
                  ? op.spans().get(axis).length().is(0) || begin < -extent.size()
                  : begin != 0 || (op.endMask() >> axis & 1) == 0;
            });
  }

  @Encodes
  static EncodedOperator gather(Gather op, List<TensorType> unused) {
    EncodedOperator.require(
        op.input().dtype() != DType.STRING || op.input().rank() == 1,
        "GATHER of strings from more than a vector");
    return EncodedOperator.of(Builtin.GATHER, op.operands())
        .with("axis", op.axis())
        .with("batch_dims", op.batchAxes())
        .versionIf(op.batchAxes() > 0, 5);
  }

  @Encodes
  static EncodedOperator oneHot(OneHot op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.ONE_HOT, op.operands()).with("axis", op.axis());
  }

  @Encodes
  static EncodedOperator depthToSpace(DepthToSpace op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.DEPTH_TO_SPACE, op.input()).with("block_size", op.block());
  }

  @Encodes
  static EncodedOperator spaceToDepth(SpaceToDepth op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.SPACE_TO_DEPTH, op.input()).with("block_size", op.block());
  }

  @Encodes
  static EncodedOperator reverse(Reverse op, List<TensorType> unused) {
    EncodedOperator.require(op.axes().size() == 1, "REVERSE_V2 of " + op.axes().size() + " axes");
    return EncodedOperator.of(Builtin.REVERSE_V2, op.input(), EncodedOperator.indices(op.axes()));
  }

  @Encodes
  static EncodedOperator reverseSequence(ReverseSequence op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.REVERSE_SEQUENCE, op.operands())
        .with("seq_dim", op.sequenceAxis())
        .with("batch_dim", op.batchAxis());
  }

  @Encodes
  static EncodedOperator dilate(Dilate op, List<TensorType> unused) {
    return EncodedOperator.of(
        Builtin.DILATE, op.input(), EncodedOperator.indices(op.steps()), op.fill());
  }

  @Encodes
  static EncodedOperator spaceToBatch(SpaceToBatch op, List<TensorType> unused) {
    return blocked(Builtin.SPACE_TO_BATCH_ND, op.input(), op.block(), op.amounts());
  }

  @Encodes
  static EncodedOperator batchToSpace(BatchToSpace op, List<TensorType> unused) {
    return blocked(Builtin.BATCH_TO_SPACE_ND, op.input(), op.block(), op.amounts());
  }

  private static EncodedOperator blocked(
      Builtin builtin, Value input, List<Integer> block, Value amounts) {
    EncodedOperator.require(
        !block.isEmpty() && input.rank() == block.size() + 2,
        builtin + " without one axis of channels");
    return EncodedOperator.of(builtin, input, EncodedOperator.indices(block), amounts)
        .versionIf(input.rank() != 4, 3);
  }
}
