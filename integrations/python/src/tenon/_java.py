"""Finds Java, and runs the jar on it."""

import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tenon._errors import ConverterError, JavaNotFoundError, diagnostics

_LEAST_VERSION = 25
_DATA = Path(__file__).parent / "_data"
_JAR = _DATA / "tenon.jar"
_FLAGS = f"@{_DATA / 'jvm.args'}"
_USUAL_HOMES = (
    ("/usr/lib/jvm", "*"),
    ("~/.sdkman/candidates/java", "*"),
    ("~/.jdks", "*"),
    ("~/Library/Java/JavaVirtualMachines", "*/Contents/Home"),
    ("/Library/Java/JavaVirtualMachines", "*/Contents/Home"),
    ("C:/Program Files", "*/jdk*"),
)


def _homes() -> Iterator[Path]:
    yield _DATA / "runtime"
    if named := os.environ.get("JAVA_HOME"):
        yield Path(named)
    if on_path := shutil.which("java"):
        yield Path(on_path).resolve().parent.parent
    for folder, pattern in _USUAL_HOMES:
        yield from sorted(Path(folder).expanduser().glob(pattern))


def find_tool(name: str = "java") -> Path:
    """Finds a program of a new enough Java. It reads the release files, since starting each java would be slow."""
    for home in _homes():
        tool = shutil.which(name, path=home / "bin")
        if tool and (home / "release").is_file():
            release = (home / "release").read_text(errors="replace")
            version = re.search(r'^JAVA_VERSION="(\d+)', release, re.MULTILINE)
            if version and int(version[1]) >= _LEAST_VERSION:
                return Path(tool)
    raise JavaNotFoundError(
        f"Java {_LEAST_VERSION} or later is needed: install it from https://adoptium.net, and set JAVA_HOME to it"
        + ("; or install the wheel that has a Java runtime in it" if name == "java" else f"; it must have {name}")
    )


def _needs_vector_api(arguments: Sequence[str]) -> bool:
    """That module prints a warning and slows start-up, so it is only added where it is used."""
    if any(each in ("portable", "--kernels=portable") for each in arguments):
        return True
    if platform.machine().lower() in ("aarch64", "arm64"):
        return platform.system() not in ("Linux", "Darwin")
    cpu = Path("/proc/cpuinfo")
    return (
        platform.system() not in ("Linux", "Darwin", "Windows")
        or platform.machine().lower() not in ("x86_64", "amd64")
        or (cpu.exists() and "avx2" not in cpu.read_text())
    )


def _start_up_cache(java: Path) -> list[str]:
    """Flags for the JVM's cache of loaded classes, which is recorded once for each jar and Java."""
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
    folder = Path(base).expanduser() / "tenon" / f"python-{zlib.crc32(bytes(_JAR)):08x}"
    stamps = [(path, path.stat().st_mtime_ns, path.stat().st_size) for path in (_JAR, java)]
    cache = folder / f"{zlib.crc32(repr(stamps).encode()):08x}.aot"
    try:
        if not cache.exists():
            folder.mkdir(parents=True, exist_ok=True)
            for old in folder.glob("*.aot"):
                old.unlink()
            _record(java, cache)
        usable = cache.stat().st_size > 0
    except OSError:
        usable = False  # The cache only saves time.
    return [f"-XX:AOTCache={cache}"] if usable else []


def _record(java: Path, cache: Path) -> None:
    """Leaves an empty file if this JVM cannot record, so that it is not tried again."""
    if sys.stderr is not None and sys.stderr.isatty():
        print("tenon: preparing for quick starts, which happens once", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=cache.parent) as work:
        # In two steps, since the JVM's single step starts a child that an interrupt would miss.
        start = [str(java), _FLAGS, "-XX:+UseSerialGC", "-XX:AOTConfiguration=plan"]
        start += ["-cp", str(_JAR)]
        steps = (
            [*start, "-XX:AOTMode=record", "dev.tenon.cli.Rehearsal", str(_DATA / "example")],
            [*start, "-XX:AOTMode=create", "-XX:AOTCache=made"],
        )
        made = Path(work, "made")
        if any(subprocess.run(step, cwd=work, capture_output=True).returncode for step in steps):
            made = Path(work, "empty")
            made.touch()
        made.replace(cache)


def command(arguments: Sequence[str]) -> list[str]:
    """The command line for `tenon ARGUMENTS`."""
    return [*_jvm(arguments), "dev.tenon.cli.Main", *arguments]


def server_command() -> list[str]:
    """Its standard output carries replies, so the JVM must not log there."""
    return [*_jvm(["run"]), "-Xlog:disable", "-XX:+DisplayVMOutputToStderr", "dev.tenon.cli.InterpreterServer"]


def _jvm(arguments: Sequence[str]) -> list[str]:
    """Java with the flags that suit a tenon command. TENON_JAVA_OPTS adds more."""
    java = find_tool()
    extra = os.environ.get("TENON_JAVA_OPTS", "")
    flags = [_FLAGS]
    if not re.search(r"\+Use\w+GC\b", f"{extra} {os.environ.get('JAVA_TOOL_OPTIONS', '')}"):
        flags.append("-XX:+UseSerialGC")
    if _needs_vector_api(arguments):
        flags.append(f"@{_DATA / 'vector.args'}")
    else:
        flags += _start_up_cache(java)
        if not re.search(r"^(run|bench|diff)\b|--max-error", " ".join(arguments)):
            flags.append(f"@{_DATA / 'brief.args'}")
    flags += shlex.split(extra, posix=os.name != "nt")
    return [str(java), *flags, "-cp", str(_JAR)]


def call(command_line: Sequence[str], **streams: Any) -> tuple[int, str, str]:
    """Gives the exit status and any piped output. An interrupt kills the process."""
    with subprocess.Popen(command_line, encoding="utf-8", errors="replace", **streams) as process:
        try:
            out, log = process.communicate()
        finally:
            # It must be gone before the caller removes the folder that it writes to.
            process.kill()
            process.wait()
    return process.returncode, out, log


def ask(arguments: Sequence[str]) -> Any:
    """Runs a tenon command with --json, and gives that object."""
    pipe = subprocess.PIPE
    status, out, log = call(command([*arguments, "--json"]), stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe)
    # Some of the JVM's own warnings go to standard output too.
    start = re.search(r"^\{", out, re.MULTILINE)
    answer = json.JSONDecoder().raw_decode(out, start.start())[0] if start else {}
    if status == 0:
        return answer
    errors = diagnostics(answer.get("errors", []))
    message = "\n".join(f"error{each}" for each in errors)
    raise ConverterError(message or f"tenon ended with the status {status}: {(log + out).strip()}", errors)
