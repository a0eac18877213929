"""An input or an output of an Interpreter. Its elements stay in Python between calls."""

import struct
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NUMPY_TYPES = {
    "bool": np.bool_,
    "string": np.bytes_,
    **{f"i{bits}": np.dtype(f"int{bits}").type for bits in (8, 16, 32, 64)},
    **{f"u{bits}": np.dtype(f"uint{bits}").type for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"float{bits}").type for bits in (16, 32, 64)},
    **{f"c{bits}": np.dtype(f"complex{bits}").type for bits in (64, 128)},
}


class _Loan:
    """The base of a lent array, which therefore lives as long as that array or any slice of it."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array
        self.__array_interface__ = array.__array_interface__


class Tensor:
    def __init__(self, facts: dict[str, Any]) -> None:
        if facts["type"] not in _NUMPY_TYPES:
            raise ValueError(f"the tensor '{facts['name']}' has the type {facts['type']}, which NumPy lacks")
        self._facts = facts
        self._dtype: Any = _NUMPY_TYPES[facts["type"]]
        self._array: NDArray[Any] | None = None
        self.index: int = facts["index"]
        self.name: str = facts["name"]
        self.shape: tuple[int, ...] = tuple(facts["shape"])
        self.loans: weakref.WeakSet[_Loan] = weakref.WeakSet()

    def details(self) -> dict[str, Any]:
        scales, zeros = np.array(self._facts["scales"], np.float32), np.array(self._facts["zero_points"], np.int32)
        return {
            "name": self.name,
            "index": self.index,
            "shape": np.array(self.shape, np.int32),
            "shape_signature": np.array(self._signature(), np.int32),
            "dtype": self._dtype,
            "quantization": (float(scales[0]), int(zeros[0])) if len(scales) == 1 else (0.0, 0),
            "quantization_parameters": {
                "scales": scales,
                "zero_points": zeros,
                "quantized_dimension": self._facts["axis"],
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }

    def _signature(self) -> Sequence[int]:
        """As in LiteRT, a tensor with no open size has its current shape as its signature."""
        declared: list[int] = self._facts["shape_signature"]
        return declared if -1 in declared else self.shape

    def may_become(self, shape: Sequence[int]) -> bool:
        declared = self._signature()
        return len(shape) == len(declared) and all(old in (-1, new) for old, new in zip(declared, shape, strict=True))

    def resize(self, shape: Sequence[int]) -> None:
        if tuple(shape) != self.shape:
            self.shape, self._array = tuple(shape), None

    @property
    def array(self) -> NDArray[Any]:
        """Strings are objects here, since NumPy's own strings drop the zero bytes at their end."""
        if self._array is None:
            text = self._dtype is np.bytes_
            self._array = np.full(self.shape, b"", object) if text else np.zeros(self.shape, self._dtype)
        return self._array

    def lend(self) -> NDArray[Any]:
        if self._dtype is np.bytes_:
            raise ValueError(f"'{self.name}' holds strings, so use set_tensor and get_tensor")
        loan = _Loan(self.array)
        self.loans.add(loan)
        return np.asarray(loan)

    def set(self, value: Any) -> None:
        given = np.asarray(value)
        where = f"for input {self.index}, name: {self.name}"
        if self._dtype is np.bytes_ and all(isinstance(each, str | bytes) for each in given.flat):
            encoded = [each.encode() if isinstance(each, str) else bytes(each) for each in given.flat]
            given = np.array(encoded, object).reshape(given.shape)
        elif given.dtype.newbyteorder("=") != self._dtype:
            wanted = "STRING" if self._dtype is np.bytes_ else np.dtype(self._dtype).name.upper()
            got = given.dtype.name.upper()
            raise ValueError(f"Cannot set tensor: Got value of type {got} but expected type {wanted} {where}")
        if given.shape != self.shape:
            raise ValueError(
                f"Cannot set tensor: Dimension mismatch. Got {given.shape} but expected {self.shape} {where}"
            )
        self.array[...] = given

    def encode(self) -> bytes:
        if self._dtype is np.bytes_:
            return b"".join(struct.pack(">i", len(each)) + each for each in self.array.flat)
        return self.array.tobytes()

    def decode(self, shape: Sequence[int], data: bytearray) -> None:
        self.shape = tuple(shape)
        if self._dtype is not np.bytes_:
            self._array = np.frombuffer(data, self._dtype).reshape(shape)
            return
        strings, end = [], 0
        while end < len(data):
            start = end + 4
            end = start + struct.unpack_from(">i", data, end)[0]
            strings.append(bytes(data[start:end]))
        self._array = np.array(strings, object).reshape(shape)
