"""Compares a converted model's results with PyTorch's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

TOLERANCE = 1e-3


def channels_last(arrays: Arrays) -> Arrays:
    """What `--channels-last` does to a model's inputs and outputs."""
    return {name: each.transpose(0, 2, 3, 1) if each.ndim == 4 else each for name, each in arrays.items()}


def difference(got: Arrays, expected: Arrays, tolerance: float) -> str:
    """Describes the first output that differs, and is empty if none does."""
    for name, wanted in expected.items():
        found = got[name]
        if found.shape != wanted.shape:
            return f"'{name}' has the shape {found.shape}, where PyTorch gives {wanted.shape}"
        if wanted.dtype.kind in "fc":
            close = np.isclose(found, wanted, tolerance, tolerance * _typical_size(wanted), equal_nan=True)
        else:
            close = np.equal(found, wanted)
        if not close.all():
            at = np.unravel_index(np.argmin(close), close.shape)
            return (
                f"'{name}' differs in {np.size(close) - np.count_nonzero(close)} of {np.size(close)} elements: "
                f"at {list(map(int, at))} it is {found[at]:.7g}, where PyTorch gives {wanted[at]:.7g}"
            )
    return ""


def _typical_size(array: NDArray[Any]) -> float:
    """The median, since a few masked scores of -1e9 would make any other measure allow everything."""
    sizes = np.abs(array[np.isfinite(array) & (array != 0)])
    return float(np.median(sizes)) if sizes.size else 1e-4


def error(found: NDArray[Any], wanted: NDArray[Any]) -> float:
    """The relative RMS error of floats, or else the share of the values that differ, as in `--max-error`."""
    if wanted.dtype.kind not in "fc":
        return float(np.count_nonzero(found != wanted) / max(1, wanted.size))
    finite = np.isfinite(wanted)
    reference = wanted[finite] * np.ones(1, np.float64)
    return float(np.linalg.norm(found[finite] - reference) / (np.linalg.norm(reference) or 1))
