"""Writes the model that trains on the device: saved_model, batches.npz and TensorFlow's losses on them.

python make_learner.py      # with TensorFlow 2.19.1
"""

import shutil
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

HERE = Path(__file__).parent
STEPS, BATCH, SIDE, CLASSES = 20, 8, 8, 3
IMAGES = tf.TensorSpec([None, SIDE, SIDE, 1], name="images")
LABELS = tf.TensorSpec([None], tf.int32, name="labels")


class Learner(tf.Module):  # type: ignore[misc]
    """A small convolutional network with the four signatures of on-device training."""

    def __init__(self) -> None:
        layers = keras.layers
        self.network = keras.Sequential(
            [
                keras.Input((SIDE, SIDE, 1)),
                layers.Conv2D(4, 3, padding="same", activation="relu"),
                layers.MaxPooling2D(),
                layers.DepthwiseConv2D(3, padding="same", use_bias=False),
                layers.BatchNormalization(),
                layers.Activation("elu"),
                layers.AveragePooling2D(2),
                layers.Flatten(),
                layers.Dense(CLASSES),
            ]
        )
        self.optimizer = keras.optimizers.SGD(0.05, momentum=0.9)
        self.optimizer.build(self.network.trainable_variables)
        # A SavedModel keeps only the TensorFlow variables that the module holds itself.
        self.state = [each.value for each in self.network.variables + self.optimizer.variables]

    def train(self, images: tf.Tensor, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            logits = self.network(images, training=True)
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        weights = self.network.trainable_variables
        self.optimizer.apply(tape.gradient(loss, weights), weights)
        return {"loss": loss}

    def infer(self, images: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"scores": tf.nn.softmax(self.network(images))}

    def save(self, path: tf.Tensor) -> dict[str, tf.Tensor]:
        names = [f"v{n}" for n in range(len(self.state))]
        tf.raw_ops.Save(filename=path, tensor_names=names, data=[each.read_value() for each in self.state])
        return {"path": path}

    def restore(self, path: tf.Tensor) -> dict[str, tf.Tensor]:
        restored = {}
        for n, variable in enumerate(self.state):
            restored[f"v{n}"] = tf.raw_ops.Restore(file_pattern=path, tensor_name=f"v{n}", dt=variable.dtype)
            variable.assign(restored[f"v{n}"])
        return restored


def batches() -> tuple[np.ndarray, np.ndarray]:
    """Noisy images of a row, a column or a diagonal."""
    random = np.random.default_rng(0)
    row = np.zeros((SIDE, SIDE))
    row[SIDE // 2] = 1
    labels = random.integers(0, CLASSES, (STEPS, BATCH)).astype(np.int32)
    images = np.stack([row, row.T, np.eye(SIDE)])[labels] + random.normal(0, 0.3, (STEPS, BATCH, SIDE, SIDE))
    return images[..., None].astype(np.float32), labels


def main() -> None:
    keras.utils.set_random_seed(0)
    learner = Learner()
    path = tf.TensorSpec([], tf.string, name="path")
    inputs = {"train": [IMAGES, LABELS], "infer": [IMAGES], "save": [path], "restore": [path]}
    signatures = {name: tf.function(getattr(learner, name)).get_concrete_function(*inputs[name]) for name in inputs}
    root = tf.Module()
    root.state = learner.state
    shutil.rmtree(HERE / "saved_model", ignore_errors=True)
    tf.saved_model.save(root, str(HERE / "saved_model"), signatures)

    images, labels = batches()
    losses = [signatures["train"](tf.constant(x), tf.constant(y))["loss"] for x, y in zip(images, labels, strict=True)]
    np.savez(HERE / "batches.npz", images=images, labels=labels, losses=np.array(losses))
    print(f"the loss went from {losses[0]:.3f} to {losses[-1]:.3f}")


if __name__ == "__main__":
    main()
