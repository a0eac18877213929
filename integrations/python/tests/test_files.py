"""What guards the reading of a framework's files, as far as that needs no framework."""

import importlib.metadata
import importlib.util
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from tenon import ConverterError, _files
from tenon.__main__ import _framework_file
from tenon._torch import archive, check

LEAF: dict[str, Any] = {"type": None, "context": None, "children_spec": []}
SIZE = "Mul(Integer(-2), Symbol('s77', positive=True, integer=True))"


def copied(folder: Path, graph: dict[str, Any], pickled: bool = False) -> tuple[list[str], dict[str, bytes]]:
    named = {"type": "a.Class", "context": '["scores"]', "children_spec": [LEAF]}
    calls = [{"signature": {"in_spec": json.dumps([1, LEAF]), "out_spec": json.dumps([1, named])}}]
    program = {"graph_module": {"graph": graph, "module_call_graph": calls}, "guards_code": ["unwanted()"]}
    weights = {"w": {"path_name": "weight_0", "use_pickle": pickled}}
    entries = {
        "models/model.json": program,
        "data/weights/model_weights_config.json": {"config": weights},
        "data/constants/model_constants_config.json": {"config": {}},
        **dict.fromkeys(["data/weights/weight_0", *archive._PLAIN_FILES], "kept"),
        **dict.fromkeys(["data/weights/model.pt", "data/sample_inputs/model.pt", "data/aotinductor/m.so"], "unwanted"),
    }
    with zipfile.ZipFile(folder / "m.pt2", "w") as file:
        for name, content in entries.items():
            file.writestr(f"m/{name}", json.dumps(content))
    names = archive.copy_plain_data(folder / "m.pt2", folder / "copy.pt2")
    with zipfile.ZipFile(folder / "copy.pt2") as file:
        return names, {name: file.read(name) for name in file.namelist()}


def test_only_the_plain_data_of_a_pt2_is_copied(tmp_path: Path) -> None:
    node = {"target": "torch.ops.aten.einsum.default", "as_string": "ij->i", "metadata": {"stack_trace": "unwanted"}}
    names, entries = copied(tmp_path, {"nodes": [node], "expr_str": SIZE})
    assert names == ["scores"]
    assert entries["model/data/weights/weight_0"] == b'"kept"'
    assert SIZE.encode() in entries["model/models/model.json"]
    assert not any(b"unwanted" in each or b"a.Class" in each for each in entries.values())
    with pytest.raises(archive.UnsafeError, match="'w' as a pickle"):
        copied(tmp_path, {}, pickled=True)


@pytest.mark.parametrize(
    "graph",
    [
        {"nodes": [{"target": "torch.load"}]},
        {"nodes": [{"target": "torch.ops.aten.from_file.default"}]},
        {"nodes": [{"as_operator": "_operator.call"}]},
        {"nodes": [{"name": "x=print()"}]},
        {"name": "w.__class__"},
        {"tensor_values": {"x=print()": {}}},
        {"inputs": [{"as_string": "'+print()+'"}]},
        {"expr_str": "print(1)"},
        {"expr_str": "Max('print(1)')"},
        {"expr_str": "Integer(1).p"},
    ],
)
def test_a_pt2_that_could_hold_code_is_refused(tmp_path: Path, graph: dict[str, Any]) -> None:
    with pytest.raises(archive.UnsafeError, match="no known operator, size or name"):
        copied(tmp_path, graph)


@pytest.mark.parametrize(("name", "hint"), [("m.h5", '"keras>=3.12" tensorflow'), ("m.pt2", '"torch>=2.9" onnx')])
def test_a_missing_or_old_framework_is_named(name: str, hint: str, monkeypatch: pytest.MonkeyPatch) -> None:
    export = _files.EXPORTERS[Path(name).suffix]
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    with pytest.raises(ConverterError, match=f"pip install {hint}"):
        export(Path(name), Path())
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: True)
    monkeypatch.setattr(importlib.metadata, "version", lambda _: "2.8.0+cpu")
    with pytest.raises(ConverterError, match="risk of running code"):
        export(Path(name), Path())


def test_the_model_is_found_among_the_arguments(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    for name in ("m.keras", "m.onnx", "data.h5"):
        Path(name).touch()
    assert _framework_file("convert --calibration data.h5 m.keras -o m.tflite".split()) == "m.keras"
    assert _framework_file("run -q m.keras".split()) == "m.keras"
    assert _framework_file("convert m.onnx --calibration data.h5".split()) is None
    assert _framework_file("convert missing.keras".split()) is None


def test_a_masked_score_does_not_hide_a_difference() -> None:
    wanted = {"y": np.array([-1e9, 1, 2, 0, np.nan], np.float32)}
    assert check.difference({"y": wanted["y"] + 1e-5}, wanted, check.TOLERANCE) == ""
    assert "3 of 5 elements: at [1]" in check.difference({"y": wanted["y"] + 0.1}, wanted, check.TOLERANCE)
    assert "shape" in check.difference({"y": wanted["y"][None]}, wanted, check.TOLERANCE)
