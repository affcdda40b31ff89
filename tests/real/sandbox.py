"""Run commands beside the real agent CLIs and the scripted model, cut off from everything else."""

import json
import os
import shutil
import subprocess
import sys
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .home import ENVIRONMENT, PORT, furnish

HERE = Path(__file__).parent
SYSTEM_PATH = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"]
TOOLS = ["node", "git", "bash", "env", "ip", "setpriv", "unshare"]


class Agents:
    """A sandbox for one test. Linux only.

    Each call has a loopback-only network, a fresh scripted model and an environment that inherits
    nothing, and no process outlives it. Files do last, among them `home`, which holds the agents'
    sessions and flywheel's trees.
    """

    def __init__(self, installed: Path, home: Path) -> None:
        self.home = home
        self._log = home / "model-requests.jsonl"
        folders = [installed / "node_modules" / ".bin", Path(sys.executable).parent]
        folders += [_folder_of(tool) for tool in TOOLS]
        self._path = os.pathsep.join(dict.fromkeys([*map(str, folders), *SYSTEM_PATH]))
        furnish(home)
        self._log.touch()

    def run(
        self,
        *argv: str | Path,
        cwd: Path,
        env: Mapping[str, str | None] | None = None,
        input: str = "",
        timeout: float = 120,
    ) -> subprocess.CompletedProcess[str]:
        """Run a command to its end and capture its output; the caller checks the status.

        `env` adds variables, and removes those that it sets to None.
        """
        variables = {"HOME": str(self.home), "PATH": self._path, **ENVIRONMENT, **(env or {})}
        # If we die or time out, so does `unshare`, then PID 1, and with it all the rest.
        jail = ["env", "--default-signal=INT,QUIT", "setpriv", "--pdeathsig", "KILL", "unshare"]
        jail += ["--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
        jail += ["--map-root-user"] if os.geteuid() else []
        init = ["bash", HERE / "sandbox.sh", HERE.parents[1], sys.executable, str(PORT), self._log]
        return subprocess.run(
            [*jail, *init, *argv],
            cwd=cwd,
            env={name: value for name, value in variables.items() if value is not None},
            input=input,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
        )

    def shell(self, script: str, *, cwd: Path, **options: Any) -> subprocess.CompletedProcess[str]:
        """Run a bash script that stops at its first failure. Processes that must meet go here."""
        return self.run("bash", "-euo", "pipefail", "-c", script, cwd=cwd, **options)

    def script(self, steps: Sequence[Mapping[str, Any]]) -> str:
        """Store steps for the scripted model, and return the line that makes a prompt play them."""
        path = self.home / f"script-{uuid.uuid4().hex[:12]}.json"
        path.write_text(json.dumps(steps))
        return f"SCRIPT: {path}"

    def requests(self) -> list[dict[str, Any]]:
        """What the model was asked in all calls so far: `path`, `script`, `step` and `body`."""
        entries = map(json.loads, self._log.read_bytes().splitlines())
        return [entry for entry in entries if "body" in entry]


def _folder_of(tool: str) -> Path:
    found = shutil.which(tool, path=os.pathsep.join([*os.get_exec_path(), *SYSTEM_PATH]))
    if found is None:
        raise FileNotFoundError(f"the sandbox needs {tool}, which is not on PATH")
    return Path(found).parent
