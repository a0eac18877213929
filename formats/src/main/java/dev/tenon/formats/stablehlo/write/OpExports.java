package dev.tenon.formats.stablehlo.write;

import dev.tenon.core.hlo.Addressing;
import dev.tenon.core.hlo.HloEffects.Expect;
import dev.tenon.core.hlo.HloEffects.RngBitGenerator;
import dev.tenon.core.hlo.HloElementwise.HloCompare;
import dev.tenon.core.hlo.HloElementwise.ReducePrecision;
import dev.tenon.core.hlo.HloIndexing.DynamicSlice;
import dev.tenon.core.hlo.HloIndexing.HloGather;
import dev.tenon.core.hlo.HloIndexing.HloScatter;
import dev.tenon.core.hlo.HloLayout.BroadcastInDim;
import dev.tenon.core.hlo.HloLayout.HloPad;
import dev.tenon.core.hlo.HloLayout.HloSlice;
import dev.tenon.core.hlo.HloLayout.Iota;
import dev.tenon.core.hlo.HloLinear.Cholesky;
import dev.tenon.core.hlo.HloLinear.Convolution;
import dev.tenon.core.hlo.HloLinear.DotGeneral;
import dev.tenon.core.hlo.HloLinear.TriangularSolve;
import dev.tenon.core.hlo.HloReductions.HloMap;
import dev.tenon.core.hlo.HloReductions.HloReduce;
import dev.tenon.core.hlo.HloReductions.HloSort;
import dev.tenon.core.hlo.HloReductions.ReduceWindow;
import dev.tenon.core.hlo.HloReductions.SelectAndScatter;
import dev.tenon.core.hlo.Sliding;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ControlFlow.Case;
import dev.tenon.core.nn.ElementwiseOps.Bitcast;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Randoms.RandomFill;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.nn.Shapes.Reshape;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.nn.Signals.Fft;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.stablehlo.mlir.Attribute.Choice;
import dev.tenon.formats.stablehlo.mlir.Attribute.Dense;
import dev.tenon.formats.stablehlo.mlir.Attribute.Items;
import dev.tenon.formats.stablehlo.mlir.Attribute.Numbers;
import dev.tenon.formats.stablehlo.mlir.Attribute.Text;
import dev.tenon.formats.stablehlo.mlir.Attribute.Whole;
import dev.tenon.formats.stablehlo.mlir.Direction;
import dev.tenon.formats.stablehlo.mlir.MlirValue;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * The names, operands and attributes of ops in MLIR. An op whose sizes are constant takes its
 * static form.
 */
final class OpExports {
  private static final Items DEFAULT_PRECISION = new Items(List.of());

  private OpExports() {}

  @Exports
  static void compare(HloCompare op, MlirOpBuilder out) {
    out.with("comparison_direction", "comparison_direction", Direction.of(op.direction()))
        .with(
            "compare_type",
            new Choice("comparison_type", op.totalOrder() ? "TOTALORDER" : "NOTYPE"));
  }

  @Exports
  static void cast(Cast op, MlirOpBuilder out) {
    out.named("convert");
  }

  @Exports
  static void dequantize(Dequantize op, MlirOpBuilder out) {
    out.named("uniform_dequantize");
  }

  @Exports
  static void bitcast(Bitcast op, MlirOpBuilder out) {
    out.named("bitcast_convert");
  }

  @Exports
  static void reducePrecision(ReducePrecision op, MlirOpBuilder out) {
    out.with("exponent_bits", op.exponentBits()).with("mantissa_bits", op.mantissaBits());
  }

  @Exports
  static void reshape(Reshape op, MlirOpBuilder out) {
    out.on(op.input());
  }

  @Exports
  static void transpose(Transpose op, MlirOpBuilder out) {
    out.with("permutation", op.permutation());
  }

  @Exports
  static void concatenate(Concat op, MlirOpBuilder out) {
    out.named("concatenate").with("dimension", op.axis());
  }

  @Exports
  static void reverse(Reverse op, MlirOpBuilder out) {
    out.with("dimensions", op.axes());
  }

  @Exports
  static void shapeOf(ShapeOf op, MlirOpBuilder out) {
    RegionWriter region = out.region;
    List<MlirValue> extents =
        IntStream.range(0, op.input().rank())
            .mapToObj(
                axis -> {
                  MlirValue size =
                      region.emit(
                          "get_dimension_size",
                          List.of(region.valueOf(op.input())),
                          TensorType.of(DType.I32),
                          Map.of("dimension", new Whole(axis)));
                  if (op.indexType() != DType.I32)
                    size =
                        region.emit(
                            "convert", List.of(size), TensorType.of(op.indexType()), Map.of());
                  return region.emit(
                      "reshape", List.of(size), TensorType.of(op.indexType(), 1), Map.of());
                })
            .toList();
    out.named("concatenate").onWritten(() -> extents).with("dimension", 0);
  }

  @Exports
  static void broadcast(BroadcastInDim op, MlirOpBuilder out) {
    out.with("broadcast_dimensions", op.dimensions());
    if (op.infer().shape().isStatic() && op.operand().shape().isStatic()) out.on(op.operand());
    else
      out.named("dynamic_broadcast_in_dim")
          .with("known_expanding_dimensions", List.of())
          .with("known_nonexpanding_dimensions", List.of());
  }

  @Exports
  static void iota(Iota op, MlirOpBuilder out) {
    out.with("iota_dimension", op.dimension());
    if (op.infer().shape().isStatic()) out.on();
    else out.named("dynamic_iota");
  }

  @Exports
  static void pad(HloPad op, MlirOpBuilder out) {
    if (op.low().isConstant() && op.high().isConstant() && op.interior().isConstant()) {
      out.on(op.data())
          .with("edge_padding_low", op.low())
          .with("edge_padding_high", op.high())
          .with("interior_padding", op.interior());
    } else {
      out.named("dynamic_pad");
    }
  }

  @Exports
  static void slice(HloSlice op, MlirOpBuilder out) {
    if (op.start().isConstant() && op.limit().isConstant() && op.strides().isConstant()) {
      out.on(op.operand())
          .with("start_indices", op.start())
          .with("limit_indices", op.limit())
          .with("strides", op.strides());
    } else {
      out.named("real_dynamic_slice");
    }
  }

  @Exports
  static void dynamicSlice(DynamicSlice op, MlirOpBuilder out) {
    out.with("slice_sizes", op.sizes().sizes());
  }

  @Exports
  static void updateSlice(UpdateSlice op, MlirOpBuilder out) {
    RegionWriter region = out.region;
    DType type = op.begin().dtype();
    List<MlirValue> operands =
        new ArrayList<>(List.of(region.valueOf(op.input()), region.valueOf(op.update())));
    for (long axis = 0; axis < op.input().rank(); axis++) {
      MlirValue entry =
          region.emit(
              "slice",
              List.of(region.valueOf(op.begin())),
              TensorType.of(type, 1),
              Map.of(
                  "start_indices",
                  new Numbers(List.of(axis)),
                  "limit_indices",
                  new Numbers(List.of(axis + 1)),
                  "strides",
                  new Numbers(List.of(1L))));
      operands.add(region.emit("reshape", List.of(entry), TensorType.of(type), Map.of()));
    }
    out.named("dynamic_update_slice").onWritten(() -> operands);
  }

  @Exports
  static void gather(HloGather op, MlirOpBuilder out) {
    Addressing at = op.addressing();
    out.with("offset_dims", at.windowDims())
        .with("collapsed_slice_dims", at.collapsedDims())
        .with("operand_batching_dims", at.operandBatchingDims())
        .with("start_indices_batching_dims", at.indicesBatchingDims())
        .with("start_index_map", at.indexMap())
        .with("index_vector_dim", at.indexVectorDim())
        .with("indices_are_sorted", false);
    if (op.sliceSizes().isConstant())
      out.on(op.operand(), op.indices()).with("slice_sizes", op.sliceSizes());
    else out.named("dynamic_gather");
  }

  @Exports
  static void scatter(HloScatter op, MlirOpBuilder out) {
    Addressing at = op.addressing();
    out.with("update_window_dims", at.windowDims())
        .with("inserted_window_dims", at.collapsedDims())
        .with("input_batching_dims", at.operandBatchingDims())
        .with("scatter_indices_batching_dims", at.indicesBatchingDims())
        .with("scatter_dims_to_operand_dims", at.indexMap())
        .with("index_vector_dim", at.indexVectorDim())
        .with("indices_are_sorted", false)
        .with("unique_indices", false);
  }

  @Exports
  static void dot(DotGeneral op, MlirOpBuilder out) {
    out.with("lhs_batching_dimensions", op.lhsBatching())
        .with("rhs_batching_dimensions", op.rhsBatching())
        .with("lhs_contracting_dimensions", op.lhsContracting())
        .with("rhs_contracting_dimensions", op.rhsContracting())
        .with("precision_config", DEFAULT_PRECISION);
  }

  @Exports
  static void convolution(Convolution op, MlirOpBuilder out) {
    Sliding sliding = op.sliding();
    layout(out, "input", "batch", "feature", op.inputAxes());
    layout(out, "kernel", "output_feature", "input_feature", op.kernelAxes());
    layout(out, "output", "batch", "feature", op.outputAxes());
    window(out, sliding)
        .with("lhs_dilation", sliding.baseDilations())
        .with("rhs_dilation", sliding.windowDilations())
        .with("window_reversal", Dense.of(Tensor.zeros(TensorType.of(DType.BOOL, sliding.rank()))))
        .with("feature_group_count", op.featureGroups())
        .with("batch_group_count", op.batchGroups())
        .with("precision_config", DEFAULT_PRECISION);
  }

  private static void layout(
      MlirOpBuilder out, String tensor, String first, String last, List<Integer> axes) {
    out.with(tensor + "_" + first + "_dimension", axes.getFirst())
        .with(tensor + "_" + last + "_dimension", axes.getLast())
        .with(tensor + "_spatial_dimensions", axes.subList(1, axes.size() - 1));
  }

  private static MlirOpBuilder window(MlirOpBuilder out, Sliding sliding) {
    Tensor padding =
        Tensor.ofLongs(
            TensorType.of(DType.I64, sliding.rank(), 2),
            i -> (i % 2 == 0 ? sliding.low() : sliding.high()).get((int) i / 2));
    return out.with("window_strides", sliding.strides()).with("padding", Dense.of(padding));
  }

  @Exports
  static void fft(Fft op, MlirOpBuilder out) {
    out.named("fft").with("fft_type", "fft_type", op.kind()).with("fft_length", op.lengths());
  }

  @Exports
  static void cholesky(Cholesky op, MlirOpBuilder out) {
    out.with("lower", op.lower());
  }

  @Exports
  static void solve(TriangularSolve op, MlirOpBuilder out) {
    out.with("left_side", op.leftSide())
        .with("lower", op.lower())
        .with("unit_diagonal", op.unitDiagonal())
        .with("transpose_a", "transpose", op.transposeA());
  }

  @Exports
  static void reduce(HloReduce op, MlirOpBuilder out) {
    out.with("dimensions", op.dimensions());
  }

  @Exports
  static void reduceWindow(ReduceWindow op, MlirOpBuilder out) {
    window(out, op.sliding())
        .with("window_dimensions", op.window().sizes())
        .with("base_dilations", op.sliding().baseDilations())
        .with("window_dilations", op.sliding().windowDilations());
  }

  @Exports
  static void selectAndScatter(SelectAndScatter op, MlirOpBuilder out) {
    window(out, op.sliding()).with("window_dimensions", op.window().sizes());
  }

  @Exports
  static void sort(HloSort op, MlirOpBuilder out) {
    out.with("dimension", op.dimension()).with("is_stable", true);
  }

  @Exports
  static void map(HloMap op, MlirOpBuilder out) {
    out.with("dimensions", Axes.range(0, op.inputs().getFirst().rank()));
  }

  @Exports
  static void choose(Case op, MlirOpBuilder out) {
    RegionWriter region = out.region;
    out.onWritten(
        () ->
            List.of(
                region.emit(
                    "convert",
                    List.of(region.valueOf(op.index())),
                    TensorType.of(DType.I32),
                    Map.of())));
  }

  @Exports
  static void random(RandomFill op, MlirOpBuilder out) {
    out.named("rng")
        .on(
            Value.of(Tensor.scalar(op.dtype(), 0)),
            Value.of(Tensor.scalar(op.dtype(), 1)),
            op.shape())
        .with("rng_distribution", "rng_distribution", op.kind());
  }

  @Exports
  static void randomBits(RngBitGenerator op, MlirOpBuilder out) {
    out.with("rng_algorithm", "rng_algorithm", op.algorithm());
  }

  @Exports
  static void expect(Expect op, MlirOpBuilder out) {
    out.named("custom_call")
        .with("call_target_name", new Text(op.mnemonic()))
        .with("has_side_effect", true);
  }
}
