"""Streams a representative dataset into a folder of calibration data."""

import functools
import warnings
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenon import _java
from tenon._errors import ConversionWarning
from tenon._export import Exported

_MOST_PENDING_BYTES = 16 << 20

# The only input of a model needs no name, which saves asking the model for it.
_UNNAMED = ""

_Sample = dict[str, NDArray[Any]]


def spool(dataset: Iterable[Any], model: Exported, folder: Path, setting: str = "representative_dataset") -> None:
    """Each file stacks samples with the same names, shapes and types."""
    folder.mkdir()
    names = _Names(model)
    pending: dict[object, list[_Sample]] = {}
    pending_bytes = files = 0

    def flush() -> None:
        nonlocal files, pending_bytes
        for samples in pending.values():
            _save(samples, folder / f"{files:010d}")
            files += 1
        pending.clear()
        pending_bytes = 0

    for position, given in enumerate(dataset):
        try:
            sample = {name: _array(value) for name, value in names.of(given).items()}
        except (TypeError, ValueError) as error:
            raise ValueError(f"{setting}, sample {position}: {error}") from error
        kind = tuple((name, array.shape, array.dtype.kind) for name, array in sample.items())
        pending.setdefault(kind, []).append(sample)
        pending_bytes += sum(array.nbytes for array in sample.values())
        if pending_bytes > _MOST_PENDING_BYTES:
            flush()
    flush()
    if files == 0:
        raise ValueError(f"{setting} gave no samples")


def _array(value: Any) -> NDArray[Any]:
    """A copy, since a generator may fill the same array again."""
    array = np.array(value.numpy() if hasattr(value, "numpy") else value)
    if array.dtype != object:
        return array
    if not all(isinstance(each, str | bytes) for each in array.flat):
        raise ValueError("an input must be an array of numbers or strings")
    encoded = [each.encode() if isinstance(each, str) else each for each in array.flat]
    return np.array(encoded, dtype=bytes).reshape(array.shape)


def _save(samples: list[_Sample], stem: Path) -> None:
    stacks = {name: np.stack([sample[name] for sample in samples]) for name in samples[0]}
    if _UNNAMED in stacks:
        np.save(stem.with_suffix(".npy"), stacks[_UNNAMED])
    else:
        save_arrays(stacks, stem.with_suffix(".npz"))


def save_arrays(arrays: Mapping[str, NDArray[Any]], path: Path) -> None:
    """Not np.savez, whose own keywords an input could be named after."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, array)


class _Names:
    """Names the arrays of a sample, in any of the three forms that TFLiteConverter takes."""

    def __init__(self, model: Exported) -> None:
        self._model = model
        self._inputs_by_key: dict[str, frozenset[str]] = {}

    def of(self, sample: Any) -> Mapping[str, Any]:
        match sample:
            case np.ndarray():
                pass  # NumPy 2.5 lets an array match the patterns for a list.
            case Mapping():
                return sample
            case (str() as key, Mapping() as named):
                self._note_signature(key, frozenset(named))
                return named
            case [only]:
                return {_UNNAMED: only}
            case [*arrays] if len(arrays) == len(self._order):
                return dict(zip(self._order, arrays, strict=True))
            case [*arrays]:
                raise ValueError(f"it has {len(arrays)} arrays, but the inputs are {self._order}")
        raise TypeError(f"it must be a list or a dict of arrays, not {type(sample).__name__}")

    def _note_signature(self, key: str, inputs: frozenset[str]) -> None:
        """Tenon gives a sample to every signature that has its inputs, whatever the key says."""
        if key not in self._inputs_by_key and inputs in self._inputs_by_key.values():
            message = f"'{key}' has the input names of another signature, so both are calibrated on the samples of both"
            warnings.warn(message, ConversionWarning, stacklevel=6)
        self._inputs_by_key[key] = inputs

    @functools.cached_property
    def _order(self) -> list[str]:
        summary = _java.ask(["inspect", *self._model.arguments()])
        orders = {tuple(each["name"] for each in signature["inputs"]) for signature in summary["signatures"].values()}
        if len({frozenset(order) for order in orders}) > 1:
            raise ValueError("the signatures differ, so yield (signature_key, {name: array})")
        names = list(min(orders))
        if sorted(self._model.input_order) == sorted(names):
            return list(self._model.input_order)
        warnings.warn(
            f"each sample's arrays are taken in the order {names}; yield dicts to be sure",
            ConversionWarning,
            stacklevel=6,
        )
        return names
