"""Exports the files that only their own framework can read, for the tenon command."""

import importlib.metadata
import importlib.util
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from tenon import _export
from tenon._errors import first_lines, refusal

# Earlier versions ignore safe mode for .h5, unpickle arrays, or import whatever a file names.
_LEAST_KERAS = (3, 12)
# Earlier versions read a .pt2's weights only as a pickle.
_LEAST_TORCH = (2, 9)

TORCH_PACKAGES = ("torch", "onnx", "onnxscript")


def keras_file(file: Path, folder: Path) -> _export.Exported:
    _require(file, ("keras", "tensorflow"), _LEAST_KERAS)
    # Keras needs TensorFlow to export, whichever back end trained the model.
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import keras

    try:
        model = keras.saving.load_model(file.absolute(), compile=False, safe_mode=True)
    except Exception as error:
        hint = "if it has Python code that you trust, load it in Python and call tenon.TFLiteConverter.from_keras_model"
        raise refusal("wrong-format", f"Keras cannot load {file} in safe mode: {first_lines(error)}", hint) from None
    try:
        return _export.keras_model(model, folder)
    except Exception as error:
        raise refusal("not-convertible", f"Keras cannot export {file}: {first_lines(error)}") from None


def _torch_file(file: Path, folder: Path) -> _export.Exported:
    _require(file, TORCH_PACKAGES, _LEAST_TORCH)
    from tenon._torch import program

    return program.to_onnx(file, folder)


EXPORTERS: Mapping[str, Callable[[Path, Path], _export.Exported]] = {
    ".keras": keras_file,
    ".h5": keras_file,
    ".hdf5": keras_file,
    ".pt2": _torch_file,
}


def _require(file: Path, packages: tuple[str, ...], least: tuple[int, int]) -> None:
    """The least version is that of the first package."""
    framework = f"{packages[0]}>={least[0]}.{least[1]}"
    if missing := [each for each in packages if importlib.util.find_spec(each) is None]:
        wanted = " ".join(f'"{framework}"' if each == packages[0] else each for each in missing)
        message = f"only its framework can read {file}, and {missing[0]} is not installed beside Tenon"
        raise refusal("wrong-format", message, f"pip install {wanted}")
    version = importlib.metadata.version(packages[0])
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < least:
        message = f"{packages[0]} {version} cannot load {file} without the risk of running code from it"
        raise refusal("wrong-format", message, f'pip install "{framework}"')
