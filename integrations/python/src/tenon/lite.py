"""The converter and the interpreter of `tf.lite`, under the same names."""

import enum
import functools
import logging
import mmap
import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tenon import _export, _java, _settings
from tenon._errors import ConversionWarning, ConverterError, diagnostics, without_paths

if TYPE_CHECKING:
    from tenon._interpreter import Interpreter
else:

    def __getattr__(name: str) -> Any:
        """Interpreter imports NumPy, which takes a tenth of a second, so it is loaded when it is first used."""
        if name != "Interpreter":
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        from tenon._interpreter import Interpreter

        return Interpreter


__all__ = ["Interpreter", "OpsSet", "Optimize", "Photos", "RepresentativeDataset", "TFLiteConverter", "TargetSpec"]


class Optimize(enum.Enum):
    """DEFAULT turns quantization on, and the next two are its old names."""

    DEFAULT = enum.auto()
    OPTIMIZE_FOR_SIZE = enum.auto()
    OPTIMIZE_FOR_LATENCY = enum.auto()
    EXPERIMENTAL_SPARSITY = enum.auto()


class OpsSet(enum.Enum):
    """The operators that a converted model may use."""

    TFLITE_BUILTINS = enum.auto()
    SELECT_TF_OPS = enum.auto()
    TFLITE_BUILTINS_INT8 = enum.auto()
    EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8 = enum.auto()
    EXPERIMENTAL_STABLEHLO_OPS = enum.auto()


class RepresentativeDataset:
    """Wraps a function that yields samples. The function alone serves too."""

    def __init__(self, input_gen: Callable[[], Iterable[Any]]) -> None:
        self.input_gen = input_gen


class Photos:
    """A folder of photos as the representative dataset. The input is (pixel - mean) / std, for pixels from 0 to 255."""

    def __init__(self, folder: str | os.PathLike[str], mean: Sequence[float] = (), std: Sequence[float] = ()) -> None:
        self.folder, self.mean, self.std = Path(folder).absolute(), mean, std

    def _flags(self) -> list[str]:
        scale = {"mean": self.mean, "std": self.std}
        given = [f"--{name}={','.join(str(float(x)) for x in each)}" for name, each in scale.items() if len(each)]
        return [f"--calibration={self.folder}", *given]


class TargetSpec:
    """What the device supports."""

    def __init__(
        self,
        supported_ops: Iterable[Any] | None = None,
        supported_types: Iterable[Any] | None = None,
        experimental_select_user_tf_ops: Iterable[str] | None = None,
        experimental_supported_backends: Iterable[str] | None = None,
    ) -> None:
        self.supported_ops: Any = set(supported_ops or [OpsSet.TFLITE_BUILTINS])
        self.supported_types: Any = set(supported_types or ())
        self.experimental_select_user_tf_ops: Any = set(experimental_select_user_tf_ops or ())
        self.experimental_supported_backends: Any = set(experimental_supported_backends or ())


class TFLiteConverter:
    """Make one with a `from_` method, set attributes as on TensorFlow's, and call `convert`.

    Attributes take TensorFlow's enums and types as well as Tenon's. A setting that Tenon cannot
    honour raises a ValueError or gives a ConversionWarning.
    """

    def __init__(self, export: Callable[[Path], _export.Exported]) -> None:
        self._export = export
        self.optimizations: Any = set()
        self.representative_dataset: Callable[[], Iterable[Any]] | RepresentativeDataset | Photos | None
        self.representative_dataset = None
        self.target_spec = TargetSpec()
        self.inference_input_type: Any = "float32"
        self.inference_output_type: Any = "float32"
        self.allow_custom_ops = False
        self.channels_last = False
        self.canonicalizing_inf_as_min_max_float = False
        self.ir_dump_dir: str | os.PathLike[str] | None = None
        self._experimental_disable_per_channel = False
        self._experimental_full_integer_quantization_bias_type: Any = None
        vars(self).update(_settings.WITHOUT_EFFECT, **dict.fromkeys(_settings.REFUSED, False))

    @classmethod
    def from_saved_model(
        cls,
        saved_model_dir: str | os.PathLike[str],
        signature_keys: Iterable[str] | None = None,
        tags: Iterable[str] | None = None,
    ) -> "TFLiteConverter":
        """Converts all signatures unless some are named. TensorFlow need not be installed."""
        model = _export.Exported(Path(saved_model_dir).absolute(), list(signature_keys or ()), tags=list(tags or ()))
        return cls(lambda _: model)

    @classmethod
    def from_onnx(cls, path: str | os.PathLike[str]) -> "TFLiteConverter":
        """Converts an ONNX file. Setting `channels_last` makes its NCHW inputs and outputs NHWC."""
        model = _export.Exported(Path(path).absolute())
        return cls(lambda _: model)

    @classmethod
    def from_keras_model(cls, model: Any) -> "TFLiteConverter":
        """Converts what `model.export` saves."""
        return cls(functools.partial(_export.keras_model, model))

    @classmethod
    def from_concrete_functions(cls, funcs: Sequence[Any], trackable_obj: Any = None) -> "TFLiteConverter":
        """One function becomes `serving_default`, and several become signatures of their names."""
        if not funcs or not all(hasattr(each, "captured_inputs") for each in funcs):
            raise ValueError("funcs must be a list of results of get_concrete_function")
        return cls(functools.partial(_export.concrete_functions, funcs, trackable_obj))

    @classmethod
    def experimental_from_jax(
        cls,
        serving_funcs: Sequence[Callable[..., Any]],
        inputs: Sequence[Sequence[tuple[str, Any]]],
    ) -> "TFLiteConverter":
        """Takes one function, and for it one list of (name, example array)."""
        if len(serving_funcs) != 1 or len(inputs) != 1:
            raise ValueError("give one function, and one list of (name, array) for it")
        return cls(functools.partial(_export.jax_function, serving_funcs[0], inputs[0]))

    def convert(self) -> bytes:
        """The .tflite, which was checked against the source. Raises ConverterError if refused."""
        with tempfile.TemporaryDirectory(prefix="tenon-") as name:
            folder = Path(name)
            model = self._export(folder)
            settings = _settings.Settings(self, lambda: _has_trained_ranges(model.path))
            for note in [*self._unknown_attributes(), *settings.notes]:
                warnings.warn(note, ConversionWarning, stacklevel=2)
            output, samples = folder / "model.tflite", folder / "samples"
            command = ["convert", *model.arguments(), f"--output={output}", *settings.flags]
            if settings.calibrates and isinstance(self.representative_dataset, Photos):
                command += self.representative_dataset._flags()
            elif settings.calibrates:
                from tenon import _samples  # It imports NumPy, which takes a tenth of a second.

                dataset: Any = self.representative_dataset
                _samples.spool(getattr(dataset, "input_gen", dataset)(), model, samples)
                command.append(f"--calibration={samples}")
            try:
                report = _java.ask(command)
            except ConverterError as error:
                raise without_paths(error, samples, "representative_dataset") from None
            check = report["verification"]
            logging.getLogger("tenon").info("%s", check["summary"])
            gaps = [] if check["status"] == "verified" else [check["summary"]]
            for warning in [*diagnostics(report["warnings"]), *gaps]:
                warnings.warn(str(warning), ConversionWarning, stacklevel=2)
            return output.read_bytes()

    def _unknown_attributes(self) -> list[str]:
        unknown = vars(self).keys() - vars(TFLiteConverter(self._export))
        unknown |= vars(self.target_spec).keys() - vars(type(self.target_spec)())
        return [f"{name} is not a setting that Tenon knows" for name in sorted(unknown)]


def _has_trained_ranges(model: Path) -> bool:
    """A graph holds the names of its ops as plain bytes."""
    graph = model / "saved_model.pb"
    if not graph.is_file() or graph.stat().st_size == 0:
        return False
    with graph.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return any(data.find(op) >= 0 for op in (b"FakeQuantWithMinMax", b"QuantizeAndDequantizeV"))
