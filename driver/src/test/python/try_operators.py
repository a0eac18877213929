"""Holds Tenon's table of operators and its history of kernels to released runtimes.

    python try_operators.py CASES RUNTIME...

CASES is the file that RuntimeCases writes. Each RUNTIME is a folder into which pip has installed one release:

    pip install --target runtimes/2.7 tflite-runtime==2.7.0
    pip install --target runtimes/2.18 tensorflow-cpu==2.18.1

Python 3.9 has wheels of every release from 2.7 to 2.19. Each case runs with the default delegate and without. The
script prints those that fail on a runtime that their file claims, and exits with 1 if there is one. With --all it also
tries the runtimes that a file does not claim, which shows whether a claim could be older.
"""

from __future__ import annotations

import argparse
import base64
import importlib
import json
import multiprocessing
import os
import re
import signal
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Release = tuple[int, ...]

SECONDS_FOR_A_CASE = 5
# An old release's Python interface lacks some types that its kernels have.
BINDING_ERRORS = ("Got value of type NOTYPE",)
# Runtimes round an input that lies between two steps either way, and these ops then jump.
JUMPS = re.compile(r"nn\.(round|fake_quant|\w*equal|less|greater) ")
MOST_TIES = 0.3
PROCESSES = multiprocessing.get_context("fork")


class Case(NamedTuple):
    text: str
    least: str
    operators: str
    model: str
    inputs: str
    results: str


def release(version: str) -> Release:
    return tuple(int(part) for part in version.split(".")[:2])


def arrays(field: str) -> list[NDArray[Any]]:
    return [array(*tensor.split(":")) for tensor in field.split(";") if tensor]


def array(dtype: str, sizes: str, encoded: str) -> NDArray[Any]:
    data, shape, dtype = base64.b64decode(encoded), json.loads(sizes), dtype.lstrip("q")
    if dtype == "string":
        ends = np.frombuffer(data, np.int32, int(np.prod(shape)) + 1, 4)
        return np.array([data[ends[i] : ends[i + 1]] for i in range(len(ends) - 1)]).reshape(shape)
    return np.frombuffer(data, "?" if dtype == "bool" else f"{dtype[0]}{int(dtype[1:]) // 8}").reshape(shape)


def difference(got: NDArray[Any], want: NDArray[Any], case: Case, quantized: bool) -> str:
    """Kernels may round a quantized number differently, so there the limit follows the largest result."""
    if got.shape != want.shape:
        return f"the shape is {got.shape}, not {want.shape}"
    rounds = any(mark in case.operators for mark in ("qi", "qu"))
    if rounds and JUMPS.search(case.text) and want.size > 1:
        return "" if np.mean(~np.isclose(got, want, rtol=0.01)) <= MOST_TIES else "wrong"
    if want.dtype.kind not in "fc" and not quantized:
        return "" if np.array_equal(got.astype(want.dtype), want) else "wrong"
    got, want = got.astype(np.complex128), want.astype(np.complex128)
    largest = np.abs(want[np.isfinite(want)]).max(initial=0)
    if quantized:
        limit = max(2, 0.002 * largest)
    elif rounds:
        limit = 0.03 * largest
    else:
        limit = (2e-2 if "f16" in case.operators else 1e-4) * (1 + np.abs(want))
    error = np.abs(got - want)
    if np.all((error <= limit) | (got == want) | np.isnan(want)):
        return ""
    return f"off by {error.max():.2g} of {largest:.2g}"


def failure(lite: Any, case: Case, resolver: Any) -> str:
    try:
        interpreter = lite.Interpreter(
            model_content=base64.b64decode(case.model), experimental_op_resolver_type=resolver
        )
        inputs, ports = arrays(case.inputs), interpreter.get_input_details()
        for i, value in enumerate(inputs):
            interpreter.resize_tensor_input(ports[i]["index"], value.shape)
        interpreter.allocate_tensors()
        for i, value in enumerate(inputs):
            interpreter.set_tensor(ports[i]["index"], value)
        interpreter.invoke()
        ports = interpreter.get_output_details()
        for i, want in enumerate(arrays(case.results)):
            got = np.asarray(interpreter.get_tensor(ports[i]["index"]))
            if problem := difference(got, want, case, case.results.split(";")[i].startswith("q")):
                return problem
    except (RuntimeError, ValueError) as error:
        return " ".join(str(error).split())[:160] or "an error"
    return ""


def run_cases(lite: Any, cases: list[Case], out: Connection) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    for case in cases:
        signal.setitimer(signal.ITIMER_PROF, SECONDS_FOR_A_CASE)
        builtin = failure(lite, case, lite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
        stock = "" if builtin else failure(lite, case, lite.OpResolverType.AUTO)
        out.send(builtin or (stock and f"with XNNPACK, {stock}"))


def try_runtime(folder: Path, cases: list[Case], everything: bool) -> None:
    """Imports the runtime once, and forks again after each case that crashes it."""
    sys.path.insert(0, str(folder))
    small = (folder / "tflite_runtime").exists()
    version = release(importlib.import_module("tflite_runtime" if small else "tensorflow").__version__)
    lite = importlib.import_module("tflite_runtime.interpreter" if small else "tensorflow.lite.python.interpreter")
    chosen = [case for case in cases if everything or release(case.least) <= version]
    failures: list[str] = []
    while len(failures) < len(chosen):
        receiver, sender = PROCESSES.Pipe(duplex=False)
        child = PROCESSES.Process(target=run_cases, args=(lite, chosen[len(failures) :], sender))
        child.start()
        sender.close()
        try:
            while len(failures) < len(chosen):
                failures.append(receiver.recv())
        except EOFError:
            failures.append("a crash")
        child.join()
    name = ".".join(map(str, version))
    claims: list[bool] = []
    for i, case in enumerate(chosen):
        problem, claimed = failures[i], release(case.least) <= version
        if any(mark in problem for mark in BINDING_ERRORS):
            continue
        if claimed:
            claims.append(not problem)
        if claimed == bool(problem):
            print("FAILS" if problem else "holds", name, problem, case.least, case.operators, case.text, sep="\t")
    print(f"{name}: {sum(claims)} of {len(claims)} hold", file=sys.stderr)
    sys.exit(0 if all(claims) else 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("runtimes", type=Path, nargs="+")
    parser.add_argument("--all", action="store_true", help="also try the runtimes that a file does not claim")
    options = parser.parse_args()
    cases = [Case(*line.split("\t")) for line in options.cases.read_text().split("\n") if line]
    failed = not cases
    for folder in options.runtimes:
        child = PROCESSES.Process(target=try_runtime, args=(folder, cases, options.all))
        child.start()
        child.join()
        failed |= child.exitcode != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
