"""PyTorch modules and .pt2 files. They need torch, onnx and onnxscript."""

import copy
import json
import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import tenon
from conftest import command

torch = pytest.importorskip("torch")
pytest.importorskip("onnxscript")
X = torch.tensor([[1.0, 2, 3], [0.5, -1, 4]])


@pytest.fixture(autouse=True)
def seeded_and_in_an_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    torch.manual_seed(0)
    monkeypatch.chdir(tmp_path)


def module(function: Callable[..., Any]) -> Any:
    class Module(torch.nn.Module):  # type: ignore[name-defined, misc]
        def __init__(self) -> None:
            super().__init__()
            self.linear = torch.nn.Linear(3, 3)
            self.register_buffer("calls", torch.zeros(()))

        def forward(self, x: Any, y: Any = None) -> Any:
            return function(self, x, y)

    return Module()


def network() -> Any:
    nn = torch.nn
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout())


def run(**inputs: Any) -> dict[str, Any]:
    return tenon.Interpreter("m.tflite").get_signature_runner()(**{k: v.numpy() for k, v in inputs.items()})


def test_the_manual(page: Callable[[str], dict[str, Any]]) -> None:
    made = page("guides/onnx.md")
    assert made["result"].inputs == ("input",)
    assert made["result"].errors["output"] < 1e-5
    assert 1e-5 < made["small"].errors["output"] < 0.05


def test_a_module_in_training_is_converted_for_inference_and_left_as_it_was() -> None:
    model, images = network(), torch.randn(5, 3, 9, 7)
    model(images)
    model[2].eval()
    before, example, seed = copy.deepcopy(model), torch.ones(1, 3, 8, 8), torch.get_rng_state()
    tenon.from_torch(model, example, "m.tflite", open_sizes={0: "batch", 2: "h", 3: "w"}, channels_last=True)
    assert [each.training for each in model.modules()] == [True, True, True, False, True]
    assert all(map(torch.equal, model.state_dict().values(), before.state_dict().values()))
    assert torch.equal(seed, torch.get_rng_state())
    expected = before.eval()(images).permute(0, 2, 3, 1).detach()
    np.testing.assert_allclose(run(input=images.permute(0, 2, 3, 1))["output"], expected, atol=1e-5)
    assert [each.name for each in Path().iterdir()] == ["m.tflite"]


def test_keywords_and_dicts_give_the_names() -> None:
    """One tensor is both inputs, two results are one value, and two names are in use in the graph."""

    def forward(self: Any, x: Any, y: Any) -> Any:
        z = x - y["by"] * y["b"]
        return {"linear": self.linear(x).relu(), "x": x, "pair": (z, z), "nothing": None, "cache": object()}

    model = module(forward)
    with pytest.warns(tenon.ConversionWarning, match="'cache' is not a tensor"):
        tenon.from_torch(model, {"x": X, "y": {"b": X, "by": 2}}, "m.tflite")
    got = run(x=X, y_b=X + 1)
    assert list(got) == ["linear", "pair_0", "pair_1", "x_"]
    expected = [model.linear(X).relu().detach(), -X - 2, -X - 2, X]
    np.testing.assert_allclose(list(got.values()), np.stack(expected), atol=1e-6)


@pytest.mark.parametrize(
    ("forward", "settings", "cause"),
    [
        (lambda _, x, y: x if x.sum() > 0 else -x, {}, r"(?s)cannot export.*data-dependent.*test_torch.py"),
        (lambda _, x, y: x + 0.01 * torch.compiler.is_exporting(), {}, "results on the example"),
        (lambda _, x, y: x + 0.01 * torch.compiler.is_exporting(), {"quantize": "fp16"}, "results on the example"),
        (lambda _, x, y: 2 * x if x.shape[0] < 10 else -x, {"open_sizes": {0: "n"}}, "n = 10"),
        (lambda _, x, y: x.reshape(6), {"open_sizes": {0: "n"}}, r"x\.shape\[0\]"),
        (lambda self, x, y: x + self.calls.add_(1), {}, "changes its buffer 'calls'"),
        (lambda _, x, y: x + torch.rand(3), {}, "in a second call"),
        (lambda _, x, y: x * torch.nan, {}, "all NaN"),
    ],
)
def test_a_refusal_is_short_and_changes_nothing(forward: Any, settings: dict[str, Any], cause: str) -> None:
    Path("m.tflite").write_text("earlier")
    model = module(forward)
    with pytest.raises(tenon.ConverterError, match=cause) as caught:
        tenon.from_torch(model, X, "m.tflite", **settings)
    assert len(str(caught.value).splitlines()) <= 5
    assert [each.read_text() for each in Path().iterdir()] == ["earlier"]
    assert model.training
    assert model.calls == 0


def test_the_state_of_an_lstm_has_its_true_shape() -> None:
    pytest.importorskip("onnxscript", minversion="0.7", reason="earlier versions export an LSTM wrongly")
    model, steps = torch.nn.LSTM(3, 4, batch_first=True), torch.randn(5, 6, 3)
    tenon.from_torch(model, steps[:2], "m.tflite", open_sizes={0: "batch"})
    np.testing.assert_allclose(run(input=steps)["output_1_0"], model(steps)[1][0].detach(), atol=1e-5)


def test_every_form_of_batch_gives_the_same_samples() -> None:
    from tenon._torch import batches, sizes

    x, y, labels = torch.randn(6, 3), torch.randn(6, 3), torch.zeros(6)
    example = {"x": X.numpy(), "y": X.numpy()}
    dataset = torch.utils.data.TensorDataset(x, y, labels)
    expected = [[x[at : at + 2], y[at : at + 2]] for at in (0, 2, 4)]
    for form in (
        dataset,
        torch.utils.data.DataLoader(dataset, batch_size=5),
        [((x, y), labels)],
        [{"labels": labels, "y": y, "x": x}],
        iter([({"y": y.numpy(), "x": x.numpy()}, labels)]),
    ):
        samples = batches.samples(form, example, sizes.OpenSizes({}, example))
        np.testing.assert_array_equal([[each["x"], each["y"]] for each in samples], np.array(expected))
    with pytest.raises(ValueError, match=r"batch 0: 'y' has the shape \[6\]"):
        list(batches.samples([(x, labels)], example, sizes.OpenSizes({}, example)))


def test_an_integer_file_with_its_channels_last() -> None:
    images = torch.rand(40, 3, 8, 8)
    settings: dict[str, Any] = {"quantize": "int8", "io_type": "uint8", "calibration": images.split(16)}
    result = tenon.from_torch(network(), images[:1], "m.tflite", channels_last=True, **settings)
    (details,) = tenon.Interpreter("m.tflite").get_input_details()
    assert (details["dtype"], list(details["shape"])) == (np.uint8, [1, 8, 8, 3])
    assert 0 < result.errors["output"] < 0.05


def saved(forward: Callable[..., Any]) -> Any:
    model, n = module(forward), torch.export.Dim("n")
    torch.export.save(torch.export.export(model, (X,), {"y": X + 1}, dynamic_shapes=({0: n}, {0: n})), "m.pt2")
    return model


def test_the_command_takes_a_pt2_and_reads_none_of_its_pickles() -> None:
    model = saved(lambda self, x, y: {"sum": torch.einsum("ij->i", self.linear(x) - y * torch.arange(3.0))})

    class Touch:
        def __reduce__(self) -> Any:
            return Path.touch, (Path("unpickled").absolute(),)

    with zipfile.ZipFile("m.pt2") as source, zipfile.ZipFile("n.pt2", "w") as target:
        for name in source.namelist():
            target.writestr(name, pickle.dumps(Touch()) if "sample_inputs" in name else source.read(name))
    command("convert", "-q", "n.pt2", "-o", "m.tflite", "--list-inputs", "read.txt")
    x, y = torch.randn(2, 5, 3)
    np.testing.assert_allclose(run(x=x, y=y)["sum"], model(x, y)["sum"].detach(), atol=1e-5)
    assert Path("read.txt").read_text().split() == [str(Path("n.pt2").absolute())]
    assert not Path("unpickled").exists()


def test_a_pt2_with_state_is_refused() -> None:
    saved(lambda self, x, y: x + y + self.calls.add_(1))
    (problem,) = json.loads(command("convert", "m.pt2", "-o", "m.tflite", "--json", status=1).stdout)["errors"]
    assert "writes to a buffer" in problem["message"]
