"""Cuts the batches of a DataLoader, or of any other iterable, into calibration samples."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from tenon._torch.check import Arrays
from tenon._torch.flat import leaves, to_numpy
from tenon._torch.sizes import OpenSizes


def samples(batches: Iterable[Any], example: Arrays, sizes: OpenSizes) -> Iterator[Arrays]:
    """A loader's batches need not have the model's batch size, so their rows are grouped again."""
    rows = _rows_per_sample(example, sizes)
    pending: list[Arrays] = []
    for position, given in enumerate(batches):
        try:
            batch = _fitted(_inputs(given, list(example)), example, sizes, bool(rows))
        except ValueError as error:
            raise ValueError(f"calibration, batch {position}: {error}") from None
        if not rows:
            yield batch
            continue
        for row in zip(*batch.values(), strict=True):
            pending.append({name: np.array(each) for name, each in zip(batch, row, strict=True)})
            if len(pending) == rows:
                yield {name: np.stack([each[name] for each in pending]) for name in batch}
                pending.clear()


def _rows_per_sample(example: Arrays, sizes: OpenSizes) -> int:
    """0 if the first axis is no batch: the inputs differ in it, or it is open under another name."""
    firsts = {sizes.axes[name].get(0, each.shape[0] if each.ndim else 0) for name, each in example.items()}
    first = firsts.pop() if len(firsts) == 1 else 0
    return first if isinstance(first, int) else int(first.lower().startswith("batch"))


def _inputs(batch: Any, names: list[str]) -> Arrays:
    """A dict gives the inputs by name, and anything else gives them first and in order. Labels are thus ignored."""
    first = batch[0] if isinstance(batch, tuple | list) and batch else batch
    if isinstance(first, Mapping):
        named = {**first, **dict(leaves(first))}
        # A dict that is one argument of the module gives its inputs names that end in its keys.
        keys = [name if name in named else next((k for k in named if name.endswith(f"_{k}")), None) for name in names]
        if None in keys:
            raise ValueError(f"it has the keys {list(first)}, but the inputs are {names}")
        found = [named[key] for key in keys]
    else:
        found = [each for _, each in leaves(batch) if hasattr(each, "shape")][: len(names)]
        if len(found) < len(names):
            raise ValueError(f"it has {len(found)} tensors, but the inputs are {names}")
    return {name: np.asarray(to_numpy(each)) for name, each in zip(names, found, strict=True)}


def _fitted(batch: Arrays, example: Arrays, sizes: OpenSizes, has_rows: bool) -> Arrays:
    """A sample straight from a Dataset gets a batch axis."""
    fitted = {}
    for name, given in batch.items():
        fitted[name] = array = given[None] if has_rows and given.ndim == example[name].ndim - 1 else given
        wanted = [sizes.axes[name].get(axis, size) for axis, size in enumerate(example[name].shape)]
        fixed = [axis for axis, size in enumerate(wanted) if isinstance(size, int) and (axis or not has_rows)]
        if array.ndim != len(wanted) or any(array.shape[axis] != wanted[axis] for axis in fixed):
            raise ValueError(f"'{name}' has the shape {list(given.shape)}, but the model takes {wanted}")
    if has_rows and len({len(each) for each in fitted.values()}) > 1:
        raise ValueError("its inputs differ in their number of rows")
    return fitted
