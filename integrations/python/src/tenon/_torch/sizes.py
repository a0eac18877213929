"""The sizes of a module's inputs that stay open."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tenon._torch.check import Arrays

# A check at a larger size than this could take all the memory.
_LARGEST_PROBE = 4096


class OpenSizes:
    """`axes` has the name of each open axis of each input. `example` has each name's size in the example."""

    def __init__(self, given: Mapping[Any, Any], inputs: Arrays) -> None:
        self._inputs = inputs
        self.axes: dict[str, dict[int, str]] = {name: {} for name in inputs}
        self.example: dict[str, int] = {}
        for key, value in given.items():
            if isinstance(key, int):
                for name in [name for name, each in inputs.items() if each.ndim > key] or inputs:
                    self._open(name, key, value)
            elif key in inputs and isinstance(value, Mapping):
                for axis, size in value.items():
                    self._open(key, axis, size)
            else:
                raise ValueError(
                    f"open_sizes must be like {{0: 'batch'}} or {{input: {{0: 'batch'}}}}, "
                    f"with an input from {list(inputs)}, but it has {key!r}: {value!r}"
                )

    def _open(self, name: str, axis: Any, size: Any) -> None:
        shape = self._inputs[name].shape
        if not (isinstance(axis, int) and -len(shape) <= axis < len(shape) and shape[axis] > 0):
            raise ValueError(f"open_sizes names the axis {axis!r}, but the example of '{name}' has the shape {shape}")
        if not (isinstance(size, str) and size.isidentifier()):
            raise ValueError(f"open_sizes must give each axis a name such as 'batch', not {size!r}")
        if self.example.setdefault(size, shape[axis]) != shape[axis]:
            raise ValueError(
                f"the open size '{size}' is both {self.example[size]} and {shape[axis]} in the example; "
                "give the axes different names"
            )
        self.axes[name][axis % len(shape)] = size

    def inputs(self, sizes: Mapping[str, int]) -> Arrays:
        """The example, cut or repeated to other sizes."""
        resized = dict(self._inputs)
        for name, axes in self.axes.items():
            for axis, size in axes.items():
                resized[name] = np.take(resized[name], range(sizes.get(size, self.example[size])), axis, mode="wrap")
        return resized

    def for_export(self) -> Arrays:
        """The exporter takes a size of 1 for one that broadcasts, and makes it fixed."""
        return self.inputs({name: max(2, size) for name, size in self.example.items()})

    def probes(self, ranges: Mapping[str, tuple[float, float]]) -> Iterator[dict[str, int]]:
        """Other sizes to check at. Just outside the range that the exporter assumed, a module may take another path."""
        for name, size in self.example.items():
            low, high = ranges.get(name, (0, np.inf))
            outside = [int(each) for each in (low - 1, high + 1) if 1 <= each <= _LARGEST_PROBE]
            for other in sorted({1, size + 1, 2 * size, *outside} - {size}):
                yield {name: other}
