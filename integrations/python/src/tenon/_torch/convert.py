"""From a PyTorch module to a checked .tflite."""

import importlib.util
import logging
import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tenon import _files, _java, _samples
from tenon._errors import ConversionWarning, ConverterError, diagnostics, refusal, without_paths
from tenon._export import Exported
from tenon._interpreter import Interpreter
from tenon._torch import check
from tenon._torch.check import Arrays
from tenon._torch.sizes import OpenSizes
from tenon.lite import Photos

if TYPE_CHECKING:
    from tenon._torch.flat import FlatModule

_Path = str | os.PathLike[str]

# Beyond this relative error, a quantized file is of little use.
_LARGE_ERROR = 0.25


class TorchConversion(NamedTuple):
    """The written file. `errors` has each output's relative RMS error against the module, on the example."""

    path: Path
    inputs: tuple[str, ...]
    errors: Mapping[str, float]
    report: Mapping[str, Any]


def from_torch(
    module: Any,
    example_args: Any,
    output: _Path,
    *,
    example_kwargs: Mapping[str, Any] | None = None,
    open_sizes: Mapping[Any, Any] | None = None,
    channels_last: bool = False,
    target: str | None = None,
    quantize: str | None = None,
    calibration: Iterable[Any] | Photos | _Path | None = None,
    max_error: float | None = None,
    io_type: str | None = None,
    per_tensor: bool = False,
    strict: bool = False,
    smallest: bool = False,
    recipe: _Path | None = None,
    save_recipe: _Path | None = None,
    tolerance: float = check.TOLERANCE,
) -> TorchConversion:
    """Converts a `torch.nn.Module`. The file appears only after it gave the module's own results.

    `example_args` is a tensor, a tuple of arguments, or a dict of keyword arguments. `open_sizes` names the axes that
    may change, as in `{0: "batch"}` or `{"image": {0: "batch"}}`. The example and the batches of `calibration` are as
    the module takes them, even with `channels_last`. The other settings are the flags of `tenon convert`.
    """
    if missing := [each for each in _files.TORCH_PACKAGES if importlib.util.find_spec(each) is None]:
        raise ImportError(f"tenon.from_torch needs more packages: pip install {' '.join(missing)}")
    from tenon._torch import flat

    quantizes = quantize is not None or recipe is not None
    quantizing = _flags(
        quantize=quantize, max_error=max_error, io_type=io_type, per_tensor=per_tensor, strict=strict, smallest=smallest
    ) + _flags(recipe=recipe, save_recipe=save_recipe)
    if not quantizes and (quantizing or calibration is not None):
        raise ValueError("the settings of quantization need `quantize` or `recipe`")
    path = _destination(output, [recipe, save_recipe, calibration])
    _check_module(module)
    if isinstance(example_args, Mapping):
        example_args, example_kwargs = (), {**example_args, **(example_kwargs or {})}
    args = tuple(example_args) if type(example_args) in (tuple, list) else (example_args,)
    model = flat.FlatModule(module, args, dict(example_kwargs or {}))
    sizes = OpenSizes(open_sizes or {}, model.example)
    layout: Callable[[Arrays], Arrays] = check.channels_last if channels_last else dict

    with (
        flat.evaluating(module) as check_buffers,
        tempfile.TemporaryDirectory(prefix="tenon-") as work,
        # Only within one file system does a file get its name in one step.
        tempfile.TemporaryDirectory(prefix=".tenon-", dir=path.parent) as staging,
    ):
        onnx, samples, draft = Path(work, "model.onnx"), Path(work, "samples"), Path(staging, path.name)
        expected = _run_example(model, check_buffers, tolerance)
        quantizing += _calibration_flags(calibration, model, sizes, layout, samples)
        ranges = _export(model, sizes, onnx)
        command = ["convert", str(onnx), f"--output={draft}", *_flags(channels_last=channels_last)]
        # Quantization would hide a small mistake of the export, so the file is first written and checked in floats.
        report = _convert(command if quantizes else [*command, *_flags(target=target)], onnx, samples)
        with _File(draft) as file:
            got = file.run(layout(model.example))
            _compare(got, layout(expected), tolerance, "on the example")
            _check_other_sizes(file, model, sizes.probes(ranges), sizes, layout, tolerance)
        if quantizes:
            report = _convert([*command, *_flags(target=target), *quantizing], onnx, samples)
            with _File(draft) as file:
                got = file.run(layout(model.example))
        errors = {name: check.error(got[name], wanted) for name, wanted in layout(expected).items()}
        _warn(report, model.left_out, errors, max(_LARGE_ERROR, max_error or 0))
        os.replace(draft, path)
    return TorchConversion(Path(output), tuple(model.input_names), errors, {**report, "output": str(output)})


def _convert(command: Sequence[str], onnx: Path, samples: Path) -> Any:
    try:
        return _java.ask(command)
    except ConverterError as error:
        raise without_paths(without_paths(error, samples, "calibration"), onnx, "the module's export") from None


def _flags(**settings: Any) -> list[str]:
    given = {name.replace("_", "-"): each for name, each in settings.items() if each is not None and each is not False}
    return [f"--{name}" if each is True else f"--{name}={each}" for name, each in given.items()]


def _destination(output: _Path, others: Sequence[Any]) -> Path:
    """Java sees only the draft, so it cannot keep the output from replacing another file of the call."""
    path = Path(output).resolve()
    if Path(output).suffix != ".tflite" or path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"the output must be a .tflite file in a folder that exists, not {output}")
    if path.suffix != ".tflite" or any(isinstance(x, str | os.PathLike) and Path(x).resolve() == path for x in others):
        raise refusal("file", f"the output would replace {path}", "choose another name for the output")
    return path


def _check_module(module: Any) -> None:
    import torch

    if not isinstance(module, torch.nn.Module):
        raise TypeError(f"the module must be a torch.nn.Module, not {type(module).__name__}")
    for name, weights in module.named_parameters():
        if torch.nn.parameter.is_lazy(weights):
            raise ValueError(f"'{name}' has no values yet; call the module once, or load its weights")
        if weights.dtype in (torch.float16, torch.bfloat16):
            hint = 'convert module.float(), and store the weights in 16 bits with quantize="fp16"'
            raise refusal("not-convertible", f"'{name}' is {weights.dtype}, but LiteRT computes in float32", hint)


def _run_example(model: "FlatModule", check_buffers: Callable[[], None], tolerance: float) -> Arrays:
    from tenon._torch import flat

    expected = model.run(model.example)
    check_buffers()
    if difference := check.difference(model.run(model.example), expected, tolerance):
        raise flat.stateful(f"in a second call, {difference.replace('PyTorch gives', 'the first gave')}")
    for name, result in expected.items():
        if result.size and np.isnan(result).all():
            hint = "give inputs like those that the module will see"
            raise refusal("bad-input", f"on the example, '{name}' is all NaN, so it cannot be checked", hint)
        if result.dtype.kind == "f" and result.size > 1 and not result.any():
            message = f"on the example, '{name}' is all zeros, so the check shows little"
            warnings.warn(message, ConversionWarning, stacklevel=3)
    return expected


def _calibration_flags(
    calibration: Any, model: "FlatModule", sizes: OpenSizes, layout: Callable[[Arrays], Arrays], folder: Path
) -> list[str]:
    from tenon._torch import batches

    if isinstance(calibration, Photos):
        return calibration._flags()
    if calibration is None or isinstance(calibration, str | os.PathLike):
        return _flags(calibration=calibration)
    # A dict is one batch, and to iterate over it would give its keys.
    given = [calibration] if isinstance(calibration, Mapping) else calibration
    _samples.spool(map(layout, batches.samples(given, model.example, sizes)), Exported(folder), folder, "calibration")
    return _flags(calibration=folder)


def _export(model: "FlatModule", sizes: OpenSizes, path: Path) -> dict[str, tuple[float, float]]:
    from tenon._torch import export

    axes = list(sizes.axes.values())
    shapes = (tuple(each or None for each in axes),) if sizes.example else None
    tensors = model.tensors(sizes.for_export())
    return export.size_ranges(export.to_onnx(model, tensors, model.input_names, model.output_names, path, shapes), axes)


class _File:
    """Runs a written file on real numbers, even if it takes and gives integers."""

    def __init__(self, path: Path) -> None:
        self._interpreter = Interpreter(path, num_threads=os.cpu_count())
        self._runner = self._interpreter.get_signature_runner()

    def __enter__(self) -> "_File":
        return self

    def __exit__(self, *_: object) -> None:
        self._interpreter._model.close()

    def run(self, inputs: Arrays) -> Arrays:
        stored = dict(inputs)
        for name, details in self._runner.get_input_details().items():
            scale, zero = details["quantization"]
            if scale:
                limits = np.iinfo(details["dtype"])
                stored[name] = np.clip(np.round(inputs[name] / scale) + zero, limits.min, limits.max).astype(
                    limits.dtype
                )
        outputs = self._runner(**stored)
        for name, details in self._runner.get_output_details().items():
            scale, zero = details["quantization"]
            if scale:
                outputs[name] = (outputs[name].astype(np.float32) - zero) * scale
        return outputs


def _compare(got: Arrays, expected: Arrays, tolerance: float, where: str, hint: str = "") -> None:
    if difference := check.difference(got, expected, tolerance):
        hint = hint or "if the module only amplifies rounding, raise `tolerance`; or else its export is wrong"
        raise refusal("verification", f"the file does not give the module's results {where}: {difference}", hint)


def _check_other_sizes(
    file: _File,
    model: "FlatModule",
    probes: Iterable[Mapping[str, int]],
    sizes: OpenSizes,
    layout: Callable[[Arrays], Arrays],
    tolerance: float,
) -> None:
    unchecked = set(sizes.example)
    for probe in probes:
        ((name, size),) = probe.items()
        inputs = sizes.inputs(probe)
        try:
            expected = model.run(inputs)
        except Exception:
            continue  # The module does not take this size either.
        unchecked.discard(name)
        try:
            got = file.run(layout(inputs))
        except RuntimeError as error:
            message = f"the module takes {name} = {size}, but the file does not: {error}"
            warnings.warn(message, ConversionWarning, stacklevel=3)
            continue
        hint = f"an export follows one path through the module's code, so leave '{name}' out of open_sizes"
        _compare(got, layout(expected), tolerance, f"where {name} = {size}", hint)
    for name in sorted(unchecked):
        warnings.warn(f"'{name}' was checked only at {sizes.example[name]}", ConversionWarning, stacklevel=3)


def _warn(report: Mapping[str, Any], left_out: Sequence[str], errors: Mapping[str, float], limit: float) -> None:
    logging.getLogger("tenon").info("%s; against the module: %s", report["verification"]["summary"], errors)
    notes = [str(each) for each in diagnostics(report["warnings"])]
    notes += [f"the result '{name}' is not a tensor, so the file leaves it out" for name in left_out]
    notes += [
        f"on the example, '{name}' has a relative error of {error:.2g}; is the example like the calibration data?"
        for name, error in errors.items()
        if not error <= limit
    ]
    for note in notes:
        warnings.warn(note, ConversionWarning, stacklevel=3)
