"""Saves a framework's objects as files that Tenon reads."""

import contextlib
import io
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

_DEFAULT_SIGNATURE = "serving_default"


class Exported(NamedTuple):
    """A model on disk. `input_order` is the order of a sample's arrays, if the source has one."""

    path: Path
    signatures: Sequence[str] = ()
    input_order: Sequence[str] = ()
    tags: Sequence[str] = ()

    def arguments(self) -> list[str]:
        """How to name the model to a tenon command."""
        return [
            str(self.path),
            "--declared-order",
            *(f"--signature={each}" for each in self.signatures),
            *(f"--tags={each}" for each in self.tags),
        ]


def keras_model(model: Any, folder: Path) -> Exported:
    path = folder / "saved_model"
    with contextlib.redirect_stdout(io.StringIO()):  # Keras prints a list of the endpoints.
        model.export(str(path))
    names = [tensor.name for tensor in getattr(model, "inputs", None) or ()]
    return Exported(path, [_DEFAULT_SIGNATURE], names)


def concrete_functions(functions: Sequence[Any], trackable: Any, folder: Path) -> Exported:
    import tensorflow as tf

    if trackable is None:
        trackable = tf.Module()
        trackable.captured = [each for function in functions for each in function.variables]
    names = [each.graph.name for each in functions] if len(functions) > 1 else [_DEFAULT_SIGNATURE]
    if len(set(names)) < len(names):
        raise ValueError(f"each function's name becomes a signature, so they must differ: {names}")
    path = folder / "saved_model"
    tf.saved_model.save(trackable, str(path), signatures=dict(zip(names, functions, strict=True)))
    first = functions[0]
    arguments = first.inputs[: len(first.inputs) - len(first.captured_inputs)]
    return Exported(path, names, [tensor.op.name for tensor in arguments])


def jax_function(function: Callable[..., Any], inputs: Sequence[tuple[str, Any]], folder: Path) -> Exported:
    import jax
    from jax import export

    jitted = jax.jit(function, keep_unused=True)
    text = export.export(jitted, platforms=["cpu"])(*(array for _, array in inputs)).mlir_module()
    before, main, after = text.partition("func.func public @main(")
    for position, (name, _) in enumerate(inputs):
        after = _name_argument(after, position, name)
    path = folder / "model.mlir"
    path.write_text(before + main + after, encoding="utf-8")
    return Exported(path, (), [name for name, _ in inputs])


def _name_argument(text: str, position: int, name: str) -> str:
    escaped = "".join(f"\\{byte:02X}" for byte in name.encode())
    return re.sub(
        rf"(%arg{position}: tensor<\S*>)( {{)?",
        lambda found: f'{found[1]} {{tenon.name = "{escaped}"{", " if found[2] else "}"}',
        text,
        count=1,
    )
