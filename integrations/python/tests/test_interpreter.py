"""tenon.Interpreter with no framework. test_frameworks.py compares it with TensorFlow's."""

import gc
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import tenon
from conftest import MODEL, SHAPES, command
from tenon import _server

IMAGES = np.load(SHAPES / "inputs.npz")["image"]
SCORES = np.load(SHAPES / "expected.npz")["scores"]
ONE = np.ones(2, np.float32)

unix = pytest.mark.skipif(sys.platform == "win32", reason="it needs fork and signals")


@pytest.fixture(scope="module")
def shapes() -> bytes:
    return tenon.TFLiteConverter.from_saved_model(MODEL, ["serving_default"]).convert()


@pytest.fixture(scope="module")
def counter(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """It gives the sum of all its inputs so far."""
    path = tmp_path_factory.mktemp("counter") / "counter é.tflite"
    command("convert", Path(__file__).with_name("counter.tir"), "-o", path)
    return path


def check_scores(interpreter: tenon.Interpreter, rows: slice = slice(None)) -> None:
    scores = interpreter.get_signature_runner()(image=IMAGES[rows])["scores"]
    np.testing.assert_allclose(scores, SCORES[rows], atol=1e-5)


def count(interpreter: tenon.Interpreter) -> float:
    return float(interpreter.get_signature_runner()(x=ONE)["total"][0])


def test_views_write_and_read_in_place(shapes: bytes) -> None:
    interpreter = tenon.lite.Interpreter(model_content=shapes, num_threads=2)
    interpreter.allocate_tensors()
    image = interpreter.tensor(interpreter.get_input_details()[0]["index"])
    scores = interpreter.tensor(interpreter.get_output_details()[0]["index"])
    image()[0] = IMAGES[1]
    interpreter.invoke()
    np.testing.assert_allclose(scores(), SCORES[1:2], atol=1e-5)
    row = scores()[0]
    with pytest.raises(RuntimeError, match="still in use"):
        interpreter.invoke()
    del row
    interpreter.invoke()


def test_what_cannot_be_loaded_is_a_value_error(tmp_path: Path) -> None:
    with pytest.raises(ValueError, match=r"error\[file\].*missing.tflite"):
        tenon.Interpreter(tmp_path / "missing.tflite")
    with pytest.raises(ValueError, match=r"error\["):
        tenon.Interpreter(model_content=b"not a model at all")


def test_each_interpreter_has_its_own_state(counter: Path) -> None:
    first, second = tenon.Interpreter(counter), tenon.Interpreter(counter)
    assert [count(first), count(first), count(second)] == [1, 2, 1]
    first.reset_all_variables()
    assert [count(first), count(second)] == [1, 2]


def test_threads_get_their_own_results(shapes: bytes) -> None:
    interpreters = [tenon.Interpreter(model_content=shapes) for _ in range(2)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: check_scores(interpreters[i % 2], slice(i % 3, 3)), range(60)))


def test_a_collected_interpreter_frees_its_model(shapes: bytes) -> None:
    interpreter = tenon.Interpreter(model_content=shapes)
    runner, key = interpreter.get_signature_runner(), interpreter._model._key
    del interpreter
    gc.collect()
    assert _server.current().ask({"do": "reset", "model": key})[0] == {}
    del runner
    assert "fault" in _server.current().ask({"do": "reset", "model": key})[0]


@unix
def test_an_interrupt_spoils_no_later_call(shapes: bytes) -> None:
    interpreter, java = tenon.Interpreter(model_content=shapes), _server.current()._process
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    java.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            # This is more than the pipe holds, so the interrupt comes in the middle of the request.
            interpreter.get_signature_runner()(image=np.repeat(IMAGES[:1], 500, axis=0))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        java.send_signal(signal.SIGCONT)
        signal.signal(signal.SIGALRM, handler)
    check_scores(interpreter)
    assert _server.current()._process is java


@unix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_its_own_java_and_never_a_wrong_state(shapes: bytes, counter: Path) -> None:
    plain, stateful = tenon.Interpreter(model_content=shapes), tenon.Interpreter(counter)
    assert count(stateful) == 1
    if (child := os.fork()) == 0:
        status = 1
        try:
            check_scores(plain)
            with pytest.raises(RuntimeError, match="state is lost"):
                count(stateful)
            stateful.reset_all_variables()
            status = int(count(stateful) != 1)
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert count(stateful) == 2


def test_a_killed_java_is_replaced_unless_the_file_has_changed(shapes: bytes, tmp_path: Path) -> None:
    (tmp_path / "m.tflite").write_bytes(shapes)
    kept, changed = tenon.Interpreter(model_content=shapes), tenon.Interpreter(tmp_path / "m.tflite")
    (tmp_path / "m.tflite").write_bytes(b"another file")
    check_scores(changed)
    server = _server.current()
    server._process.kill()
    with pytest.raises(RuntimeError, match="has ended"):
        server.ask({"do": "reset", "model": 0})
    check_scores(kept)
    with pytest.raises(RuntimeError, match="has changed"):
        check_scores(changed)


def test_java_ends_with_python_and_may_log(counter: Path) -> None:
    """Java shares the pipe of the errors, so `run` returns only when both processes have ended."""
    script = f"import tenon; i = tenon.Interpreter({str(counter)!r}); print(i.get_signature_list())"
    environment = {**os.environ, "TENON_JAVA_OPTS": "-Xlog:gc -XX:+PrintCommandLineFlags"}
    done: Any = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert done.stdout.strip() == "{'serving_default': {'inputs': ['x'], 'outputs': ['total']}}", done.stderr
