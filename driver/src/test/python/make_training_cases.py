"""Writes training-cases.pb: gradients and optimizer steps, in the form of make_tensorflow_cases.py.

python make_training_cases.py      # with TensorFlow 2.19.1
"""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from make_tensorflow_cases import Case, Fixed, floats, ints, ops, real, unit, whole, write
from tensorflow.python.framework import op_def_registry


def gradient(name: str, forward: Callable[..., Any], *operands: Any) -> Case:
    """The gradients of a weighted sum of a function's result, for each of its inputs."""

    def call(*inputs: Any) -> Any:
        y = forward(*inputs)
        weights = tf.reshape(tf.sin(tf.range(tf.size(y), dtype=tf.float32)), tf.shape(y))
        return [tf.convert_to_tensor(each) for each in tf.gradients(y, list(inputs), weights)]

    return Case("gradient_" + name, call, operands)


def gradients() -> Iterator[Case]:
    raw, nn, image = tf.raw_ops, tf.nn, real(2, 5, 6, 4)
    for activation in (nn.elu, nn.selu, nn.leaky_relu, nn.softplus, nn.softsign):
        yield gradient(activation.__name__, activation, real(2, 3))
    yield from ops("SoftplusGrad", real(4), real(4))
    yield gradient("bias", nn.bias_add, real(2, 2, 3), Fixed(real(3)))
    yield from ops("BiasAddGrad", real(2, 3, 2, 2), data_format="NCHW")
    yield from ops("BroadcastGradientArgs", Fixed(ints([2, 1, 1])), Fixed(ints([1, 3])))
    for left, right in ((3, 3), (1, 3), (3, 1)):
        yield gradient("broadcast", tf.multiply, real(left, 1, 2), real(right, 4, 1))
    yield gradient("mean", lambda x, y: tf.reduce_mean(tf.square(x - y), 1), real(3, 2), real(2))
    yield gradient("concat", lambda x, y: tf.concat([x, y], 0), real(2, 3), real(1, 3))
    yield gradient("slice", lambda x: x[:, -1, None, 1::2], real(2, 3, 5))
    yield gradient("slice", lambda x: x[::-1, 1:], real(3, 3))
    yield Case("list_sum", list_sum, (Fixed(real(2, 3)), real(3)))
    yield gradient("embedding", lambda x: tf.gather(x, [[2, 0], [2, 1]]), Fixed(real(4, 3)))
    for mode in ("REFLECT", "SYMMETRIC"):
        yield gradient("mirror", functools.partial(tf.pad, paddings=[[0, 1], [2, 1]], mode=mode), real(2, 4))
    for method in ("nearest", "bilinear", "bicubic"):
        yield gradient("resize", functools.partial(tf.image.resize, size=[7, 4], method=method), real(2, 3, 6, 2))
    for training in (True, False):
        norm = functools.partial(tf.compat.v1.nn.fused_batch_norm, is_training=training)
        moments = {} if training else {"mean": [0.5, -1.0], "variance": [2.0, 0.3]}
        with_moments = functools.partial(norm, **moments)
        yield gradient("norm", lambda *x, f=with_moments: f(*x)[0], real(2, 2, 3, 2), Fixed(real(2)), Fixed(real(2)))
    moments_of = (real(2, 2, 2, 2), real(2, 2, 2, 2), Fixed(real(2)), Fixed(real(2)), Fixed(unit(2)))
    yield from ops("FusedBatchNormGrad FusedBatchNormGradV2", *moments_of, is_training=False, results=3)
    yield gradient("lrn", functools.partial(nn.lrn, depth_radius=1, alpha=0.3, beta=0.75), real(1, 2, 2, 4))
    bags = (real(2, 3), ints([0, 3, 3]), ints([0, 1, 1]), 5)
    yield from ops("SparseSegmentSumGrad SparseSegmentMeanGrad SparseSegmentSqrtNGrad", *bags)

    for padding, step in (("SAME", 1), ("SAME", 2), ("VALID", 2)):
        plane_steps = {"strides": [1, step, step, 1], "padding": padding}
        yield gradient("conv", functools.partial(nn.conv2d, **plane_steps), image, Fixed(real(3, 2, 4, 2)))
        depthwise = functools.partial(tf.compat.v1.nn.depthwise_conv2d_native, **plane_steps)
        yield gradient("depthwise", depthwise, image, Fixed(real(2, 3, 4, step)))
        for pool in (nn.max_pool2d, nn.avg_pool2d):
            yield gradient("pool", functools.partial(pool, ksize=3, **plane_steps), floats(whole(0, 4, 2, 5, 6, 2)))
    yield gradient(
        "pool", lambda x: raw.MaxPoolV2(input=x, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="VALID"), image
    )
    filters = (image, [2, 2, 2, 6], real(2, 3, 2, 6))
    spaced = {"strides": [1, 1, 1, 1], "dilations": [1, 2, 4, 1], "padding": "VALID", "data_format": "NHWC"}
    yield from ops("Conv2DBackpropFilter", *filters, **spaced)
    volume, steps = real(1, 3, 4, 3, 2), {"strides": [1, 1, 2, 2, 1], "padding": "SAME"}
    yield gradient("conv", functools.partial(nn.conv3d, **steps), volume, Fixed(real(2, 2, 1, 2, 2)))
    yield from ops("Conv3DBackpropFilter", volume, Fixed(real(2, 2, 1, 2, 2)), real(1, 3, 2, 2, 2), **steps)
    for pool in (nn.max_pool3d, nn.avg_pool3d):
        yield gradient("pool", functools.partial(pool, ksize=2, **steps), floats(whole(0, 4, 1, 3, 4, 3, 2)))


def list_sum(rows: Any, one: Any) -> Any:
    """Adds tensor lists as the gradient of a loop does: full, zeroed, partly written and unwritten."""
    raw, kind = tf.raw_ops, {"element_shape": [-1], "element_dtype": tf.float32}
    full = raw.TensorListFromTensor(tensor=rows, element_shape=[-1])
    unwritten = raw.TensorListReserve(num_elements=2, **kind)
    partial = raw.TensorListSetItem(input_handle=unwritten, index=1, item=one)
    total = raw.AddN(inputs=[unwritten, partial, raw.ZerosLike(x=full), full])
    return raw.TensorListStack(input_handle=total, **kind)


def update(name: str, **attributes: Any) -> Case:
    """One step of an optimizer's op, on variables that the node `init` sets."""
    raw = getattr(tf.raw_ops, name)
    arguments = op_def_registry.get(name).input_arg
    variables = [each.name for each in arguments if each.type == tf.resource.as_datatype_enum]
    start = {each: unit(4, 2) * (0.1 if each == "mg" else 1) + (each == "ms") for each in variables}
    given = {"indices": [2, 0, 2], "global_step": np.int64(3), "lr_power": -0.4}
    others = {each.name: given.get(each.name, float(unit()) / 2) for each in arguments if each.name not in variables}

    def call(change: Any) -> Any:
        handles = {each: tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[4, 2], shared_name=each) for each in variables}
        assignments = [tf.raw_ops.AssignVariableOp(resource=handles[each], value=start[each]) for each in variables]
        with tf.control_dependencies([tf.group(assignments, name="init")]):
            step = raw(**handles, **others | {"grad" if "grad" in others else "delta": change}, **attributes)
        with tf.control_dependencies([step]):
            return [tf.raw_ops.ReadVariableOp(resource=each, dtype=tf.float32) for each in handles.values()]

    return Case(name, call, (Fixed(real(3 if "indices" in others else 4, 2)),))


def optimizers() -> Iterator[Case]:
    for name in dir(tf.raw_ops):
        if re.fullmatch("Resource(Sparse)?Apply.*", name):
            yield update(name)
    for name in ("Momentum", "KerasMomentum", "Adam"):
        yield update("ResourceApply" + name, use_nesterov=True)
    yield update("ResourceApplyFtrlV2", multiply_linear_by_lr=True)
    yield update("ResourceApplyAdagrad", update_slots=False)


if __name__ == "__main__":
    write("training", gradients, optimizers)
