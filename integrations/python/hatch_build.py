"""Puts Tenon's jar into the package, and builds it with Maven unless TENON_JAR names one.

With TENON_RUNTIME=1, a wheel also gets a Java runtime, and is then for this platform only.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags


class JarHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        data = Path(self.root, "src", "tenon", "_data")
        checkout = Path(self.root).parent.parent
        shutil.rmtree(data / "runtime", ignore_errors=True)
        # A source distribution has no checkout around it, and carries what was copied for it.
        if not Path(self.root, "PKG-INFO").exists():
            jar = os.environ.get("TENON_JAR") or build_jar(checkout)
            shutil.rmtree(data, ignore_errors=True)
            shutil.copytree(checkout / "examples" / "shapes", data / "example")
            shutil.copy(jar, data / "tenon.jar")
            notices = checkout / "api/src/main/resources/META-INF/THIRD-PARTY.txt"
            flags = [checkout / "release/runtime.args", *checkout.glob("release/lib/*.args")]
            for each in (checkout / "LICENSE", notices, *flags):
                shutil.copy(each, data)
        if self.target_name == "wheel" and os.environ.get("TENON_RUNTIME") == "1":
            link_runtime(data)
            # A manylinux or musllinux tag would promise something about the JDK's libraries that nobody has checked.
            platform = next(each for each in platform_tags() if not each.startswith(("manylinux", "musllinux")))
            build_data.update(tag=f"py3-none-{platform}", pure_python=False)
        build_data["artifacts"].append("/src/tenon/_data")


def link_runtime(data: Path) -> None:
    sys.path.insert(0, str(data.parent.parent))
    from tenon._java import find_tool

    subprocess.run([find_tool("jlink"), f"@{data / 'runtime.args'}", "--output", data / "runtime"], check=True)


def build_jar(checkout: Path) -> Path:
    maven = shutil.which("mvn")
    if maven is None:
        raise RuntimeError(
            "building Tenon from source needs Maven (https://maven.apache.org) and a JDK 25; "
            "a built wheel needs only Java 25"
        )
    goals = ["-Dmaven.test.skip", "-Djar.only", "-pl", "cli", "-am", "package"]
    subprocess.run([maven, "-B", "-q", *goals], cwd=checkout, check=True)
    return checkout / "cli" / "target" / "tenon.jar"
