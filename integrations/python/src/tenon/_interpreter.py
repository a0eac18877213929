"""LiteRT's Interpreter, on Tenon's engine."""

import operator
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenon._remote import RemoteModel
from tenon._tensor import Tensor


class Interpreter:
    """Runs a .tflite through the methods of `tf.lite.Interpreter`, and raises the same kinds of error.

    Only inputs and outputs can be reached, and not the tensors between them.
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | bytearray | memoryview | None = None,
        experimental_delegates: Sequence[Any] | None = None,
        num_threads: int | None = None,
    ) -> None:
        if bool(model_path) == bool(model_content):
            raise ValueError("give either `model_path` or `model_content`")
        if experimental_delegates:
            raise ValueError("Tenon runs a model on its own kernels, and takes no delegates")
        if num_threads is not None and not (isinstance(num_threads, int) and num_threads >= 1):
            raise ValueError(f"num_threads must be an int of at least 1, not {num_threads!r}")
        source = Path(model_path).absolute() if model_path else bytes(model_content or b"")
        self._model = RemoteModel(source, int(num_threads or 1))
        self._tensors: dict[tuple[int, int], Tensor] = {}
        self._allocated: set[int] = set()
        self._locks: dict[int, threading.RLock] = {}
        self._inputs = [self._enter(0, each) for each in self._model.description["inputs"]]
        self._outputs = [self._enter(0, each) for each in self._model.description["outputs"]]

    def allocate_tensors(self) -> None:
        """Adapts the model to the shapes of its inputs. It is needed at first, and after a resize."""
        with self._turn():
            self._check_no_loans()
            if 0 not in self._allocated:
                reply, _ = self._model.call(_request("allocate", 0, self._inputs, self._outputs))
                for tensor, shape in zip(self._outputs, reply["shapes"], strict=True):
                    tensor.resize(shape)
                self._allocated.add(0)

    def get_input_details(self) -> list[dict[str, Any]]:
        """The name, index, shape, type and quantization of each input, under LiteRT's keys."""
        return [each.details() for each in self._inputs]

    def get_output_details(self) -> list[dict[str, Any]]:
        """The same for each output. A shape that depends on the data is that of the last call."""
        return [each.details() for each in self._outputs]

    def resize_tensor_input(self, input_index: int, tensor_size: Iterable[int], strict: bool = False) -> None:
        """Changes an input's shape, and if `strict` only the sizes that the file leaves open."""
        with self._turn():
            self._check_no_loans()
            tensor, shape = self._find(input_index), tuple(map(int, tensor_size))
            if tensor not in self._inputs or min(shape, default=0) < 0:
                raise ValueError(f"only an input can be resized, and to no size below 0: '{tensor.name}' to {shape}")
            if strict and not tensor.may_become(shape):
                raise RuntimeError(f"a strict resize changes only open sizes, so '{tensor.name}' cannot become {shape}")
            self._resize(0, tensor, shape)

    def set_tensor(self, tensor_index: int, value: Any) -> None:
        """Copies an array, which must have just the tensor's type and shape."""
        with self._turn():
            self._find_allocated(tensor_index).set(value)

    def invoke(self) -> None:
        """Runs the model on the inputs that were set."""
        with self._turn():
            if 0 not in self._allocated:
                raise RuntimeError("the model is not ready: call allocate_tensors() first, and again after a resize")
            self._invoke(0, self._inputs, self._outputs)

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> NDArray[Any]:
        """A copy of an input or an output. Strings are `bytes` objects."""
        with self._turn():
            return self._find_allocated(tensor_index, subgraph_index).array.copy()

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """A function that gives a view of the tensor. Keep the function, but drop each view before the next call."""
        return lambda: self._find_allocated(tensor_index).lend()

    def reset_all_variables(self) -> None:
        """Gives the model's variables their first values again."""
        with self._turn():
            self._model.call({"do": "reset"})

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """The names of each signature's "inputs" and "outputs"."""
        return {
            key: {side: sorted(signature[side]) for side in ("inputs", "outputs")}
            for key, signature in self._model.description["signatures"].items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        """A function from named inputs to named outputs. With no key, the model must have one signature."""
        signatures = self._model.description["signatures"]
        if signature_key is None and len(signatures) == 1:
            (signature_key,) = signatures
        if signature_key not in signatures:
            raise ValueError(f"signature_key must be one of {list(signatures)}, not {signature_key!r}")
        return SignatureRunner(self, signatures[signature_key])

    def _turn(self) -> threading.RLock:
        """Each process has its own lock, since a fork may copy one that another thread holds."""
        return self._locks.setdefault(os.getpid(), threading.RLock())

    def _enter(self, subgraph: int, facts: dict[str, Any]) -> Tensor:
        return self._tensors.setdefault((subgraph, facts["index"]), Tensor(facts))

    def _find(self, index: int, subgraph: int = 0) -> Tensor:
        tensor = self._tensors.get((subgraph, operator.index(index)))
        if tensor is None:
            raise ValueError(f"the tensor {index} is no input or output, and Tenon keeps no others")
        return tensor

    def _find_allocated(self, index: int, subgraph: int = 0) -> Tensor:
        tensor = self._find(index, subgraph)
        if subgraph not in self._allocated:
            raise ValueError(f"the tensor {index} is unallocated: call allocate_tensors() first")
        return tensor

    def _check_no_loans(self) -> None:
        if any(each.loans for each in self._tensors.values()):
            raise RuntimeError("an array from tensor() is still in use; keep only the function that tensor() returns")

    def _resize(self, subgraph: int, tensor: Tensor, shape: tuple[int, ...]) -> None:
        if shape != tensor.shape:
            self._allocated.discard(subgraph)
            tensor.resize(shape)

    def _invoke(self, subgraph: int, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        self._check_no_loans()
        reply, data = self._model.call(_request("invoke", subgraph, inputs, outputs), [x.encode() for x in inputs])
        for tensor, shape, elements in zip(outputs, reply["shapes"], data, strict=True):
            tensor.decode(shape, elements)
        self._allocated.add(subgraph)


class SignatureRunner:
    """Calls one signature. It shares the model's variables with its interpreter."""

    def __init__(self, interpreter: Interpreter, signature: Mapping[str, Any]) -> None:
        self._interpreter = interpreter
        self._subgraph: int = signature["subgraph"]
        with interpreter._turn():
            self._inputs, self._outputs = (
                {name: interpreter._enter(self._subgraph, facts) for name, facts in sorted(signature[side].items())}
                for side in ("inputs", "outputs")
            )

    def __call__(self, /, **inputs: Any) -> dict[str, NDArray[Any]]:
        """Resizes the inputs to the arrays' shapes, and runs the signature."""
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"the signature's inputs are {list(self._inputs)}, not {list(inputs)}")
        with self._interpreter._turn():
            self._interpreter._check_no_loans()
            for name, value in inputs.items():
                self._interpreter._resize(self._subgraph, self._inputs[name], np.shape(value))
                self._inputs[name].set(value)
            self._interpreter._invoke(self._subgraph, [*self._inputs.values()], [*self._outputs.values()])
            return {name: tensor.array.copy() for name, tensor in self._outputs.items()}

    def get_input_details(self) -> dict[str, dict[str, Any]]:
        """The details of each input, by its name in the signature."""
        return {name: tensor.details() for name, tensor in self._inputs.items()}

    def get_output_details(self) -> dict[str, dict[str, Any]]:
        """The details of each output, by its name in the signature."""
        return {name: tensor.details() for name, tensor in self._outputs.items()}


def _request(action: str, subgraph: int, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> dict[str, Any]:
    """Each request carries the shapes, so that one which fails or is interrupted leaves nothing behind."""
    return {
        "do": action,
        "subgraph": subgraph,
        "inputs": [each.index for each in inputs],
        "shapes": [each.shape for each in inputs],
        "outputs": [each.index for each in outputs],
    }
