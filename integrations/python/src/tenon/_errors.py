"""Tenon's errors and warnings as Python values."""

import functools
import re
from pathlib import Path
from typing import Any, NamedTuple


class Diagnostic(NamedTuple):
    """One problem. Its `code`, such as "unsupported-op", is stable across releases."""

    code: str
    message: str
    locations: tuple[str, ...] = ()
    hint: str = ""

    @property
    def layers(self) -> tuple[str, ...]:
        """The names of the Keras layers among the locations."""
        names = re.findall(r"layer '(.*?)'(?: \(|$| \+)", "\n".join(self.locations), re.MULTILINE)
        return tuple(dict.fromkeys(names))

    def __str__(self) -> str:
        lines = [f"[{self.code}]: {self.message}", *(f"in {each}" for each in self.locations)]
        return "\n  ".join([*lines, f"hint: {self.hint}"] if self.hint else lines)


class ConverterError(Exception):
    """Tenon refused the model or its data."""

    def __init__(self, message: str, diagnostics: tuple[Diagnostic, ...] = ()) -> None:
        super().__init__(message)
        self.diagnostics = diagnostics


class JavaNotFoundError(RuntimeError):
    """There is no Java that is new enough."""


class ConversionWarning(UserWarning):
    """A setting had no effect, or the converted model needs attention."""


def diagnostics(objects: list[dict[str, Any]]) -> tuple[Diagnostic, ...]:
    """The errors or the warnings in the tenon command's JSON."""
    return tuple(
        Diagnostic(each["code"], each["message"], tuple(each["locations"]), each.get("hint", "")) for each in objects
    )


def refusal(code: str, message: str, hint: str = "", locations: tuple[str, ...] = ()) -> ConverterError:
    """An error that the package finds itself, in the form of those that Java finds."""
    problem = Diagnostic(code, message, locations, hint)
    return ConverterError(f"error{problem}", (problem,))


def without_paths(error: ConverterError, temporary: Path, name: str) -> ConverterError:
    """The user never saw a temporary file or the samples in a temporary folder, and knows them by another name."""
    files = re.compile(re.escape(str(temporary)) + r"(.\d+\.np[yz])?")
    reword = functools.partial(files.sub, name)
    reworded = (each._replace(message=reword(each.message)) for each in error.diagnostics)
    return ConverterError(reword(str(error)), tuple(reworded))


def first_lines(error: BaseException) -> str:
    """The start of a framework's message, without its colours. The whole can fill pages."""
    lines = [each.strip() for each in re.sub(r"\x1b\[[\d;]*m", "", str(error)).splitlines() if each.strip()]
    return f"{type(error).__name__}: " + "\n  ".join(each[:300] for each in lines[:3])
