"""Models that TensorFlow, Keras and JAX export, run on TensorFlow's own interpreter."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from conftest import SHAPES, command
from tenon import ConverterError, Interpreter, TFLiteConverter
from tenon.__main__ import _with_export

tf = pytest.importorskip("tensorflow")
A = np.array([[1, 2, 3]], np.float32)
B = np.array([[0.5, -1, 4]], np.float32)


def run(model: bytes, key: str = "serving_default", /, **inputs: Any) -> Any:
    (output,) = tf.lite.Interpreter(model_content=model).get_signature_runner(key)(**inputs).values()
    return output


def test_the_usual_scripts(page: Callable[[str], dict[str, Any]]) -> None:
    made = page("guides/migrating.md")
    images, expected = np.load(SHAPES / "inputs.npz")["image"], np.load(SHAPES / "expected.npz")["scores"]
    for name, tolerance in [("float_model", 1e-5), ("fp16_model", 1e-2), ("dynamic_model", 0.1)]:
        np.testing.assert_allclose(run(made[name], image=images), expected, atol=tolerance)
    assert len(made["fp16_model"]) < len(made["float_model"])
    assert len(made["dynamic_model"]) < len(made["float_model"])
    scale, zero = tf.lite.Interpreter(model_content=made["integer_model"]).get_input_details()[0]["quantization"]
    scores = run(made["integer_model"], image=np.round(images / scale + zero).astype(np.uint8))
    assert scores.dtype == np.uint8
    assert Interpreter(model_content=made["integer_model"]).get_input_details()[0]["quantization"] == (scale, zero)
    np.testing.assert_allclose(scores / 256, expected, atol=0.1)


def difference() -> Any:
    """Its inputs are not in the order of their names, and have ranges that differ."""
    z, a = tf.keras.Input((3,), name="z"), tf.keras.Input((3,), name="a")
    return tf.keras.Model([z, a], tf.keras.layers.Subtract()([z, a]))


def by_index(model: bytes, *inputs: Any) -> list[Any]:
    """Feeds and fetches by position, as many apps do."""
    interpreter = tf.lite.Interpreter(model_content=model)
    interpreter.allocate_tensors()
    for details, array in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(details["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]


def test_keras_inputs_keep_their_positions(tmp_path: Path) -> None:
    difference().export(str(tmp_path))
    for converter in (TFLiteConverter.from_keras_model(difference()), TFLiteConverter.from_saved_model(tmp_path)):
        np.testing.assert_array_equal(by_index(converter.convert(), A, B), [A - B])


def test_a_function_keeps_the_positions_that_tensorflow_keeps() -> None:
    """With more than ten results, output_10 would sort before output_2."""

    def many(z: Any, pair: Any) -> list[Any]:
        return [z * (i + 2) - pair[0] / pair[1] for i in range(12)]

    spec = tf.TensorSpec([1, 3])
    function = tf.function(many).get_concrete_function(spec, (spec, spec))
    theirs = tf.lite.TFLiteConverter.from_concrete_functions([function]).convert()
    ours = TFLiteConverter.from_concrete_functions([function]).convert()
    np.testing.assert_allclose(by_index(ours, A, B, A + 1), by_index(theirs, A, B, A + 1), rtol=1e-6)


def test_a_list_of_arrays_is_in_the_order_of_the_keras_inputs() -> None:
    random = np.random.default_rng(0)
    converter = TFLiteConverter.from_keras_model(difference())
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: (
        [tf.constant(random.uniform(0, 100, (1, 3)), tf.float32), random.random((1, 3), np.float32)] for _ in range(100)
    )
    np.testing.assert_allclose(run(converter.convert(), z=30 * A, a=A / 4), 30 * A - A / 4, atol=1)


def test_the_command_takes_a_keras_file(tmp_path: Path) -> None:
    difference().save(tmp_path / "m.keras")
    command(
        "tflite_convert", "--keras_model_file", tmp_path / "m.keras", "--output_file", tmp_path / "m.keras", status=1
    )
    command("tflite_convert", "--keras_model_file", tmp_path / "m.keras", f"--output_file={tmp_path / 'm.tflite'}")
    np.testing.assert_array_equal(run((tmp_path / "m.tflite").read_bytes(), z=A, a=B), A - B)
    np.testing.assert_array_equal(by_index((tmp_path / "m.tflite").read_bytes(), A, B), [A - B])


def test_concrete_functions_become_signatures() -> None:
    weight = tf.Variable(B)

    def scale(x: Any) -> Any:
        return x * weight

    def shift(x: Any) -> Any:
        return x + weight

    functions = [tf.function(each).get_concrete_function(tf.TensorSpec([1, 3])) for each in (scale, shift)]
    model = TFLiteConverter.from_concrete_functions(functions).convert()
    np.testing.assert_array_equal(run(model, "scale", x=A), A * B)
    np.testing.assert_array_equal(run(model, "shift", x=A), A + B)


def test_an_error_names_the_layer() -> None:
    def in_python(x: Any) -> Any:
        return tf.ensure_shape(tf.numpy_function(np.sin, [x], tf.float32), x.shape)

    layer = tf.keras.layers.Dense(3, activation=in_python, name="decode")
    with pytest.raises(ConverterError) as caught:
        TFLiteConverter.from_keras_model(tf.keras.Sequential([tf.keras.Input((3,)), layer])).convert()
    (problem,) = caught.value.diagnostics
    assert problem.code == "python-function"
    assert problem.layers == ("decode",)


def test_jax_inputs_keep_their_names() -> None:
    jnp = pytest.importorskip("jax.numpy")
    inputs = [("z", A), ("unused", A), ("a", B)]
    converter = TFLiteConverter.experimental_from_jax([lambda z, _, a: jnp.tanh(z) - a], [inputs])
    np.testing.assert_allclose(run(converter.convert(), **dict(inputs)), np.tanh(A) - B, atol=1e-6)


def test_convert_takes_an_h5_file_and_keeps_it(tmp_path: Path) -> None:
    model, output = tmp_path / "m.h5", tmp_path / "m.tflite"
    difference().save(model)
    output.symlink_to(model)
    before = model.read_bytes()
    assert _with_export(str(model), ["convert", str(model), "-o", str(output)]) == 1
    assert model.read_bytes() == before
    output.unlink()
    assert _with_export(str(model), ["convert", str(model), "-o", str(output)]) == 0
    np.testing.assert_array_equal(by_index(output.read_bytes(), A, B), [A - B])


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_the_bytecode_of_a_lambda_is_refused(tmp_path: Path, name: str) -> None:
    tf.keras.Sequential([tf.keras.Input((3,)), tf.keras.layers.Lambda(lambda x: 2 * x)]).save(tmp_path / name)
    with pytest.raises(ConverterError, match=r"(?s)in safe mode.*Lambda"):
        _with_export(str(tmp_path / name), ["convert"])


def outcome(step: Callable[[Any], Any], interpreter: Any) -> Any:
    try:
        return step(interpreter)
    except (RuntimeError, ValueError) as error:
        return type(error)


def test_the_interpreter_does_what_tensorflows_does() -> None:
    def pick(x: Any, words: Any) -> Any:
        return {"half": x / 2, "kept": tf.gather(words, [1, 0, 1])}

    function = tf.function(pick).get_concrete_function(tf.TensorSpec([None, 3]), tf.TensorSpec([2], tf.string))
    model = TFLiteConverter.from_concrete_functions([function]).convert()
    theirs, ours = tf.lite.Interpreter(model_content=model), Interpreter(model_content=model)
    x, words = (each["index"] for each in ours.get_input_details())
    text = np.array(["café".encode(), b"a\0"], object)

    def ends(each: Any) -> Any:
        keys = ("name", "index", "shape", "shape_signature", "dtype", "quantization")
        return [[repr(end[key]) for key in keys] for end in each.get_input_details() + each.get_output_details()]

    steps: list[Callable[[Any], Any]] = [
        ends,
        lambda each: each.get_signature_list(),
        lambda each: each.invoke(),
        lambda each: each.set_tensor(x, A),
        lambda each: each.resize_tensor_input(x, [2, 4], strict=True),
        lambda each: each.resize_tensor_input(x, [2, 3], strict=True),
        lambda each: each.allocate_tensors(),
        ends,
        lambda each: each.set_tensor(x, A),
        lambda each: each.set_tensor(x, np.zeros((2, 3))),
        lambda each: each.set_tensor(x, np.vstack([A, B])),
        lambda each: each.set_tensor(words, text),
        lambda each: each.invoke(),
        lambda each: [each.get_tensor(end["index"]).tolist() for end in each.get_output_details()],
        lambda each: each.get_signature_runner("other"),
        lambda each: each.get_signature_runner()(x=A),
        lambda each: each.get_signature_runner()(x=B, words=np.array(["a", "é"]))["kept"].tolist(),
    ]
    for position, step in enumerate(steps):
        assert outcome(step, ours) == outcome(step, theirs), position
