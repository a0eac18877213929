"""Exports a .pt2 file to ONNX, and checks the export against the program."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tenon import _java, _samples
from tenon._errors import first_lines, refusal
from tenon._export import Exported
from tenon._torch import archive, check, export, flat


def to_onnx(file: Path, folder: Path) -> Exported:
    program, result_names = _load(file, folder / "plain.pt2")
    specs = [each.arg for each in program.graph_signature.input_specs if each.kind.name == "USER_INPUT"]
    # Only a functional program lists what it writes to.
    with export.reporting_failure():
        written = program.run_decompositions({}).graph_signature.buffers_to_mutate
    if written:
        raise flat.stateful(f"{file} writes to a buffer, as a batch norm does in training mode")
    nodes = {node.name: node for node in program.graph.nodes}
    random = torch.Generator().manual_seed(0)
    arguments = [each.value if hasattr(each, "value") else _seeded(nodes[each.name], random) for each in specs]
    inputs = {
        spec.name: flat.to_numpy(x).copy() for spec, x in zip(specs, arguments, strict=True) if torch.is_tensor(x)
    }
    kinds = [each.arg for each in program.graph_signature.output_specs if each.kind.name == "USER_OUTPUT"]
    kept = [name for name, kind in zip(result_names, kinds, strict=True) if not hasattr(kind, "value")]
    outputs = flat.distinct(kept, list(inputs))
    path = folder / "onnx" / "model.onnx"
    path.parent.mkdir()
    export.to_onnx(program, (), list(inputs), outputs, path)
    try:
        with torch.no_grad():
            results = program.module()(*arguments)
    except Exception as error:
        print(f"warning[verification]: {file} rejects seeded inputs: {first_lines(error)}", file=sys.stderr)
    else:
        expected = (
            np.asarray(flat.to_numpy(x)) for x, k in zip(results, kinds, strict=True) if not hasattr(k, "value")
        )
        _check(file, path, inputs, dict(zip(outputs, expected, strict=True)))
    return Exported(path.parent)


def _load(file: Path, copy: Path) -> tuple[Any, list[str]]:
    try:
        names = archive.copy_plain_data(file, copy)
        with export.quietly():
            return torch.export.load(copy), names
    except archive.UnsafeError as error:
        hint = "if you trust the file, load it in Python and call tenon.from_torch or torch.onnx.export"
        raise refusal("wrong-format", f"{file} cannot be loaded safely: it holds {error}", hint) from None
    except Exception as error:
        hint = "save it again with torch.export.save, in the PyTorch that is installed here"
        raise refusal("damaged-file", f"PyTorch cannot load {file}: {first_lines(error)}", hint) from None


def _seeded(node: Any, random: Any) -> Any:
    """The saved sample inputs are a pickle, so they are not read. Integers are 0 or 1, which suit ids and masks."""
    example = node.meta["val"]
    if not torch.is_tensor(example):
        raise refusal("not-convertible", f"the input '{node.name}' is not a tensor", "export it as a tensor")
    shape = [size if isinstance(size, int) else size.node.hint for size in example.shape]
    if example.dtype.is_floating_point or example.dtype.is_complex:
        return torch.rand(shape, generator=random, dtype=example.dtype)
    return (torch.rand(shape, generator=random) < 0.75).to(example.dtype)


def _check(file: Path, onnx: Path, inputs: check.Arrays, expected: check.Arrays) -> None:
    given, results = onnx.parent.with_name("inputs.npz"), onnx.parent.with_name("outputs.npz")
    _samples.save_arrays(inputs, given)
    _java.ask(["run", str(onnx), f"--input={given}", f"--output={results}"])
    with np.load(results) as got:
        difference = check.difference(dict(got), expected, check.TOLERANCE)
    if difference:
        hint = "export the module in evaluation mode, or convert it with tenon.from_torch, which takes a tolerance"
        raise refusal("verification", f"the export of {file} does not give its results: {difference}", hint)
