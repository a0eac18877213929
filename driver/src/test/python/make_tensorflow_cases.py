"""Writes tensorflow-cases.pb, the small graphs and TensorFlow's results that TensorFlowOpsTest checks.

    python make_tensorflow_cases.py      # with TensorFlow 2.19.1

A case is a name scope. Its inputs are x0, x1, ... and its outputs y0, y1, ...; beside each is a
constant with the suffix _data. Below, an array is an input whose first extent is open, Fixed is an
input with a static shape, and any other operand is a constant.
"""

import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops
from tensorflow.core.util.quantization.uniform_quant_ops_attr_pb2 import UniformQuantizedConvolutionDimensionNumbersAttr
from tensorflow.python.framework import meta_graph

RESOURCES = Path(__file__).parent.parent / "resources/dev/tenon/driver"
RANDOM = np.random.default_rng(0)


@dataclass
class Fixed:
    data: np.ndarray


@dataclass
class Case:
    name: str
    function: Callable[..., Any]
    operands: tuple[Any, ...]
    needs_xla: bool = False


def old_graph() -> tf.Graph:
    """A graph of a version that accepts the ops which TensorFlow has since deprecated."""
    with tf.Graph().as_default() as graph:
        tf.graph_util.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": 5}))
    return graph


def real(*shape: int) -> np.ndarray:
    return np.asarray(RANDOM.normal(size=shape) * 2, np.float32)


def unit(*shape: int) -> np.ndarray:
    return np.asarray(RANDOM.uniform(0.05, 0.95, shape), np.float32)


def whole(low: int, high: int, *shape: int) -> np.ndarray:
    return np.asarray(RANDOM.integers(low, high, shape), np.int32)


def plane(*shape: int) -> np.ndarray:
    return real(*shape) + 1j * real(*shape)


def floats(values: Any) -> np.ndarray:
    return np.array(values, np.float32)


def ints(values: Any) -> np.ndarray:
    return np.array(values, np.int32)


def ops(names: str, *operands: Any, results: int = 9, **attributes: Any) -> Iterator[Case]:
    """A case for each op, on the operands in the op's own order. A tuple is a list of tensors."""
    for name in names.split():
        raw = getattr(tf.raw_ops, name, None) or getattr(gen_xla_ops, name)
        on_xla = bool(re.fullmatch("Xla.*|ApproxTopK|Segment.*V2", name)) or "data_format" in attributes

        def call(*inputs: Any, raw: Any = raw) -> Any:
            made = raw.__wrapped__(*inputs, **attributes)
            return list(made)[:results] if isinstance(made, (list, tuple)) else made

        yield Case(name, call, operands, on_xla)


def elementwise() -> Iterator[Case]:
    yield from ops("Abs Asinh Atan Ceil Cos Cosh Elu Erf Erfc Exp Expm1 Floor Neg Sigmoid Sign Sin", real(2, 3))
    yield from ops("Sinh Square Tan Tanh Relu LeakyRelu Selu Softplus Softsign Reciprocal Inv L2Loss", real(2, 3))
    yield from ops("Acos Asin Atanh Log Log1p Rsqrt Sqrt", unit(2, 3))
    yield from ops("Acosh Relu6", unit(4) * 9 + 1)
    yield from ops("Round Rint", floats([-2.5, -0.5, 0.5, 1.5, 2.5, 2.6]))
    yield from ops("IsNan IsInf IsFinite", floats([0, np.nan, np.inf, -np.inf, 3e38]))
    yield from ops("Add AddV2 Sub Mul Div RealDiv Maximum Minimum SquaredDifference Atan2", real(2, 1), real(3))
    yield from ops("FloorDiv FloorMod TruncateDiv Mod", floats([1, -7, 7, -7]), floats([0.1, 2, -2, -2]))
    yield from ops("Div FloorDiv FloorMod TruncateDiv TruncateMod", ints([7, -7, 7, -7]), ints([2, 2, -2, -2]))
    yield from ops("DivNoNan MulNoNan", floats([np.inf, 1, 3]), floats([0, 0, 2]))
    yield from ops("Xdivy Xlogy Xlog1py", floats([0, 0, 3]), floats([0, -1, 2]))
    yield from ops("Pow", unit(2, 3), real(3))
    yield from ops("SigmoidGrad TanhGrad SqrtGrad RsqrtGrad ReciprocalGrad ReluGrad Relu6Grad", real(6), real(6) * 4)
    yield from ops("Equal NotEqual Less LessEqual Greater GreaterEqual", whole(0, 3, 3, 1), ints([0, 1, 2]))
    yield from ops("Equal", Fixed(real(2)), Fixed(real(3)), incompatible_shape_error=False)
    yield from ops("ApproximateEqual", floats([1, 1]), floats([1.000001, 1.1]))
    yield from ops("BitwiseAnd BitwiseOr BitwiseXor", whole(-(2**31), 2**31, 6), whole(-(2**31), 2**31, 6))
    yield from ops("LeftShift RightShift", whole(-99, 99, 5), ints([-1, 0, 3, 31, 40]))
    yield from ops("Invert", whole(-9, 9, 3))
    yield from ops("LogicalAnd LogicalOr", real(3, 1) > 0, real(4) > 0)
    yield from ops("LogicalNot", real(4) > 0)
    yield from ops("AddN", (real(3), real(3), real(3)))
    yield from ops("AccumulateNV2", (Fixed(real(3)), Fixed(real(3))), shape=[3])
    yield from ops("Select", real(2) > 0, real(2, 2), real(2, 2))
    yield from ops("SelectV2", real(2) > 0, real(2, 2), real(1))
    yield from ops("Cast", floats([-1.9, -0.5, 0.5, 1.9]), DstT=tf.int32)
    yield from ops("Bitcast", real(2), type=tf.uint8)
    yield from ops("ClipByValue", real(6), -1.0, 0.5)
    yield from ops("FakeQuantWithMinMaxArgs", real(8), num_bits=3, narrow_range=True)
    yield from ops("FakeQuantWithMinMaxVars", real(8), -1.0, 2.2)
    yield from ops("FakeQuantWithMinMaxVarsPerChannel", real(4, 2), floats([-1, 0.5]), floats([3, 2]), num_bits=4)
    yield from ops("QuantizeAndDequantize", real(8), num_bits=4)
    yield from ops("QuantizeAndDequantizeV2", real(4, 2), [0.0] * 2, [0.0] * 2, narrow_range=True, axis=1)
    yield from ops("QuantizeAndDequantizeV3", real(8), 0.0, 2.0, 3, signed_input=False)
    yield from ops("QuantizeAndDequantizeV4", real(8), 0.0, 0.0, num_bits=4, round_mode="HALF_UP")


def layout() -> Iterator[Case]:
    x = real(2, 3, 4)
    yield from ops("Shape Size Rank ZerosLike OnesLike", x)
    yield from ops("ShapeN", (x, real(2)), out_type=tf.int64)
    yield from ops("Reshape", x, [-1, 6])
    yield from ops("ExpandDims", x, ints(-2))
    yield from ops("Squeeze", real(2, 1, 3), axis=[-2])
    yield from ops("Transpose", x, Fixed(ints([2, 0, 1])))
    yield from ops("ConjugateTranspose", plane(2, 3), [1, 0])
    yield from ops("InvertPermutation", ints([2, 0, 3, 1]))
    yield from ops("BroadcastArgs", Fixed(ints([2, 1, 1])), Fixed(ints([0, 3])))
    yield from ops("Concat", 1, (x, real(2, 1, 4)))
    yield from ops("ConcatV2", (x, real(2, 3, 1)), ints(-1))
    yield from ops("Pack", (x, x), axis=-1)
    yield from ops("Unpack", x, num=3, axis=1)
    yield from ops("Split", -1, x, num_split=2)
    yield from ops("SplitV", x, [1, -1], 1, num_split=2)
    yield from ops("Fill", Fixed(ints([2, 3])), 1.5)
    yield from ops("BroadcastTo", real(3, 1), [2, 3, 2])
    yield from ops("Tile", real(2, 2), [2, 3])
    yield from ops("Range", 9, ints(1), -3)
    yield from ops("Pad", real(2, 2), [[1, 0], [0, 2]])
    yield from ops("PadV2", real(2, 2), [[1, 0], [0, 2]], 7.0)
    yield from ops("MirrorPad", real(2, 3), [[1, 0], [2, 2]], mode="REFLECT")
    yield from ops("Reverse", x, [True, False, True])
    yield from ops("ReverseV2", x, Fixed(ints([-1, 0])))
    yield from ops("ReverseSequence", x, ints([3, 2]), seq_dim=2)
    yield from ops("Roll", x, [5, -1, 2], [0, 2, -1])
    yield from ops("Roll", x, ints(-4), ints(1))
    yield from ops("SpaceToBatchND", x, [2], [[1, 0]])
    yield from ops("BatchToSpaceND", x, [2], [[1, 2]])
    yield from ops("SpaceToBatch", real(1, 3, 2, 1), [[1, 0], [0, 2]], block_size=2)
    yield from ops("BatchToSpace", real(4, 2, 2, 1), [[1, 0], [0, 2]], block_size=2)
    yield from ops("DepthToSpace SpaceToDepth", real(1, 2, 2, 4), block_size=2)
    yield from ops("DepthToSpace", real(1, 8, 2, 1), block_size=2, data_format="NCHW")


def indexing() -> Iterator[Case]:
    x, rows, ids = real(2, 3, 4), real(5, 2), ints([0, 0, 2, 2, 2])
    yield from ops("Slice", x, [1, 0, 1], [-1, 2, 2])
    masks = {"ellipsis_mask": 1, "new_axis_mask": 2, "end_mask": 4, "shrink_axis_mask": 8}
    yield from ops("StridedSlice", x, [0, 0, -1, 2], [0, 0, 0, 0], [1, 1, -2, 1], **masks)
    yield from ops("XlaDynamicSlice", x, Fixed(ints([5, -1, 1])), [1, 2, 2])
    yield from ops("XlaDynamicUpdateSlice", x, real(1, 2, 2), Fixed(ints([5, -1, 1])))
    yield from ops("Gather", x, ints([1, 1, 0]))
    yield from ops("GatherV2", x, whole(0, 4, 2, 2), -1, batch_dims=1)
    yield from ops("GatherNd", x, whole(0, 2, 3, 2))
    yield from ops("OneHot", ints([-1, 0, 2, 3]), 3, 5.0, 1.0, axis=0)
    yield from ops("UnravelIndex", ints([0, 7, 11]), [3, 4])
    yield from ops("ScatterNd", ids[:, None], rows, [4, 2])
    start = floats([[-np.inf, 1], [np.inf, -np.inf], [0, np.inf]])
    yield from ops("TensorScatterUpdate TensorScatterMax TensorScatterMin", start, ids[:, None], rows)
    yield from ops("TensorScatterAdd TensorScatterSub", real(3, 2), ints([[0, 1], [2, 0], [0, 1]]), real(3))
    yield from ops("SparseToDense", ints([[0, 1], [2, 0]]), [3, 2], real(2), 9.0)
    yield from ops("SegmentSum SegmentProd SegmentMax SegmentMin SegmentMean", rows, ids)
    yield from ops("SegmentSumV2 SegmentProdV2 SegmentMaxV2 SegmentMinV2", rows, ids, 4)
    unsorted = "UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin"
    yield from ops(unsorted, rows, ints([2, -1, 0, 2, 0]), 4)
    for name in ("SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"):
        yield from ops(name, rows, whole(0, 5, 5), ids)
        yield from ops(name + "WithNumSegments", rows, whole(0, 5, 5), ids, 4)
    yield from ops("Bincount DenseBincount", ints([1, 1, 7, 0]), 3, real(4))
    yield from ops("DenseBincount", whole(0, 5, 2, 6), 4, [], binary_output=True)
    yield from ops("HistogramFixedWidth", real(9), [-2.0, 2.0], 4)
    yield from ops("DynamicPartition", rows, ints([1, 0, 1, 1, 0]), num_partitions=2)
    yield from ops("DynamicStitch ParallelDynamicStitch", ([0, 3], [2, 1]), (real(2, 2), real(2, 2)))
    yield from ops("MatrixDiag Diag", real(2, 2))
    yield from ops("DiagPart", real(3, 3))
    yield from ops("MatrixDiagPart", x)
    yield from ops("MatrixSetDiag", x, real(2, 3))
    yield from ops("MatrixDiagV2 MatrixDiagV3", real(2, 3, 3), [-1, 1], -1, -1, 9.0)
    yield from ops("MatrixDiagPartV2 MatrixDiagPartV3", x, [-2, 2], 9.0)
    yield from ops("MatrixSetDiagV2 MatrixSetDiagV3", Fixed(x), Fixed(real(2, 4, 3)), [-1, 2])
    yield from ops("MatrixBandPart", x, ints(-1), 1)


def searching() -> Iterator[Case]:
    x, ties = real(2, 3, 4), whole(0, 3, 2, 6)
    yield from ops("Sum Prod Mean Max Min EuclideanNorm", x, [0, -1])
    yield from ops("Sum", x, Fixed(ints([-1, 0])), keep_dims=True)
    yield from ops("Any All", x > -1, 1)
    yield from ops("ArgMax ArgMin", ints([[4, 9, 9], [2, 1, 1]]), -1)
    yield from ops("ArgMax", floats([-np.inf] * 3), 0, output_type=tf.int32)
    yield from ops("Cumsum Cumprod", x, 0, exclusive=True, reverse=True)
    yield from ops("TopKV2", ties, np.array(4, np.int64), index_type=tf.int64)
    yield from ops("ApproxTopK", Fixed(real(5, 2)), k=2, reduction_dimension=0, is_max_k=False)
    yield from ops("NthElement", x, 1)
    yield from ops("InTopK", floats(ties), ints([0, 9]), k=2)
    yield from ops("InTopKV2", floats(ties), ints([3, 1]), 3)
    yield from ops("Unique UniqueWithCounts", ties[0])
    yield from ops("UniqueV2 UniqueWithCountsV2", ties[1], [0])
    yield from ops("ListDiff", ties[0], ints([1, 7]))
    yield from ops("Where", ties)
    yield from ops("Bucketize", floats([-1, 0, 0.5, 2, 3]), boundaries=[0.0, 2.0])
    yield from ops("LowerBound UpperBound", np.sort(ties), whole(0, 4, 2, 3))
    # Two equal boxes, an empty one, an overlap of exactly a half, and scores that tie.
    boxes = floats([[0, 0, 2, 2], [1, 1, 1, 3], [0, 0, 2, 2], [0, 0, 2, 4], [5, 5, 4, 4], [0, 1, 2, 2.5]]) / 4
    scores = floats([0.5, 0.9, 0.5, 0.5, 0.1, 0.3])
    yield from ops("NonMaxSuppression", boxes, scores, 9)
    yield from ops("NonMaxSuppressionV2", boxes, scores, 2, floats(1))
    yield from ops("NonMaxSuppressionV3", boxes, scores, 9, 0.3, 0.2)
    yield from ops("NonMaxSuppressionV4", boxes, scores, 9, 0.3, 0.2, pad_to_max_output_size=True)
    yield from ops("NonMaxSuppressionV5", boxes, scores, 9, 0.3, 0.05, 0.5)
    yield from ops(
        "CombinedNonMaxSuppression", np.stack([boxes, boxes[::-1]])[:, :, None], unit(2, 6, 2), 3, 7, 0.4, 0.3
    )


def layers() -> Iterator[Case]:
    image, volume, four, five = real(1, 5, 4, 2), real(1, 3, 4, 3, 2), [1, 2, 2, 1], [1, 2, 2, 1, 1]
    same = {"padding": "SAME"}
    yield from ops("Conv2D DepthwiseConv2dNative", image, real(2, 3, 2, 2).tolist(), strides=four, **same)
    explicit = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 0, 0, 1, 0, 0, 2], "data_format": "NCHW"}
    yield from ops(
        "Conv2D", real(1, 4, 4, 3), Fixed(real(2, 2, 2, 2)), strides=[1] * 4, dilations=[1, 1, 2, 1], **explicit
    )
    yield from ops("Conv3D", volume, real(2, 2, 2, 2, 1).tolist(), strides=five, **same)
    backward = "Conv2DBackpropInput DepthwiseConv2dNativeBackpropInput"
    for name, depth in zip(backward.split(), (2, 4), strict=False):
        yield from ops(name, [1, 5, 4, 2], real(3, 2, 2, 2).tolist(), real(1, 3, 2, depth), strides=four, **same)
    filters = real(3, 1, 1, 2, 1).tolist()
    yield from ops("Conv3DBackpropInputV2", [1, 3, 4, 3, 2], filters, real(1, 2, 2, 3, 1), strides=five, **same)
    yield from ops("MaxPool AvgPool", image, ksize=[1, 3, 2, 1], strides=four, **same)
    yield from ops("MaxPoolV2", image, [1, 1, 1, 2], [1, 1, 1, 2], padding="VALID")
    yield from ops("MaxPool3D AvgPool3D", volume, ksize=[1, 2, 3, 2, 1], strides=five, **same)
    yield from ops("ExtractImagePatches", image, ksizes=four, strides=[1, 2, 1, 1], rates=[1, 1, 2, 1], **same)
    yield from ops("ExtractVolumePatches", volume, ksizes=five, strides=five, padding="VALID")
    yield from ops("Dilation2D", image, Fixed(real(2, 2, 2)), strides=four, rates=[1] * 4, **same)
    yield from ops("BiasAdd BiasAddV1", image, real(2))
    yield from ops("BiasAdd", image, real(5), data_format="NCHW")
    yield from ops("MatMul", real(3, 2), real(4, 3), transpose_a=True, transpose_b=True)
    yield from ops("BatchMatMul", plane(2, 3, 2), plane(2, 3, 1), adj_x=True)
    yield from ops("BatchMatMulV2", real(2, 1, 2, 1, 2, 3), real(2, 1, 2, 3, 1))
    yield from ops("BatchMatMulV3", whole(-99, 99, 2, 3).astype(np.int8), np.int8([[99]] * 3), Tout=tf.int32)
    yield from ops("Einsum", (real(2, 3, 3), real(2, 3, 2)), equation="...ii,...ij->j...")
    yield from ops("XlaEinsum", real(2, 3), real(3, 2), equation="ab,bc->ca")
    yield from ops("Cross", real(2, 3), real(2, 3))
    yield from ops("Softmax LogSoftmax", real(2, 3) * 40)
    yield from ops("LRN", real(1, 1, 2, 5), depth_radius=1)
    yield from ops("SoftmaxCrossEntropyWithLogits", real(2, 3), unit(2, 3))
    yield from ops("SparseSoftmaxCrossEntropyWithLogits", real(2, 3), ints([2, 0]))
    statistics = (real(2), real(2), real(2), unit(2))
    yield from ops("FusedBatchNorm FusedBatchNormV2", image, *statistics, results=3, exponential_avg_factor=0.25)
    yield from ops(
        "FusedBatchNormV3", real(1, 1, 3, 1), [2.0], [5.0], [4.0], [3.0], results=1, epsilon=1, is_training=False
    )
    normalized = {"variance_epsilon": 0.1, "scale_after_normalization": True}
    yield from ops("BatchNormWithGlobalNormalization", image, real(2), unit(2), real(2), real(2), **normalized)


def images() -> Iterator[Case]:
    image = real(1, 3, 4, 1)
    for mode in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
        yield from ops("ResizeBilinear ResizeNearestNeighbor ResizeBicubic", image, [5, 3], **mode)
    yield from ops("ResizeArea", image, Fixed(ints([2, 3])))
    for kernel in ("lanczos3", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"):
        yield from ops("ScaleAndTranslate", image, [4, 2], [1.3, 0.6], [0.1, 0.0], kernel_type=kernel)
    boxes = floats([[0.1, 0.2, 0.8, 0.9], [0.9, 0.7, 0.2, 1.3]])
    for method in ("bilinear", "nearest"):
        yield from ops(
            "CropAndResize", real(2, 3, 4, 1), boxes, ints([1, 0]), [2, 3], method=method, extrapolation_value=9
        )
    yield from ops("RGBToHSV HSVToRGB", unit(6, 3))
    yield from ops("AdjustContrastv2 AdjustHue AdjustSaturation", unit(2, 2, 3), 0.3)


def signals() -> Iterator[Case]:
    yield from ops("Complex", real(2, 1), real(2))
    yield from ops("Real Imag Angle ComplexAbs Conj Exp Log Sqrt Rsqrt Sign", plane(3))
    yield from ops("FFT IFFT FFT2D IFFT2D FFT3D IFFT3D", Fixed(plane(2, 3, 4)))
    for suffix, lengths in (("", [8]), ("", [5]), ("2D", [2, 4]), ("3D", [2, 3, 4])):
        yield from ops("RFFT" + suffix, real(2, 3, 8), lengths)
        yield from ops("IRFFT" + suffix, plane(2, 3, 5), lengths)
    yield from ops("AudioSpectrogram", real(30, 2), window_size=12, stride=9)
    yield from ops("Mfcc", unit(1, 2, 65), 16000)
    wav = np.array(tf.audio.encode_wav(unit(3, 2), 8000).numpy(), object)
    yield from ops("DecodeWav", wav, desired_channels=3, desired_samples=4)
    shape, seeds = Fixed(ints([2, 3])), {"seed": 5, "seed2": 7}
    yield from ops("RandomUniform RandomStandardNormal", shape, dtype=tf.float32, **seeds)
    yield from ops("Multinomial", real(2, 4), 5, **seeds)
    yield from ops("StatelessRandomUniform StatelessRandomNormal", [5], Fixed(ints([3, -4])))
    for name, draw in (("Uniform", tf.random.stateless_uniform), ("Normal", tf.random.stateless_normal)):
        yield Case(f"StatelessRandom{name}V2", lambda seed, draw=draw: draw([5], seed), (Fixed(ints([3, 4])),))
    yield Case("StatelessRandomGetAlg", lambda x: x + tf.raw_ops.StatelessRandomGetAlg(), (ints([1]),))


def rarities() -> Iterator[Case]:
    yield from ops("LinSpace", -1.0, floats(0.3), ints(7))
    yield from ops("LinSpace", 2.0, floats(5), 1)
    yield from ops("Lgamma Digamma", floats([-2.5, 0.1, 1, 3.5, 40]))
    yield from ops("Erfinv", floats([-0.99, 0, 1e-4, 0.5]))
    yield from ops("TensorStridedSliceUpdate", real(3, 4), [1, 3], [2, 0], [1, -2], real(2), shrink_axis_mask=1)
    volume = (real(1, 3, 2, 2, 2), real(2, 1, 1, 2, 1).tolist(), real(1, 2, 2, 2, 1))
    yield from ops("Conv3DBackpropInput", *volume, strides=[1] * 5, padding="VALID")
    pool = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}
    for batch in (False, True):
        yield from ops("MaxPoolWithArgmax", floats(whole(-3, 0, 2, 3, 3, 2)), include_batch_in_index=batch, **pool)
    sparse = (ints([[0, 1], [2, 0], [2, 1]]), real(3), [4, 2])
    yield from ops("SparseTensorDenseMatMul", *sparse, real(2, 3))
    yield from ops("SparseTensorDenseMatMul", *sparse, real(3, 4), adjoint_a=True, adjoint_b=True)
    yield from ops("GRUBlockCell", real(2, 1), real(2, 2), *(real(*s).tolist() for s in ((3, 4), (3, 2), (4,), (2,))))
    state = (real(2, 2) * 3, real(2, 2), *(real(*shape).tolist() for shape in ((3, 8), (2,), (2,), (2,), (8,))))
    for options in ({}, {"use_peephole": True, "cell_clip": 0.5}):
        yield from ops("LSTMBlockCell", real(2, 1), *state, **options)
        yield from ops("BlockLSTM BlockLSTMV2", 3, real(3, 2, 1), *state, **options)


def faults() -> Iterator[Case]:
    """What other converters have got wrong. The cases named extreme have no absolute tolerance."""
    sizes = floats([1e-30, 1e-8, 1e-4, 0.03, 0.04, 0.9])
    small, large = np.concatenate([sizes, -sizes]), floats([-1e30, -80, -20, 20, 88, 200, 1e30])
    for name in "Log1p Expm1 Sinh Asinh Atanh Asin Erf".split():
        yield Case("extreme_small", next(ops(name)).function, (small,))
    for name in "Softplus Asinh Expm1 Atan".split():
        yield Case("extreme_large", next(ops(name)).function, (large,))
    yield Case("extreme_near_overflow", lambda x: [tf.sinh(x), tf.cosh(x)], (floats([-89.2, 89.2]),))
    yield Case("extreme_tail", tf.math.erfc, (floats([2, 5, 9]),))
    yield Case("silu_of_masked_logits", tf.nn.silu, (floats([-3e38, -1e30, -100, 1e30]),))
    yield Case("l2_normalize_whole_tensor", tf.math.l2_normalize, (real(2, 3),))
    yield Case("einsum_over_two_axes", lambda x, y: tf.einsum("bij,bij->b", x, y), (real(2, 3, 2), real(2, 3, 2)))
    w, column, scale = real(3, 2), real(3, 1), real(3)
    yield Case("bias_raises_rank", lambda x: x @ w + floats([[[1, 2]]]), (real(2, 3),))
    yield Case("addend_widens_product", lambda x: x @ column + floats([1, 2, 3]), (real(2, 3),))
    yield Case("scalar_raised_before_dense", lambda x: (x + np.zeros([1, 1, 1, 3], np.float32)) @ w, (real(),))
    yield Case("scale_on_both_sides", lambda x: (x * scale) @ np.outer(scale, column) * scale, (real(2, 3),))
    half = w.astype(np.float16)
    yield Case("half_dense", lambda x: tf.nn.relu(tf.cast(x, tf.float16) @ half + 1), (real(2, 3),))
    kernel = real(3, 2, 2, 2)
    yield Case("dilated", lambda x: tf.nn.atrous_conv2d(x, kernel, 2, "SAME"), (real(2, 5, 4, 2),))
    yield Case("window_shorter_than_stride", lambda x: tf.nn.conv2d(x, kernel, 3, "SAME"), (real(1, 7, 6, 2),))
    yield Case("slice_beyond_the_start", lambda x: tf.concat([x[-9:], x[1:1], x[:0]], 0), (real(3, 2),))


def uniform() -> Iterator[Case]:
    """The UniformQuantized ops, between a quantize and a dequantize so that the cases' data is float."""
    raw, narrow, wide = tf.raw_ops, (-128, 127), (-(2**31), 2**31 - 1)
    random = np.random.default_rng(1)

    def grid(prefix: str, scales: Any, zeros: Any, bounds: tuple[int, int], axis: int = -1) -> dict[str, Any]:
        names = ("scales", "zero_points", "quantization_min_val", "quantization_max_val", "quantization_axis")
        return {prefix + name: value for name, value in zip(names, (scales, zeros, *bounds, axis), strict=True)}

    def stored(x: Any, *parameters: Any) -> Any:
        return raw.UniformQuantize(
            input=x, Tout=tf.qint8 if narrow in parameters else tf.qint32, **grid("", *parameters)
        )

    def widened(x: Any, *parameters: Any) -> Any:
        return raw.UniformDequantize(input=x, Tout=tf.float32, **grid("", *parameters))

    def weights(*shape: int) -> Any:
        return tf.constant(random.integers(-127, 128, shape).astype(np.int8), tf.qint8)

    def normal(*shape: int) -> np.ndarray:
        return floats(random.normal(size=shape))

    plain, columns, sums = (0.021, -3, narrow), ([0.013, 0.037], [5, -9], narrow, 1), (0.0173, 7, wide)

    def requantize(x: Any) -> Any:
        grids = grid("input_", *plain) | grid("output_", *columns)
        return widened(raw.UniformRequantize(input=stored(x, *plain), Tout=tf.qint8, **grids), *columns)

    def clipped_sum(x: Any, y: Any) -> Any:
        other = (0.0311, -2, wide)
        grids = grid("lhs_", *other) | grid("rhs_", *sums) | grid("output_", *sums)
        total = raw.UniformQuantizedAdd(lhs=stored(x, *other), rhs=stored(y, *sums), **grids)
        low, high = (tf.constant(ints(bound), tf.qint32) for bound in (-40, 60))
        return widened(raw.UniformQuantizedClipByValue(operand=total, min=low, max=high, **grid("", *sums)), *sums)

    yield Case("UniformRequantize", requantize, (normal(5, 2),))
    yield Case("UniformQuantizedAdd", clipped_sum, (normal(4, 3), Fixed(normal(3))))

    def product(name: str, shape: tuple[int, ...], kernel: Any, scales: Any, **attributes: Any) -> Iterator[Case]:
        per_axis = isinstance(scales, list)
        right = grid("rhs_", scales, [0] * len(scales) if per_axis else 2, narrow, len(shape) - 1 if per_axis else -1)

        def integer(x: Any) -> Any:
            grids = grid("lhs_", *plain) | right | grid("output_", *sums)
            op = getattr(raw, name)
            return widened(op(lhs=stored(x, *plain), rhs=kernel(), Tout=tf.qint32, **grids, **attributes), *sums)

        def hybrid(x: Any) -> Any:
            return getattr(raw, name + "Hybrid")(lhs=x, rhs=kernel(), Tout=tf.float32, **right, **attributes)

        # TensorFlow's hybrid kernels round each row to 8 bits, which leaves these as they are.
        rows = random.integers(0, 256, (shape[0], int(np.prod(shape[1:]))))
        rows[:, :2] = 0, 255
        yield Case(name, integer, (normal(*shape),))
        yield Case(name + "Hybrid", hybrid, (floats(rows.reshape(shape) / 64),))

    channels_last = UniformQuantizedConvolutionDimensionNumbersAttr(
        input_spatial_dimensions=[1, 2],
        input_feature_dimension=3,
        kernel_spatial_dimensions=[0, 1],
        kernel_input_feature_dimension=2,
        kernel_output_feature_dimension=3,
        output_spatial_dimensions=[1, 2],
        output_feature_dimension=3,
    ).SerializeToString()
    yield from product("UniformQuantizedDot", (3, 4), lambda: weights(4, 2), [0.011, 0.007])
    yield from product("UniformQuantizedDot", (3, 4), lambda: weights(4, 2), 0.011)
    convolution = functools.partial(product, "UniformQuantizedConvolution", (1, 5, 7, 2))
    nhwc = {"dimension_numbers": channels_last}
    yield from convolution(lambda: weights(3, 2, 2, 2), [0.011, 0.007], padding="SAME", window_strides=[2, 3], **nhwc)
    yield from convolution(
        lambda: weights(2, 2, 1, 4), 0.011, padding="VALID", feature_group_count=2, rhs_dilation=[2, 1], **nhwc
    )
    yield from convolution(
        lambda: weights(2, 5, 2, 2), 0.011, padding="EXPLICIT", explicit_padding=[1, 0, 0, 2], lhs_dilation=[1, 2]
    )


def data_of(operand: Any) -> Any:
    return operand.data if isinstance(operand, Fixed) else operand


def add(case: Case, scope: str, graph: tf.Graph) -> None:
    """Builds the case in the graph, runs it alone, and adds the data."""
    feeds: dict[str, np.ndarray] = {}

    def build(operand: Any) -> Any:
        if isinstance(operand, tuple):
            return [build(each) for each in operand]
        if not isinstance(operand, (np.ndarray, Fixed)):
            return operand
        data = data_of(operand)
        shape = data.shape if isinstance(operand, Fixed) or not data.ndim else (None, *data.shape[1:])
        x = tf.compat.v1.placeholder(tf.as_dtype(data.dtype), shape, f"x{len(feeds)}")
        feeds[x.name] = data
        return x

    with old_graph().as_default() as alone, tf.name_scope(scope):
        results = tf.nest.flatten(case.function(*map(build, case.operands)))
        names = [tf.identity(y, f"y{i}").name for i, y in enumerate(results)]
    definition = alone.as_graph_def()

    if case.needs_xla:
        compiled = tf.function(lambda: case.function(*map(data_of, case.operands)), jit_compile=True)
        expected = [y.numpy() for y in tf.nest.flatten(compiled())]
    else:
        # On some CPUs, TensorFlow's own optimizer loses the rank of a bias.
        plain = tf.compat.v1.ConfigProto(graph_options={"rewrite_options": {"disable_meta_optimizer": True}})
        with tf.compat.v1.Session(graph=alone, config=plain) as session:
            expected = session.run(names, feeds)
    with graph.as_default():
        tf.graph_util.import_graph_def(definition, name="")
        for name, data in [*feeds.items(), *zip(names, expected, strict=False)]:
            tf.constant(data, name=name.removesuffix(":0") + "_data")


def write(family: str, *groups: Callable[[], Iterator[Case]]) -> None:
    """Writes FAMILY-cases.pb. The scripts beside this one write the other families with it."""
    graph = old_graph()
    for number, case in enumerate(case for group in groups for case in group()):
        add(case, f"{case.name}.{number}", graph)
    model = tf.compat.v1.MetaGraphDef(graph_def=graph.as_graph_def())
    meta_graph.strip_graph_default_valued_attrs(model)  # As a SavedModel does.
    model.graph_def.versions.producer = tf.version.GRAPH_DEF_VERSION
    (RESOURCES / f"{family}-cases.pb").write_bytes(model.graph_def.SerializeToString(deterministic=True))


if __name__ == "__main__":
    write("tensorflow", elementwise, layout, indexing, searching, layers, images, signals, faults, rarities, uniform)
