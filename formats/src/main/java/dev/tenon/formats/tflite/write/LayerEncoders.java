package dev.tenon.formats.tflite.write;

import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Images.Resize;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.DepthwiseConv;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Layers.TransposedConv;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.nn.Window;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.Builtin;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/** Encoders of convolutions, matrix products, pooling and resizing. */
final class LayerEncoders {
  private static final int SAME = 0;
  private static final int VALID = 1;

  private LayerEncoders() {}

  @Encodes
  static EncodedOperator conv(Conv op, List<TensorType> unused) {
    if (op.window().rank() == 3) {
      EncodedOperator.require(op.groups() == 1, "grouped CONV_3D");
      return sliding(
          EncodedOperator.of(Builtin.CONV_3D, op.input(), spatialFirst(op, 4, 0), op.bias()), op);
    }
    return sliding(EncodedOperator.of(Builtin.CONV_2D, op.operands()), op)
        .versionIf(op.groups() > 1, 6);
  }

  @Encodes
  static EncodedOperator depthwise(DepthwiseConv op, List<TensorType> unused) {
    Dim multiplier = op.filter().dim(3).over(op.input().dim(3));
    return sliding(EncodedOperator.of(Builtin.DEPTHWISE_CONV_2D, op.operands()), op)
        .with(
            "depth_multiplier",
            multiplier.isStatic() ? multiplier.size() : 0) // The runtime works out a 0.
        .versionIf(op.window().isDilated(), 2);
  }

  @Encodes
  static EncodedOperator transposedConv(TransposedConv op, List<TensorType> unused) {
    if (op.window().rank() == 3) {
      // Its optimized kernel pads the end of the depth by the amount for the height.
      EncodedOperator.require(!op.window().same(), "CONV_3D_TRANSPOSE with SAME padding");
      EncodedOperator volume =
          window(
              EncodedOperator.of(
                  Builtin.CONV_3D_TRANSPOSE, op.outputShape(), spatialFirst(op, 0, 4), op.input()),
              op.window());
      return op.bias().isAll(0) ? volume : volume.and(Optional.of(op.bias()));
    }
    EncodedOperator plain =
        window(
            EncodedOperator.of(Builtin.TRANSPOSE_CONV, op.outputShape(), op.filter(), op.input()),
            op.window());
    return op.bias().isAll(0) ? plain : plain.and(Optional.of(op.bias())).versionIf(true, 3);
  }

  @Encodes
  static EncodedOperator fullyConnected(FullyConnected op, List<TensorType> unused) {
    boolean keeps = op.input().rank() != 2;
    return EncodedOperator.of(Builtin.FULLY_CONNECTED, op.input(), op.filter())
        .and(Optional.of(op.bias()).filter(bias -> !bias.isAll(0) && !isLeftOut(bias)))
        .with("keep_num_dims", keeps)
        .versionIf(keeps, 5);
  }

  /** Readers supply a splat where a quantized layer has no bias. */
  private static boolean isLeftOut(Value bias) {
    return bias.isConstant() && bias.tensor().isSplat() && bias.tensor().allMatch(x -> x == 0);
  }

  @Encodes
  static EncodedOperator matMul(MatMul op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.BATCH_MATMUL, op.operands())
        .with("adj_x", op.transposeLhs())
        .with("adj_y", op.transposeRhs());
  }

  @Encodes
  static EncodedOperator pool(Pool op, List<TensorType> unused) {
    return sliding(
            EncodedOperator.of(
                op.kind() == Pool.Kind.MAX ? Builtin.MAX_POOL_2D : Builtin.AVERAGE_POOL_2D,
                op.input()),
            op)
        .with("filter_height", op.extents().size(0))
        .with("filter_width", op.extents().size(1));
  }

  @Encodes
  static EncodedOperator resize(Resize op, List<TensorType> unused) {
    boolean nearest = op.kind() == Resize.Kind.NEAREST;
    return EncodedOperator.of(
            nearest ? Builtin.RESIZE_NEAREST_NEIGHBOR : Builtin.RESIZE_BILINEAR, op.operands())
        .with("align_corners", op.alignCorners())
        .with("half_pixel_centers", op.halfPixelCenters())
        .versionIf(op.halfPixelCenters() || (nearest && op.alignCorners()), 3);
  }

  /** The 3-D operators keep TensorFlow's layout of the filter. */
  private static Value spatialFirst(Weighted op, int fourth, int fifth) {
    EncodedOperator.require(
        op.filter().isConstant() && !op.filter().type().isQuantized(),
        "3-D convolution without a constant float filter");
    List<Integer> order = List.of(1, 2, 3, fourth, fifth);
    Tensor filter = op.filter().tensor();
    return Value.of(
        Tensor.pending(
            filter.type().with(filter.shape().select(order)),
            order,
            List.of(filter),
            () -> filter.resolved().transpose(order)));
  }

  /** Explicit padding can be written where it is just what SAME would add. */
  private static EncodedOperator sliding(EncodedOperator encoding, Windowed op) {
    Window same = Window.of(op.window().strides(), op.window().dilations(), true);
    Shape image = Windowed.spatial(op.input());
    Window spelled = same.isDecidedBy(image) ? op.explicitWindow() : op.window();
    if (isSameSafe(op)) {
      boolean asSame =
          spelled.hasExplicitPadding()
              && same.isDecidedBy(image)
              && same.explicit(image, op.extents()).equals(spelled);
      return window(encoding, asSame ? same : op.window());
    }
    EncodedOperator.require(
        !spelled.same(),
        encoding.builtin() + " with SAME padding and a window shorter than its stride");
    return window(encoding, spelled);
  }

  /**
   * Where the last window ends before the input does, XNNPACK's total for SAME underflows, and it
   * gives garbage.
   */
  static boolean isSameSafe(Windowed op) {
    if (op.extents().product().is(1)
        || (op instanceof Pool pool
            && (pool.kind() == Pool.Kind.MAX || op.input().type().isQuantized()))) return true;
    return IntStream.range(0, op.window().rank())
        .allMatch(
            axis -> {
              long stride = op.window().strides().get(axis);
              Dim extent = op.input().dim(axis + 1);
              return op.window().span(axis, op.extents().size(axis))
                  >= (extent.isStatic() ? Math.floorMod(extent.size() - 1, stride) + 1 : stride);
            });
  }

  private static EncodedOperator window(EncodedOperator encoding, Window window) {
    Builtin builtin = encoding.builtin();
    List<String> axes = builtin.hasOption("stride_d") ? List.of("d", "h", "w") : List.of("h", "w");
    EncodedOperator.require(
        window.rank() == axes.size(), builtin + " over " + window.rank() + " axes");
    EncodedOperator.require(!window.hasExplicitPadding(), builtin + " with explicit padding");
    EncodedOperator.require(
        !window.isDilated() || builtin.hasOption("dilation_h"), "dilated " + builtin);
    encoding = encoding.with("padding", window.same() ? SAME : VALID);
    for (int axis = 0; axis < axes.size(); axis++) {
      encoding = encoding.with("stride_" + axes.get(axis), window.strides().get(axis));
      if (window.isDilated())
        encoding = encoding.with("dilation_" + axes.get(axis), window.dilations().get(axis));
    }
    return encoding;
  }
}
