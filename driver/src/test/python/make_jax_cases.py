"""Writes jax-cases.zip, with which JaxTest holds Tenon to JAX's results. Needs JAX 0.9.

    python driver/src/test/python/make_jax_cases.py

Each case is a folder with the module as text and as a portable artifact, its inputs and JAX's results.
"""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import export, lax, nn
from jax.scipy import linalg, signal, special

OUTPUT = Path(__file__).parent.parent / "resources/dev/tenon/driver/hlo/jax-cases.zip"
SYMBOLS = {"b": 3, "t": 5, "h": 7, "w": 6}
TYPES = {"f": np.float32, "p": np.float32, "i": np.int32, "n": np.int32, "u": np.uint32, "m": np.bool_}
RANDOM = np.random.default_rng()

Array = Any
CASES: dict[str, tuple[str, Callable[..., Any]]] = {}


def case(name: str, inputs: str, function: Callable[..., Any]) -> None:
    """An input is a letter and a shape, such as f[b,4], where a name from SYMBOLS is an open size.

    f is a float, p a float from 0.1 to 0.9, i an integer from -9 to 9, n one from 0 to 3, u any 32 bits, m a bool.
    """
    CASES[name] = inputs, function


def weights(*shape: int) -> Array:
    """Few distinct numbers, so that the archive compresses well."""
    return jnp.asarray(RANDOM.integers(-4, 5, shape).astype(np.float32) / 8 + 1 / 16)


def dense(x: Array, units: int) -> Array:
    return x @ weights(x.shape[-1], units) + weights(units)


def conv(x: Array, features: int, size: int, stride: int = 1, padding: Any = "SAME", **more: Any) -> Array:
    kernel = weights(size, size, x.shape[-1] // more.get("feature_group_count", 1), features)
    y = lax.conv_general_dilated(
        x, kernel, (stride, stride), padding, dimension_numbers=("NHWC", "HWIO", "NHWC"), **more
    )
    return y + weights(features).reshape(1, 1, 1, -1)


def batch_norm(x: Array, shape: tuple[int, ...]) -> Array:
    return (x - weights(*shape)) * (lax.rsqrt(jnp.abs(weights(*shape)) + 1e-5) * weights(*shape)) + weights(*shape)


def layer_norm(x: Array) -> Array:
    """As Flax computes it, from the mean of the squares."""
    mean = x.mean(-1, keepdims=True)
    variance = jnp.maximum(0, jnp.square(x).mean(-1, keepdims=True) - jnp.square(mean))
    return (x - mean) * (lax.rsqrt(variance + 1e-6) * weights(x.shape[-1])) + weights(x.shape[-1])


def rms_norm(x: Array) -> Array:
    return x * lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6) * (1 + weights(x.shape[-1]))


def group_norm(x: Array) -> Array:
    groups = x.reshape(*x.shape[:-1], 2, x.shape[-1] // 2)
    centered = groups - groups.mean((1, 2, 4), keepdims=True)
    return (centered * lax.rsqrt(groups.var((1, 2, 4), keepdims=True) + 1e-5)).reshape(x.shape)


def pool(x: Array, kind: Any, size: int, stride: int, padding: Any = "SAME") -> Array:
    start = {lax.max: -jnp.inf, lax.min: jnp.inf, lax.add: 0.0}[kind]
    return lax.reduce_window(x, start, kind, (1, size, size, 1), (1, stride, stride, 1), padding)


def resnet(x: Array) -> Array:
    x = pool(nn.relu(batch_norm(conv(x, 4, 3, 2, [(1, 1), (1, 1)]), (4,))), lax.max, 3, 2)
    x = nn.relu(x + batch_norm(conv(nn.relu(batch_norm(conv(x, 4, 3), (4,))), 4, 3), (4,)))
    return nn.softmax(dense(x.mean((1, 2)), 5))


def mobilenet(x: Array) -> Array:
    y = nn.hard_swish(batch_norm(conv(nn.relu6(conv(x, 8, 1)), 8, 3, feature_group_count=8), (8,)))
    gate = nn.sigmoid(conv(nn.silu(conv(y.mean((1, 2), keepdims=True), 2, 1)), 8, 1))
    return x + conv(y * gate, x.shape[-1], 1)


def unet(x: Array) -> Array:
    down = nn.silu(group_norm(conv(x, 4, 3, 2)))
    up = lax.conv_transpose(down, weights(2, 2, 4, 3), (2, 2), "SAME")
    return conv(jnp.concatenate([up[:, : x.shape[1], : x.shape[2]], x], -1), 2, 1)


def channels_first(x: Array) -> Array:
    def layer(x: Array, features: int) -> Array:
        y = lax.conv(x, weights(features, x.shape[1], 3, 3), (1, 1), "SAME")
        return batch_norm(y, (1, features, 1, 1))

    x = lax.reduce_window(nn.relu(layer(x, 4)), -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
    x = jnp.concatenate([x, nn.leaky_relu(layer(x, 4) + x)], 1)
    x = x * nn.sigmoid(x.mean((2, 3), keepdims=True))
    return layer(lax.reduce_window(x, 0.0, lax.add, (1, 1, 2, 2), (1, 1, 1, 1), "VALID") / 4, 2)


def rope(x: Array) -> Array:
    angles = (jnp.arange(x.shape[1])[:, None] * 100.0 ** -jnp.linspace(0, 1, x.shape[-1] // 2))[None, :, None]
    low, high = jnp.split(x, 2, -1)
    return jnp.concatenate(
        [low * jnp.cos(angles) - high * jnp.sin(angles), high * jnp.cos(angles) + low * jnp.sin(angles)], -1
    )


def heads(x: Array, count: int) -> Array:
    return jnp.einsum("btd,dhk->bthk", x, weights(x.shape[-1], count, 4)) + weights(count, 4)


def attend(x: Array, mask: Array = None) -> Array:
    scores = jnp.einsum("...qhd,...khd->...hqk", heads(x, 2) / 2, heads(x, 2))
    if mask is not None:
        scores = jnp.where(mask, scores, jnp.finfo(jnp.float32).min)
    mixed = jnp.einsum("...hqk,...khd->...qhd", nn.softmax(scores), heads(x, 2))
    return jnp.einsum("bthk,hkd->btd", mixed, weights(2, 4, x.shape[-1]))


def encoder(x: Array, mask: Array = None) -> Array:
    x = x + attend(layer_norm(x), mask)
    return x + dense(nn.gelu(dense(layer_norm(x), 12), approximate=False), x.shape[-1])


def bert(ids: Array) -> Array:
    x = jnp.take(weights(4, 8), ids, 0) + jnp.take(weights(16, 8), jnp.arange(ids.shape[1]), 0)
    return jnp.tanh(dense(encoder(x, (ids > 0)[:, None, None, :])[:, 0], 3))


def llama(ids: Array) -> Array:
    table = weights(4, 8)
    x = table[ids]
    y = rms_norm(x)
    y = nn.dot_product_attention(rope(heads(y, 4)), rope(heads(y, 2)), heads(y, 2), is_causal=True)
    x = x + dense(y.reshape(*ids.shape, 16), 8)
    x = x + dense(nn.silu(dense(rms_norm(x), 12)) * dense(rms_norm(x), 12), 8)
    return nn.log_softmax(x[:, -1] @ table.T)


def vit(image: Array) -> Array:
    x = conv(image, 8, 4, 4, "VALID").reshape(image.shape[0], -1, 8)
    x = jnp.concatenate([jnp.tile(weights(1, 1, 8), (image.shape[0], 1, 1)), x], 1)
    return encoder(x + weights(1, 5, 8))[:, 0]


def cached(x: Array, cache: Array, position: Array) -> Array:
    cache = lax.dynamic_update_slice(cache, dense(x, 4), (0, position, 0))
    scores = jnp.where(jnp.arange(cache.shape[1]) <= position, jnp.einsum("bqd,bkd->bqk", x, cache), -1e9)
    return nn.softmax(scores) @ cache, cache


def experts(x: Array) -> Array:
    gates, chosen = lax.top_k(nn.softmax(dense(x, 4)), 2)
    return jnp.einsum("bk,bkde,bd->be", gates, weights(4, x.shape[-1], 3)[chosen], x)


def gru(x: Array, reverse: bool = False) -> Array:
    into, across = weights(x.shape[-1], 6), weights(3, 6)

    def step(state: Array, each: Array) -> Array:
        gate, new = jnp.split(each @ into + state @ across, 2, -1)
        state = nn.sigmoid(gate) * state + (1 - nn.sigmoid(gate)) * jnp.tanh(new)
        return state, state

    return lax.scan(step, jnp.zeros((x.shape[0], 3)), x.swapaxes(0, 1), reverse=reverse)


def greedy(first: Array) -> Array:
    table = weights(4, 4)

    def step(state: Array) -> Array:
        at, tokens = state
        return at + 1, tokens.at[:, at + 1].set(jnp.argmax(table[tokens[:, at]], -1))

    return lax.while_loop(
        lambda state: state[0] < 4, step, (0, jnp.zeros((first.shape[0], 5), int).at[:, 0].set(first))
    )


def spectrogram(x: Array) -> Array:
    frames = x[:, jnp.arange(3)[:, None] * 4 + jnp.arange(8)] * jnp.hanning(8)
    return jnp.log(jnp.abs(jnp.fft.rfft(frames)) ** 2 + 1)


def network_cases() -> None:
    networks: list[tuple[str, str, Callable[..., Any]]] = [
        ("resnet", "f[b,8,8,3]", resnet),
        ("mobilenet", "f[b,h,w,4]", mobilenet),
        ("unet", "f[b,2*h,2*w,3]", unet),
        ("channels_first", "f[b,3,8,8]", channels_first),
        ("encoder", "f[b,t,8]", encoder),
        ("bert", "n[b,t]", bert),
        ("llama", "n[b,t]", llama),
        ("vit", "f[b,8,8,3]", vit),
        ("cached", "f[b,1,4] f[b,6,4] n[]", cached),
        ("experts", "f[b,5]", experts),
        ("gru", "f[b,t,4]", lambda x: (gru(x), gru(x, reverse=True))),
        ("greedy", "n[b]", greedy),
        ("spectrogram", "f[b,16]", spectrogram),
    ]
    for name, inputs, function in networks:
        both(name, inputs, function)
    case("resnet_any_image", "f[b,h,w,3]", resnet)
    case("stacked_layers", "f[2,4]", lambda x: lax.scan(lambda y, w: (jnp.tanh(y @ w), None), x, weights(3, 4, 4))[0])
    case("gradient", "f[2,6,6,2]", jax.grad(lambda x: jnp.sum(pool(nn.relu(conv(x, 3, 3, 2)), lax.max, 2, 1) ** 2)))
    case(
        "filter_gradient",
        "f[2,5,5,4] f[3,3,1,4]",
        lambda x, w: jax.grad(
            lambda w: jnp.sum(
                jnp.sin(
                    lax.conv_general_dilated(
                        x, w, (2, 2), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"), feature_group_count=4
                    )
                )
            )
        )(w),
    )
    case(
        "half_precision",
        "i[2,4]",
        lambda x: [(x.astype(t) @ weights(4, 3).astype(t)).astype(float) for t in (jnp.bfloat16, jnp.float16)],
    )
    case(
        "integer_product",
        "i[2,4] i[4,3]",
        lambda x, w: lax.dot(x.astype(jnp.int8), w.astype(jnp.int8), preferred_element_type=jnp.int32),
    )


def both(name: str, inputs: str, function: Callable[..., Any]) -> None:
    """With fixed sizes, and with open ones."""
    case(name, re.sub(r"\[.*?]", lambda shape: str(list(sizes(shape[0][1:-1]))).replace(" ", ""), inputs), function)
    case(name + "_open", inputs, function)


def elementwise_cases() -> None:
    activations = (
        "celu elu gelu glu hard_sigmoid hard_tanh log_sigmoid mish selu soft_sign softplus squareplus standardize"
    )
    both("activations", "f[b,4]", lambda x: [getattr(nn, name)(3 * x) for name in activations.split()])
    functions = (
        "arccos arcsin arctan arctanh arcsinh sinh cosh tan cbrt exp2 expm1 log1p log2 log10 sinc rint ceil sign i0"
    )
    both("functions", "p[b,4]", lambda x: [getattr(jnp, name)(x) for name in functions.split()])
    specials = "erf erfc erfinv gammaln digamma logit ndtr ndtri log_ndtr entr i1e"
    both("special", "p[b,2]", lambda x: [getattr(special, name)(x) for name in specials.split()])
    case(
        "special_pairs",
        "p[4] p[4]",
        lambda x, y: [special.xlogy(x, y), special.gammainc(x, y), special.zeta(x + 2, y), special.polygamma(2, x)],
    )
    pairs = "arctan2 hypot logaddexp fmod mod floor_divide copysign nextafter heaviside fmax"
    both("pairs", "f[b,1,4] f[t,4]", lambda x, y: [getattr(jnp, name)(x, y) for name in pairs.split()])
    both(
        "integers",
        "i[b,4] i[b,4]",
        lambda x, y: [
            x // y,
            x % y,
            lax.div(x, y),
            lax.rem(x, y),
            x**3,
            abs(x),
            jnp.sign(x),
            jnp.clip(x, -2, y),
            x / 2,
            jnp.gcd(x, y),
        ],
    )
    both(
        "bits",
        "i[b,4] n[b,4]",
        lambda x, y: [
            x & y,
            x | y,
            x ^ y,
            ~x,
            x << y,
            x >> y,
            lax.shift_right_logical(x, y),
            lax.population_count(x),
            lax.clz(x),
        ],
    )
    case(
        "unsigned",
        "u[6] u[6]",
        lambda x, y: [
            x + y,
            x * y,
            x - y,
            x >> 7,
            x < y,
            jnp.maximum(x, y),
            x // 7,
            x % 10,
            x.astype(float),
            x.astype(jnp.uint8),
        ],
    )
    both(
        "logic",
        "f[b,4] m[b,4]",
        lambda x, m: [
            m & (x > 0),
            m ^ (x < 0),
            ~m,
            m.any(0),
            m.all(1),
            m.sum(),
            jnp.where(m, x, 0),
            jnp.isnan(jnp.log(x)),
            jnp.nan_to_num(x / m),
            jnp.signbit(x),
        ],
    )
    case(
        "casts",
        "f[6]",
        lambda x: [
            (x * 200).astype(t).astype(float)
            for t in (
                jnp.int8,
                jnp.uint8,
                jnp.int16,
                jnp.int32,
                bool,
                jnp.float16,
                jnp.bfloat16,
                jnp.float8_e4m3fn,
                jnp.float8_e5m2,
            )
        ],
    )
    case(
        "precision",
        "f[6]",
        lambda x: [
            lax.reduce_precision(x, 5, 3),
            jnp.round(x, 1),
            lax.round(x),
            jnp.frexp(x),
            lax.bitcast_convert_type(x, jnp.uint8),
        ],
    )
    case(
        "complex",
        "f[2,8] f[2,8]",
        lambda x, y: [
            part(z)
            for z in (jnp.exp(1j * x) * (x + 1j * y), jnp.fft.fft(x + 1j * y))
            for part in (jnp.real, jnp.imag, jnp.angle)
        ],
    )
    both(
        "transforms",
        "f[b,4,8]",
        lambda x: [jnp.fft.irfft(jnp.fft.rfft(x) * 2), jnp.abs(jnp.fft.rfft2(x)), jnp.fft.ifft2(x).real],
    )
    case(
        "random",
        "u[2]",
        lambda key: [
            jax.random.uniform(key, (5,)),
            jax.random.normal(jax.random.fold_in(key, 1), (3,)),
            jax.random.randint(key, (4,), 0, 10),
        ],
    )
    both(
        "sampling",
        "u[2] f[b,6]",
        lambda key, x: [jax.random.categorical(key, x), jnp.where(jax.random.bernoulli(key, 0.5, x.shape), x, 0)],
    )


def layout_cases() -> None:
    both(
        "slices",
        "f[b,t+3,4]",
        lambda x: [x[:, 1:], x[:, :-1], x[:, ::2], x[:, ::-1], x[-1], x[..., None, 1::2], x[:, -2:, 0], x[:, 1:-1:3]],
    )
    both(
        "reshapes",
        "f[b,t,4]",
        lambda x: [
            x.reshape(-1, 4),
            x.reshape(x.shape[0], -1),
            x.ravel(),
            x.T,
            x.reshape(-1, 2, 2).swapaxes(0, 2),
            x * x.shape[1],
            x.reshape(x.shape[1], -1),
        ],
    )
    both(
        "repeats",
        "f[b,t]",
        lambda x: [
            jnp.tile(x, (2, 3)),
            jnp.repeat(x, 2, 1),
            jnp.stack([x, -x], 1),
            jnp.concatenate([x, x]),
            jnp.roll(x, 1, 1),
            jnp.broadcast_to(x, (2, *x.shape)),
            jnp.ones_like(x),
        ],
    )
    both(
        "pads",
        "f[b,4,5]",
        lambda x: [
            jnp.pad(x, ((0, 0), (1, 2), (2, 1)), mode) for mode in ("constant", "edge", "reflect", "symmetric", "wrap")
        ],
    )
    both(
        "general_pads",
        "f[b,t+2]",
        lambda x: [
            lax.pad(x, 1.5, [(1, 0, 1), (-1, 2, 2)]),
            jnp.pad(x, ((0, x.shape[1]), (0, 0))),
            jnp.pad(x, ((0, 0), (0, -x.shape[1] % 4))),
        ],
    )
    both(
        "triangles",
        "f[b,t,t]",
        lambda x: [
            jnp.tril(x),
            jnp.triu(x, 1),
            x + jnp.eye(x.shape[1]),
            jnp.trace(x, axis1=1, axis2=2),
            jnp.diagonal(x, 0, 1, 2),
        ],
    )
    both(
        "resizes",
        "f[b,4,4,2]",
        lambda x: [
            jax.image.resize(x, (x.shape[0], size, 6, 2), method)
            for size, method in ((8, "nearest"), (8, "bilinear"), (3, "bicubic"))
        ],
    )
    case(
        "resize_any_image",
        "f[1,h,w,2]",
        lambda x: [jax.image.resize(x, (1, 2 * x.shape[1], 4, 2), method) for method in ("nearest", "bilinear")],
    )
    case(
        "many_axes",
        "f[2,2,3,2,2,3,2]",
        lambda x: [
            x.transpose(6, 0, 4, 2, 5, 1, 3) + x[0, :, :1].sum(),
            x * x[:, :1, :, :1, :, :1],
            x.max((1, 3, 5)),
            x[:, 1:, ::2, :, ::-1],
        ],
    )
    case("empty", "f[0,3] f[2,3]", lambda x, y: [jnp.concatenate([x, y]), x.sum(0), x.T @ x, y[:0]])
    case("passing", "f[2] f[3]", lambda x, y: [x, x, jnp.arange(3.0), y.sum(), 7])


def indexing_cases() -> None:
    both(
        "take",
        "f[t,4,3] i[b,2]",
        lambda x, i: [
            x[i],
            jnp.take(x, i, 1, mode="clip"),
            jnp.take(x, i, 2, fill_value=-1),
            jnp.take(x, i, 1, mode="wrap"),
            x[i[:, 0], i[:, 1]],
            x[i[:, 0], :, i[:, 1]],
        ],
    )
    both(
        "take_along",
        "f[b,t,4] n[b,t,2]",
        lambda x, i: [
            jnp.take_along_axis(x, i, 2),
            jnp.take_along_axis(x, i[..., :1], 1),
            nn.one_hot(i, 4),
            jax.vmap(lambda row, at: row[at])(x, i),
        ],
    )
    both(
        "windows",
        "f[b,6,4] i[b] i[]",
        lambda x, i, j: [
            lax.dynamic_slice_in_dim(x, j, 2, 1),
            jax.vmap(lambda row, at: lax.dynamic_slice_in_dim(row, at, 3))(x, i),
            jax.vmap(lambda row, at: lax.dynamic_update_slice(row, row[:2] * 2, (at, 0)))(x, i),
            x[:, j],
        ],
    )
    both(
        "updates",
        "f[t,3] i[b] f[b,3]",
        lambda x, i, y: [
            x.at[i].add(y),
            x.at[i].max(y),
            x.at[i].min(y),
            x.at[i].mul(y),
            x.at[i].set(2.0),
            x.at[:, 1].set(0),
            x.at[::2].add(1),
            x.at[i, i].add(1.0),
        ],
    )
    both(
        "segments",
        "f[b,3] n[b]",
        lambda x, i: [jax.ops.segment_sum(x, i, 4), jax.ops.segment_max(x, i, 3), jnp.bincount(i, length=4)],
    )
    case("applied_update", "f[5] n[3]", lambda x, i: x.at[i].apply(jnp.sin))
    case(
        "searches",
        "f[8] f[3]",
        lambda x, y: [
            jnp.searchsorted(jnp.sort(x), y),
            jnp.interp(y, jnp.sort(x), x),
            jnp.nonzero(x > 0, size=4),
            jnp.histogram(x, 3)[0],
            jnp.unique(jnp.round(x), size=4),
        ],
    )


def reduction_cases() -> None:
    both(
        "reductions",
        "f[b,t,4]",
        lambda x: [
            x.sum(),
            x.prod(1),
            x.max((0, 2)),
            x.min(0),
            x.mean(1),
            x.std((0, 1)),
            nn.logsumexp(x, 1),
            jnp.linalg.norm(x, axis=-1),
            nn.softmax(x, 1),
            jnp.count_nonzero(x > 0, 0),
        ],
    )
    both(
        "extremes",
        "f[b,t] n[b,t]",
        lambda x, i: [x.argmax(1), x.argmin(0), x.argmax(), i.argmax(1), (i > 1).argmax(1), i.min(1)],
    )
    both(
        "running",
        "f[b,t] n[b,t]",
        lambda x, i: [
            x.cumsum(1),
            x.cumprod(0),
            lax.cummax(x, 1),
            lax.cummin(x, 1, reverse=True),
            i.cumsum(1),
            lax.cumlogsumexp(x, 1),
        ],
    )
    both(
        "sorts",
        "f[b,t] n[b,t]",
        lambda x, i: [
            jnp.sort(x),
            jnp.argsort(x, 0),
            jnp.argsort(i, descending=True),
            lax.sort((i, x), num_keys=2),
            lax.top_k(x, 1),
            lax.top_k(x, x.shape[1]),
        ],
    )
    both(
        "order_statistics",
        "f[b,7]",
        lambda x: [jnp.median(x, 1), jnp.quantile(x, 0.3, 1), lax.approx_max_k(x, 2), jnp.partition(x, 2)[:, 2]],
    )
    both(
        "odd_reductions",
        "i[b,t]",
        lambda x: [
            lax.reduce(x, 0, lax.bitwise_xor, (1,)),
            lax.reduce(x, 0, lax.bitwise_or, (0, 1)),
            lax.reduce(x, 0, lambda p, q: jnp.maximum(abs(p), abs(q)), (0,)),
        ],
    )
    both(
        "pools",
        "f[b,h+3,w+3,2]",
        lambda x: [
            pool(x, kind, 3, stride, padding)
            for kind in (lax.max, lax.min, lax.add)
            for stride, padding in ((1, "SAME"), (2, "SAME"), (2, "VALID"), (2, [(0, 0), (1, 2), (0, 1), (0, 0)]))
        ],
    )
    both(
        "average_pool",
        "f[b,h,w,2]",
        lambda x: pool(x, lax.add, 3, 2) / pool(jnp.ones((1, *x.shape[1:3], 1)), lax.add, 3, 2),
    )
    case(
        "open_windows",
        "f[b,h,w,2]",
        lambda x: [
            lax.reduce_window(x, 0.0, lax.add, window, strides, padding)
            for window, strides, padding in (
                ((1, *x.shape[1:3], 1), (1, 1, 1, 1), "VALID"),
                ((1, x.shape[1], 2, 1), (1, x.shape[1], 2, 1), "SAME"),
                ((1, x.shape[2], 1, 1), (1, 1, 1, 1), [(0, 0), (x.shape[2] - 1, 0), (0, 0), (0, 0)]),
            )
        ],
    )
    case("running_after_a_slice", "f[b,t+1]", lambda x: x[:, 1:].cumsum(1))
    both(
        "odd_pools",
        "f[b,6,5] i[b,6]",
        lambda x, i: [
            lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2), (1, 1, 2), "VALID", (1, 2, 1), (1, 2, 2)),
            lax.reduce_window(x, 1.0, lax.mul, (1, 2, 1), (1, 2, 1), "SAME"),
            lax.reduce_window(i, 0, lax.add, (1, 3), (1, 1), "SAME"),
        ],
    )
    both(
        "prefix_scan",
        "p[b,6] f[b,6]",
        lambda a, x: lax.associative_scan(lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1]), (a, x), axis=1),
    )


def linear_cases() -> None:
    both(
        "products",
        "f[b,t,4] f[b,4,t]",
        lambda x, y: [
            x @ y,
            y @ x,
            jnp.einsum("btd,bdt->b", x, y),
            jnp.einsum("btd,cdt->cb", x, y),
            weights(2, 4) @ y,
            x @ weights(4),
            jnp.outer(x[0, 0], y[:, 0, 0]),
            jnp.einsum("btd,bes->dsbet", x, y),
        ],
    )
    both(
        "convolutions",
        "f[b,h+4,w+4,4]",
        lambda x: [
            conv(x, 2, 3, 2),
            conv(x, 2, 2, 3, "VALID"),
            conv(x, 8, 3, 2, feature_group_count=4),
            conv(x, 2, 3, feature_group_count=2),
            conv(x, 2, 3, rhs_dilation=(2, 1)),
            conv(x, 2, 3, 1, [(2, -1), (0, 3)]),
            conv(x, 4, 3, 1, [(1, 2), (2, 1)], lhs_dilation=(2, 2), feature_group_count=4),
        ],
    )
    both(
        "transposed_convolutions",
        "f[b,h,w,2]",
        lambda x: [
            lax.conv_transpose(x, weights(size, size, 2, 3), (stride, stride), padding)
            for size, stride, padding in ((3, 2, "SAME"), (4, 2, "VALID"), (2, 3, "VALID"), (1, 2, "SAME"))
        ],
    )
    both(
        "lines",
        "f[b,2,t+3]",
        lambda x: [
            lax.conv(x, weights(3, 2, 3), (2,), "SAME"),
            lax.conv_general_dilated(x, weights(2, 1, 3), (1,), [(4, 0)], rhs_dilation=(2,), feature_group_count=2),
            lax.conv_transpose(x.swapaxes(1, 2), weights(3, 2, 2), (2,), "SAME"),
        ],
    )
    both(
        "volumes",
        "f[b,2,4,4,3]",
        lambda x: [
            lax.conv(x, weights(2, 2, 2, 3, 2), (1, 2, 1), "SAME"),
            lax.reduce_window(x, -jnp.inf, lax.max, (1, 1, 2, 2, 2), (1, 1, 2, 2, 1), "VALID"),
            lax.conv_general_dilated(x, weights(2, 1, 2, 2, 2), (1, 1, 1), "VALID", feature_group_count=2),
        ],
    )
    case(
        "signals",
        "f[8] f[3] f[4,5]",
        lambda x, y, z: [
            jnp.convolve(x, y),
            jnp.correlate(x, y, "same"),
            signal.convolve2d(z, z[:2, :2]),
            lax.conv_general_dilated_patches(z[None, None], (2, 2), (1, 2), "SAME"),
        ],
    )
    case(
        "long_filter",
        "f[2,1,90]",
        lambda x: [
            lax.conv_general_dilated(x, weights(1, 1, 64), (stride,), [padding], rhs_dilation=(dilation,))
            for stride, padding, dilation in ((1, (0, 0), 1), (3, (5, 2), 1), (4, (30, 31), 2))
        ],
    )
    case(
        "singular",
        "n[3,3]",
        lambda x: [
            jnp.linalg.cholesky(-1.0 * x),
            lax.linalg.lu(x.at[:, 1].set(0) + 0.0)[0][0],
            lax.linalg.lu(x[:2] + jnp.eye(2, 3) * 5),
        ],
    )
    both(
        "cholesky",
        "f[b,3,3]",
        lambda x: [
            jnp.linalg.cholesky(definite(x)),
            linalg.solve_triangular(definite(x), x, lower=True),
            linalg.solve_triangular(definite(x), x, trans=1, unit_diagonal=True),
        ],
    )
    both(
        "solve",
        "f[b,4,4]",
        lambda x: [
            jnp.linalg.inv(definite(x)),
            jnp.linalg.solve(definite(x)[:, ::-1], x),
            jnp.linalg.slogdet(x),
            jnp.linalg.det(x),
        ],
    )


def definite(x: Array) -> Array:
    return x @ x.swapaxes(1, 2) + jnp.eye(x.shape[1])


def flow_cases() -> None:
    both(
        "branches",
        "f[b,3] i[]",
        lambda x, i: [
            lax.cond(x.sum() > 0, jnp.sin, jnp.cos, x),
            lax.switch(i, [jnp.exp, jnp.negative, lambda y: y * x[0]], x),
            jax.vmap(lambda row: lax.cond(row[0] > 0, jnp.sin, jnp.cos, row))(x),
        ],
    )
    both(
        "loops",
        "f[b,3] n[]",
        lambda x, n: [
            lax.fori_loop(0, n + 1, lambda i, y: y * 0.5 + i, x),
            lax.fori_loop(0, x.shape[0], lambda i, y: y + x[i], x[0]),
            lax.map(jnp.cumsum, x),
            jax.vmap(lambda row: lax.while_loop(lambda y: abs(y).sum() < 20, lambda y: y * 2, row))(x),
        ],
    )
    both(
        "nested_loops",
        "f[b,t]",
        lambda x: lax.scan(
            lambda total, row: lax.scan(
                lambda s, v: (lax.cond(v > 0, lambda: s + v, lambda: s / 2), s > 0), total, row
            ),
            0.0,
            x,
        ),
    )
    case(
        "annotations",
        "f[2,3]",
        lambda x: [
            jax.checkpoint(jnp.sin)(x),
            lax.optimization_barrier(x),
            lax.stop_gradient(x),
            lax.composite(jnp.tanh, "my.tanh")(x),
            jnp.dot(x, x.T, precision="highest"),
        ],
    )


def sizes(shape: str) -> tuple[int, ...]:
    return tuple(eval(size, {}, SYMBOLS) for size in shape.split(",") if size)


def sample(random: np.random.Generator, kind: str, shape: tuple[int, ...]) -> Array:
    draw: dict[str, Callable[..., Any]] = {
        "f": random.standard_normal,
        "p": partial(random.uniform, 0.1, 0.9),
        "i": partial(random.integers, -9, 10),
        "n": partial(random.integers, 0, 4),
        "u": partial(random.integers, 0, 2**32),
        "m": partial(random.integers, 0, 2),
    }
    return np.asarray(draw[kind](size=shape)).astype(TYPES[kind])


def npz(prefix: str, arrays: list[Array]) -> bytes:
    out = io.BytesIO()
    named: dict[str, Array] = {f"{prefix}{i}": np.asarray(array) for i, array in enumerate(arrays)}
    np.savez(out, **named)
    return out.getvalue()


def files(name: str) -> Iterator[tuple[str, bytes]]:
    inputs, function = CASES[name]
    declared = re.findall(r"(\w)\[(.*?)]", inputs)
    scope = export.SymbolicScope()
    types = [jax.ShapeDtypeStruct(export.symbolic_shape(shape, scope=scope), TYPES[kind]) for kind, shape in declared]
    RANDOM.bit_generator.state = np.random.default_rng(1).bit_generator.state  # No case depends on another.
    exported = export.export(jax.jit(lambda *given: jax.tree.leaves(function(*given)), keep_unused=True))(*types)
    random = np.random.default_rng(0)
    arguments = [sample(random, kind, sizes(shape)) for kind, shape in declared]
    yield "model.mlir", exported.mlir_module().encode()
    yield "model.mlirbc", exported.mlir_module_serialized
    yield "inputs.npz", npz("arg", arguments)
    yield "expected.npz", npz("result", exported.call(*arguments))


def main() -> None:
    OUTPUT.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(OUTPUT, "w") as archive:
        for name in CASES:
            for file, content in files(name):
                archive.writestr(zipfile.ZipInfo(f"{name}/{file}"), content, zipfile.ZIP_DEFLATED, 9)


jax.config.update("jax_traceback_in_locations_limit", 0)  # Keeps this machine's paths out of the modules.
for group in (
    network_cases,
    elementwise_cases,
    layout_cases,
    indexing_cases,
    reduction_cases,
    linear_cases,
    flow_cases,
):
    group()
if __name__ == "__main__":
    main()
