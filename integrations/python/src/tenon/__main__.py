"""The tenon command."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from tenon import _export, _java
from tenon._errors import JavaNotFoundError


def main() -> None:
    arguments = sys.argv[1:]
    try:
        if arguments[:1] == ["tflite_convert"]:
            parser = argparse.ArgumentParser(prog="tenon", add_help=False, allow_abbrev=False)
            parser.add_argument("--keras_model_file")
            known, others = parser.parse_known_args(arguments)
            if known.keras_model_file and not Path(known.keras_model_file).is_dir():
                sys.exit(_convert_keras_file(known.keras_model_file, others))
        command = _java.command(arguments)
        if os.name == "nt":  # There, exec does not keep the exit status.
            sys.exit(_java.call(command)[0])
        os.execv(command[0], command)
    except JavaNotFoundError as error:
        sys.exit(f"tenon: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _convert_keras_file(file: str, arguments: list[str]) -> int | str:
    """Such a file holds no graph, so the user's Keras makes a SavedModel of it."""
    parser = argparse.ArgumentParser(prog="tenon", add_help=False, allow_abbrev=False)
    parser.add_argument("--output_file", type=Path)
    output = parser.parse_known_args(arguments)[0].output_file
    # Java sees only the exported copy, so it cannot guard the file itself.
    if output and output.exists() and Path(file).exists() and output.samefile(file):
        return f"error[file]: --output_file would replace the model {file}\n  hint: choose another name for the output"
    with tempfile.TemporaryDirectory(prefix="tenon-") as folder:
        try:
            model = _export.keras_file(file, Path(folder))
        except (ImportError, OSError, TypeError, ValueError) as error:
            return (
                f"error[wrong-format]: Keras cannot export {file}: {error}\n"
                "  hint: install Keras and TensorFlow, or call model.export(folder) and pass --saved_model_dir"
            )
        chosen = [f"--saved_model_dir={model.path}", f"--saved_model_signature_key={model.signatures[0]}"]
        return _java.call(_java.command([*arguments, *chosen]))[0]


if __name__ == "__main__":
    main()
