"""Puts the `fumehood` binary in the wheel: the one that FUMEHOOD_BINARY names, or else one that cargo builds."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BinaryHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # Elsewhere the package is only a client, of a server that runs on Linux.
        if sys.platform == "linux":
            platform = sysconfig.get_platform().replace("-", "_")
            build_data.update(pure_python=False, tag=f"py3-none-{platform}")
            build_data["shared_scripts"][os.environ.get("FUMEHOOD_BINARY") or self.compile()] = "fumehood"

    def compile(self) -> str:
        command = ["cargo", "build", "--release", "--locked", "--package", "fumehood-cli"]
        try:
            log = subprocess.check_output(
                [*command, "--message-format=json-render-diagnostics"], cwd=Path(self.root).parent, text=True
            )
        except FileNotFoundError:
            raise SystemExit("Building fumehood needs Rust's cargo, or FUMEHOOD_BINARY set to a built one.") from None
        built = [json.loads(line).get("executable") for line in log.splitlines()]
        return next(str(path) for path in built if path and Path(path).name == "fumehood")
