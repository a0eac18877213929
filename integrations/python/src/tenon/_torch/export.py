"""Has the user's PyTorch write an ONNX file."""

import contextlib
import io
import logging
import re
import traceback
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from tenon._errors import first_lines, refusal


def to_onnx(
    model: Any, tensors: tuple[Any, ...], inputs: Sequence[str], outputs: Sequence[str], path: Path, shapes: Any = None
) -> Any:
    """Gives the exported program. The weights go into a second file, since ONNX holds only 2 GB."""
    with reporting_failure(inputs):
        # Tenon has its own optimizer, which keeps the layers' names and is checked.
        result = torch.onnx.export(model, tensors, dynamic_shapes=shapes, dynamo=True, optimize=False, verbose=False)
    _name_ends(result.model.graph, inputs, outputs)
    result.save(path, external_data=True)
    return result.exported_program


def _name_ends(graph: Any, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    """The exporter's own renaming goes wrong if a name is in use, or if one value is two of the ends."""
    from onnxscript import ir

    if (len(graph.inputs), len(graph.outputs)) != (len(inputs), len(outputs)):
        raise refusal(
            "not-convertible",
            f"PyTorch exported {len(graph.inputs)} inputs and {len(graph.outputs)} outputs, not {inputs} and {outputs}",
            "let the module take and return only tensors, and change no input or buffer in place",
        )
    taken = {*inputs, *outputs}
    inner = [each for node in ir.traversal.RecursiveGraphIterator(graph) for each in node.outputs]
    for value in [*inner, *graph.initializers.values()]:
        if value.name in taken:
            value.name += "#"
    for value, name in zip(graph.inputs, inputs, strict=True):
        value.name = name
    for at, name in enumerate(outputs):
        copy = ir.Node("", "Identity", [graph.outputs[at]])
        graph.append(copy)
        (value,) = copy.outputs
        # The shape is left out, since the exporter declares a wrong one for an LSTM's state.
        value.name, value.type = name, graph.outputs[at].type
        graph.outputs[at] = value


def size_ranges(program: Any, axes: Sequence[Mapping[int, str]]) -> dict[str, tuple[float, float]]:
    """The least and the greatest value that the exporter assumed of each open size."""
    nodes = {node.name: node for node in program.graph.nodes}
    ranges = {}
    for node, named in zip(program.graph_signature.user_inputs, axes, strict=True):
        for axis, name in named.items():
            size = nodes[node].meta["val"].shape[axis]
            if isinstance(size, int):
                message = f"the size '{name}' cannot stay open, since the module works only where it is {size}"
                raise refusal("not-convertible", message, "leave it out of open_sizes")
            if known := program.range_constraints.get(size.node.expr):
                ranges[name] = float(known.lower), float(known.upper)
    return ranges


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """The exporter warns of its own internals, and prints the whole graph when it fails."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)


@contextlib.contextmanager
def reporting_failure(inputs: Sequence[str] = ()) -> Iterator[None]:
    try:
        with quietly():
            yield
    except Exception as error:
        raise _failure(error, inputs) from None


def _failure(error: BaseException, inputs: Sequence[str]) -> Exception:
    """The innermost cause has the reason, and its traceback has the user's line."""
    while error.__cause__ is not None:
        error = error.__cause__
    reason = re.sub(r"(?:inputs|L)\['tensors'\]\[(\d+)\]", lambda found: inputs[int(found[1])], first_lines(error))
    libraries = (Path(torch.__file__).parent, Path(__file__).parent)
    frames = [
        f"{each.filename}:{each.lineno}: {each.line}"
        for each in traceback.extract_tb(error.__traceback__)
        if not any(map(Path(each.filename).is_relative_to, libraries)) and each.name == "forward"
    ]
    return refusal(
        "not-convertible",
        f"PyTorch cannot export the module: {reason}",
        "torch.onnx.export(module, example_args, dynamo=True) gives the whole report; a newer onnxscript may help",
        tuple(frames[-1:]),
    )
