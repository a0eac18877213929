"""Times the same networks, with the same weights, as exported from Keras and from JAX. Needs both.

    python driver/src/test/python/jax_against_keras.py FOLDER      # from the project's root; the models go to FOLDER

The JAX side spells each layer as Flax does. It fails if the results differ, or the times by more than 10%.
"""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import keras
import numpy as np
from jax import export, lax, nn

TENON = shlex.split(os.environ.get("TENON", "./tenon"))
ROUNDS = 3

Array = Any


def resnet() -> keras.Model:
    """ResNet-18 on one 224x224 image."""

    def conv(x: Array, features: int, size: int, stride: int) -> Array:
        x = keras.layers.Conv2D(features, size, stride, "same", use_bias=False)(x)
        return keras.layers.BatchNormalization(beta_initializer="random_normal", gamma_initializer="random_uniform")(x)

    image = keras.Input((224, 224, 3), 1, name="arg0")
    x = keras.layers.MaxPool2D(3, 2, "same")(keras.layers.ReLU()(conv(image, 64, 7, 2)))
    for features in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = features // x.shape[-1]
        y = conv(keras.layers.ReLU()(conv(x, features, 3, stride)), features, 3, 1)
        x = keras.layers.ReLU()(keras.layers.Add()([y, x if stride == 1 else conv(x, features, 1, stride)]))
    return keras.Model(image, keras.layers.Dense(1000)(keras.layers.GlobalAveragePooling2D()(x)))


def transformer() -> keras.Model:
    """Four encoder layers of width 256, on 128 tokens."""
    ids = keras.Input((128,), 1, "int32", name="arg0")
    x = keras.layers.Embedding(1000, 256)(ids)
    for _ in range(4):
        y = keras.layers.LayerNormalization()(x)
        x = keras.layers.Add()([x, keras.layers.MultiHeadAttention(4, 64)(y, y)])
        y = keras.layers.Dense(1024, "gelu")(keras.layers.LayerNormalization()(x))
        x = keras.layers.Add()([x, keras.layers.Dense(256)(y)])
    return keras.Model(ids, x)


def in_jax(layer: keras.Layer, inputs: list[Array]) -> Array:
    x, w = inputs[0], layer.get_weights()
    match type(layer).__name__:
        case "Conv2D":
            return lax.conv_general_dilated(x, w[0], layer.strides, "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
        case "BatchNormalization":
            return (x - w[2]) * (lax.rsqrt(w[3] + layer.epsilon) * w[0]) + w[1]
        case "LayerNormalization":
            mean = x.mean(-1, keepdims=True)
            variance = jnp.maximum(0, jnp.square(x).mean(-1, keepdims=True) - jnp.square(mean))
            return (x - mean) * (lax.rsqrt(variance + layer.epsilon) * w[0]) + w[1]
        case "MultiHeadAttention":
            q, k, v = (jnp.einsum("btd,dhk->bthk", x, w[i]) + w[i + 1] for i in (0, 2, 4))
            scores = jnp.einsum("bqhd,bkhd->bhqk", q / np.sqrt(q.shape[-1]), k)
            return jnp.einsum("bqhd,hde->bqe", jnp.einsum("bhqk,bkhd->bqhd", nn.softmax(scores), v), w[6]) + w[7]
        case "Dense":
            y = x @ w[0] + w[1]
            return nn.gelu(y, approximate=False) if layer.activation is keras.activations.gelu else y
        case "Embedding":
            return jnp.take(w[0], x, 0)
        case "MaxPooling2D":
            return lax.reduce_window(x, -jnp.inf, lax.max, (1, *layer.pool_size, 1), (1, *layer.strides, 1), "SAME")
        case "GlobalAveragePooling2D":
            return x.mean((1, 2))
        case "ReLU":
            return nn.relu(x)
        case "Add":
            return x + inputs[1]
    raise ValueError(f"no JAX for {layer}")


def twin(model: keras.Model) -> Callable[[Array], Array]:
    def apply(x: Array) -> Array:
        values = {id(model.inputs[0]): x}
        for layer in model.layers[1:]:
            values[id(layer.output)] = in_jax(layer, [values[id(each)] for each in keras.tree.flatten(layer.input)])
        return values[id(model.outputs[0])]

    return apply


def tenon(*arguments: object) -> str:
    return subprocess.run([*TENON, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


def save(model: keras.Model, x: Array, folder: Path) -> None:
    model.export(str(folder / "keras"), verbose=False)
    (folder / "jax.mlirbc").write_bytes(export.export(jax.jit(twin(model)))(x).mlir_module_serialized)
    np.savez(folder / "input.npz", arg0=x)


def compare(folder: Path) -> bool:
    sources = [folder / "keras", folder / "jax.mlirbc"]
    results = []
    for source in sources:
        tenon("run", source, "--input", folder / "input.npz", "--output", folder / "output.npz")
        results.extend(np.load(folder / "output.npz").values())
    np.testing.assert_allclose(results[0], results[1], rtol=1e-3, atol=1e-4)
    flags = ["--input", folder / "input.npz", "--threads", 1, "--json"]
    rounds = [[json.loads(tenon("bench", source, *flags))["median_ms"] for source in sources] for _ in range(ROUNDS)]
    from_keras, from_jax = np.min(rounds, 0)
    print(f"{folder.name}: {from_keras:.2f} ms from Keras, {from_jax:.2f} ms from JAX")
    return bool(max(from_keras, from_jax) <= 1.1 * min(from_keras, from_jax))


def main() -> int:
    keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    samples = {
        resnet: random.standard_normal((1, 224, 224, 3), np.float32),
        transformer: random.integers(0, 1000, (1, 128), np.int32),
    }
    close = []
    for build, x in samples.items():
        folder = Path(sys.argv[1], build.__name__)
        if not folder.exists():
            save(build(), x, folder)
        close.append(compare(folder))
    return 0 if all(close) else 1


if __name__ == "__main__":
    sys.exit(main())
