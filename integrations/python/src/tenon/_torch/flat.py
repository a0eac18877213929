"""Gives a module the interface that a .tflite has: named tensors in, and named tensors out."""

import contextlib
import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from tenon._errors import refusal
from tenon._torch.check import Arrays


def map_leaves(value: Any, name: str, change: Callable[[str, Any], Any]) -> Any:
    """Rebuilds nested dicts, tuples, lists and dataclasses. Each leaf is named after the path to it."""

    def part(key: object, each: Any) -> Any:
        return map_leaves(each, f"{name}_{key}" if name else str(key), change)

    if isinstance(value, Mapping):
        return {key: part(key, each) for key, each in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*map(part, value._fields, value))
    if isinstance(value, tuple | list):
        return (tuple if isinstance(value, tuple) else list)(map(part, range(len(value)), value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {each.name: part(each.name, getattr(value, each.name)) for each in dataclasses.fields(value)}
        return dataclasses.replace(value, **fields)
    return change(name, value)


def leaves(value: Any, name: str = "") -> list[tuple[str, Any]]:
    found: list[tuple[str, Any]] = []

    def note(path: str, leaf: Any) -> Any:
        found.append((path, leaf))
        return leaf

    map_leaves(value, name, note)
    return found


def output_leaves(result: Any) -> list[tuple[str, Any]]:
    """Results with no names of their own are `output`, or `output_0` and so on."""
    named = isinstance(result, Mapping) or hasattr(result, "_fields") or dataclasses.is_dataclass(result)
    return leaves(result, "" if named else "output")


def distinct(names: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """ONNX has one space of names for the inputs and the outputs."""
    result: list[str] = []
    for name in names:
        while name in taken or name in result:
            name += "_"
        result.append(name)
    return result


def to_numpy(tensor: Any) -> Any:
    return tensor.detach().cpu().numpy() if isinstance(tensor, torch.Tensor) else tensor


class FlatModule(torch.nn.Module):  # type: ignore[misc]
    """The tensors among the example's arguments are the inputs. All other arguments keep their values."""

    def __init__(self, model: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        super().__init__()
        self.model = model
        self.training = False
        named = [*zip(_argument_names(model, len(args)), args, strict=True), *kwargs.items()]
        found = [(path, leaf) for name, value in named for path, leaf in leaves(value, name) if torch.is_tensor(leaf)]
        if not found:
            raise ValueError("the example has no tensors; make them with torch.from_numpy or return_tensors='pt'")
        self.input_names = distinct([name for name, _ in found])
        self.example: Arrays = dict(zip(self.input_names, (to_numpy(each).copy() for _, each in found), strict=True))
        self.output_names: list[str] = []
        self.left_out: list[str] = []
        self._devices = [each.device for _, each in found]
        # The exporter would take tensors that are kept here for the module's constants.
        self._arguments = map_leaves((args, kwargs), "", lambda _, each: _INPUT if torch.is_tensor(each) else each)

    def forward(self, *tensors: Any) -> tuple[Any, ...]:
        return tuple(each for _, each in self._results(tensors) if torch.is_tensor(each))

    def tensors(self, inputs: Arrays) -> tuple[Any, ...]:
        """Copies, since a module may write to its inputs, and the exporter merges inputs that are one tensor."""
        return tuple(torch.from_numpy(x.copy()).to(at) for x, at in zip(inputs.values(), self._devices, strict=True))

    def run(self, inputs: Arrays) -> Arrays:
        """Calls the module itself, and learns the names of its results."""
        with torch.no_grad():
            results = self._results(self.tensors(inputs))
        kept = [(name, to_numpy(each).copy()) for name, each in results if torch.is_tensor(each)]
        if not kept:
            raise ValueError("the module returns no tensors")
        self.left_out = [name for name, each in results if not (each is None or torch.is_tensor(each))]
        self.output_names = distinct([name for name, _ in kept], self.input_names)
        return dict(zip(self.output_names, (each for _, each in kept), strict=True))

    def _results(self, tensors: Sequence[Any]) -> list[tuple[str, Any]]:
        rest = iter(tensors)
        args, kwargs = map_leaves(self._arguments, "", lambda _, each: next(rest) if each is _INPUT else each)
        return output_leaves(self.model(*args, **kwargs))


_INPUT = object()


def _argument_names(model: Any, count: int) -> list[str]:
    parameters = inspect.signature(model.forward).parameters.values()
    names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    return [names[at] if at < len(names) else f"input_{at}" for at in range(count)]


@contextlib.contextmanager
def evaluating(model: Any) -> Iterator[Callable[[], None]]:
    """Puts a module in evaluation mode, and afterwards back as it was. Gives a check that no buffer has changed."""
    was_training = model.training
    # A call may set attributes, or put new tensors in the place of buffers.
    attributes = [(each, dict(vars(each)), dict(each._buffers)) for each in model.modules()]
    buffers = [(name, each, each.clone()) for name, each in model.named_buffers()]

    def check_buffers() -> None:
        now = dict(model.named_buffers())
        for name, _, before in buffers:
            # A buffer whose shape has changed is a cache that has grown.
            if name in now and now[name].shape == before.shape and not _same(now[name], before):
                raise stateful(f"a call changes its buffer '{name}'")

    switches = any(each.training for each in model.modules())
    try:
        if switches:
            model.eval()
        with torch.random.fork_rng(devices=[]):
            yield check_buffers
    finally:
        if switches:
            model.train(was_training)
        for module, variables, own_buffers in attributes:
            for now, before in ((vars(module), variables), (module._buffers, own_buffers)):
                now.clear()
                now.update(before)
        with torch.no_grad():
            for _, buffer, before in buffers:
                if not _same(buffer, before):
                    buffer.resize_as_(before).copy_(before)


def _same(a: Any, b: Any) -> bool:
    return bool(a.shape == b.shape and ((a == b) | (a.isnan() & b.isnan())).all())


def stateful(sign: str) -> Exception:
    return refusal(
        "not-convertible",
        f"the module keeps state or draws random numbers, which its export would lose: {sign}",
        "pass the state or the noise as an input, and return the new state as an output",
    )
