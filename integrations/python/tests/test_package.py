"""What works with no framework installed."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import tenon
from conftest import MODEL, ROOT, SHAPES, command
from tenon import _java


def test_the_manual(page: Callable[[str], dict[str, Any]]) -> None:
    assert page("guides/python.md")["problem"].code == "file"
    command("run", "shapes.tflite", "--input", SHAPES / "inputs.npz", "--output", "out.npz")
    np.testing.assert_allclose(np.load("out.npz")["scores"], np.load(SHAPES / "expected.npz")["scores"], atol=0.1)


def test_a_saved_model_needs_no_framework() -> None:
    script = f"""
import sys, tenon
assert tenon.TFLiteConverter.from_saved_model({str(MODEL)!r}, tags={{"serve"}}).convert()[4:8] == b"TFL3"
assert not {{"tensorflow", "keras", "jax", "numpy"}} & sys.modules.keys()
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_command_has_the_packages_version() -> None:
    assert command("--version").stdout.strip() == f"tenon {tenon.__version__}"
    assert "error[usage]" in command("convert", status=2).stderr


def with_samples(samples: Callable[[], Any]) -> tenon.TFLiteConverter:
    converter = tenon.TFLiteConverter.from_saved_model(MODEL)
    converter.optimizations = [tenon.Optimize.DEFAULT]
    converter.representative_dataset = samples
    return converter


def test_every_form_of_sample_gives_the_same_file() -> None:
    images = np.load(SHAPES / "calibration.npz")["image"][:32, None]

    def one_array_refilled() -> Iterator[Any]:
        reused = np.empty_like(images[0])
        for image in images:
            reused[:] = image
            yield "serving_default", {"image": reused}

    assert with_samples(one_array_refilled).convert() == with_samples(lambda: ([each] for each in images)).convert()


def test_bad_samples_are_named() -> None:
    with pytest.raises(tenon.ConverterError, match="representative_dataset") as caught:
        with_samples(lambda: [[np.zeros((1, 5), np.float32)]]).convert()
    assert caught.value.diagnostics[0].code == "bad-input"
    assert "tenon-" not in str(caught.value)
    with pytest.raises(ValueError, match="sample 0: it must be a list"):
        with_samples(lambda: [np.zeros(3)]).convert()
    with pytest.raises(ValueError, match="no samples"):
        with_samples(list).convert()


def test_an_old_java_is_passed_over(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "java").touch(0o755)
    (tmp_path / "release").write_text('JAVA_VERSION="21.0.1"\n')
    monkeypatch.setattr(_java, "_homes", lambda: [tmp_path])
    with pytest.raises(tenon.JavaNotFoundError, match="Java 25 or later is needed: install it"):
        tenon.TFLiteConverter.from_saved_model(MODEL).convert()


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the child process in /proc")
def test_an_interrupt_leaves_no_process_and_no_file(tmp_path: Path) -> None:
    script = f"""
import signal, tenon
signal.signal(signal.SIGINT, signal.default_int_handler)
while True:
    tenon.TFLiteConverter.from_saved_model({str(MODEL)!r}).convert()
"""
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script], env=environment, stderr=subprocess.PIPE) as python:
        java = None
        while java is None and python.poll() is None:
            time.sleep(0.05)
            java = next(children(python.pid), None)
        time.sleep(0.05)
        python.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in python.communicate()[1]
    assert java is not None
    assert not java.exists()
    assert list(tmp_path.iterdir()) == []


def children(parent: int) -> Iterator[Path]:
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if f"\nPPid:\t{parent}\n" in (process / "status").read_text():
                yield process
        except OSError:
            continue  # It has ended.


def test_an_onnx_model_with_its_channels_last(tmp_path: Path) -> None:
    files = ROOT / "driver/src/test/resources/dev/tenon/driver/onnx/files"
    converter = tenon.TFLiteConverter.from_onnx(files / "nchw/model.onnx")
    converter.channels_last = True
    (tmp_path / "model.tflite").write_bytes(converter.convert())
    command("run", tmp_path / "model.tflite", "--input", files / "nhwc_inputs.npz", "--output", tmp_path / "out.npz")
    expected = np.load(files / "nhwc_outputs.npz")["features"]
    np.testing.assert_allclose(np.load(tmp_path / "out.npz")["features"], expected, atol=1e-5)
