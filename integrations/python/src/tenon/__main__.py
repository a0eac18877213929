"""The tenon command."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tenon import _files, _java
from tenon._errors import ConverterError, JavaNotFoundError, refusal

_READ_ONE_MODEL = ("convert", "run", "bench", "inspect")


def main() -> None:
    arguments = sys.argv[1:]
    # Ending by an exception removes the export.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        if arguments[:1] == ["tflite_convert"]:
            parser = argparse.ArgumentParser(prog="tenon", add_help=False, allow_abbrev=False)
            parser.add_argument("--keras_model_file", type=Path)
            known, others = parser.parse_known_args(arguments)
            if known.keras_model_file and not known.keras_model_file.is_dir():
                sys.exit(_tflite_convert(known.keras_model_file, others))
        if file := _framework_file(arguments):
            sys.exit(_with_export(file, arguments))
        command = _java.command(arguments)
        if os.name == "nt":  # There, exec does not keep the exit status.
            sys.exit(_java.call(command)[0])
        os.execv(command[0], command)
    except JavaNotFoundError as error:
        sys.exit(f"tenon: {error}")
    except ConverterError as error:
        if "--json" in arguments:
            problems = [{k: v for k, v in each._asdict().items() if v != ""} for each in error.diagnostics]
            print(json.dumps({"errors": problems}, indent=2))
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


def _framework_file(arguments: list[str]) -> str | None:
    """Only Java knows which flags take a value. It reads the export only if this file is indeed the model."""
    if not arguments or arguments[0] not in _READ_ONE_MODEL or {"-h", "--help"} & set(arguments):
        return None
    files = [
        (before.startswith("-") and "=" not in before, each)
        for before, each in zip(arguments, arguments[1:], strict=False)
        if os.path.exists(each)
    ]
    # An argument that follows no flag is the model. If there is none, the model follows a switch.
    models = [each for after_flag, each in files if not after_flag] or [each for _, each in files]
    return next((each for each in models if Path(each).suffix in _files.EXPORTERS and os.path.isfile(each)), None)


def _with_export(file: str, arguments: list[str]) -> int:
    with tempfile.TemporaryDirectory(prefix="tenon-") as folder:
        model = _files.EXPORTERS[Path(file).suffix](Path(file), Path(folder))
        flags = ["--exported", str(Path(file)), str(model.path)]
        if "--declared-order" not in arguments:
            flags.append("--declared-order")
        if not any(each.startswith("--signature") for each in arguments):
            flags += [f"--signature={each}" for each in model.signatures]
        return _run([arguments[0], *flags, *arguments[1:]])


def _tflite_convert(file: Path, arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="tenon", add_help=False, allow_abbrev=False)
    parser.add_argument("--output_file", type=Path)
    output = parser.parse_known_args(arguments)[0].output_file
    # Java sees only the exported copy, so it cannot guard the file itself.
    if output and output.exists() and file.exists() and output.samefile(file):
        raise refusal("file", f"--output_file would replace the model {file}", "choose another name for the output")
    with tempfile.TemporaryDirectory(prefix="tenon-") as folder:
        model = _files.keras_file(file, Path(folder))
        return _run(
            [*arguments, f"--saved_model_dir={model.path}", f"--saved_model_signature_key={model.signatures[0]}"]
        )


def _run(arguments: list[str]) -> int:
    """An interrupted Java is asked to end and not killed, so that it removes its drafts beside the output."""
    with subprocess.Popen(_java.command(arguments)) as process:
        try:
            return process.wait()
        finally:
            process.terminate()
            process.wait()


if __name__ == "__main__":
    main()
