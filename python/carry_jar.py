"""Puts the jar in the wheel: the one that FIRESTEEL_JAR names, or else one built from this tree."""

import os
import platform
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CarryJar(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        repository = Path(self.root).parent
        named = os.environ.get("FIRESTEEL_JAR")
        if not named:
            subprocess.run(["make", "jar"], cwd=repository, check=True)
        jar = Path(named or repository / "build" / "firesteel.jar").resolve(strict=True)
        carried = {
            str(jar): "firesteel/firesteel.jar",
            str(repository / "LICENSE"): "firesteel/LICENSE",
        }
        build_data["force_include"].update(carried)
        # The jar holds a native library.
        build_data["tag"] = f"py3-none-linux_{platform.machine()}"
        build_data["pure_python"] = False
