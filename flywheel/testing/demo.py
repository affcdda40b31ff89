"""The scratch repository of `flywheel demo`: a small program, ten briefs and their scripts."""

import json
import os
import shlex
import subprocess
import sys
import tomllib
from importlib import resources
from pathlib import Path

import msgspec

from flywheel.errors import FlywheelError
from flywheel.testing._scripted import ScriptedAgent, Step

PAUSE = 0.25  # seconds before each reply, so that the eye can follow the live view

# With -B, a fix made within a second of the fault cannot be hidden by stale bytecode.
UNITTEST = f"{shlex.quote(sys.executable)} -B -m unittest -q"


class Turn(msgspec.Struct, forbid_unknown_fields=True):
    files: dict[str, str]
    report: str
    runs_checks: bool = True


class Unit(msgspec.Struct, forbid_unknown_fields=True):
    """One `[[units]]` of demo.toml, which explains the fields."""

    id: str
    title: str
    body: str
    tests: str
    turns: list[Turn]
    needs: list[str] = []
    signals: str = ""
    waits_for: str = ""
    limited_for: int = 0

    @property
    def gate(self) -> str:
        return f"{UNITTEST} {self.tests}"


class Sample(msgspec.Struct, forbid_unknown_fields=True):
    files: dict[str, str]
    units: list[Unit]


def build(directory: Path) -> None:
    """Make `directory` a git repository whose `.flywheel/briefs` are ready to be planned.

    Raises `FlywheelError` if the directory holds anything, or git fails.
    """
    root = directory.resolve()
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise FlywheelError(
            f"{directory} is not an empty directory", fix="name a new one: flywheel demo DIR"
        )
    text = resources.files("flywheel.testing").joinpath("demo.toml").read_text(encoding="utf-8")
    sample = msgspec.convert(tomllib.loads(text), Sample)
    _git("init", "-q", "-b", "main", str(root))

    agent = ScriptedAgent(root / ".git" / "scripted-agent")
    config = {"version": 1, "workers": [agent.worker()], "review": {"group_gates": [UNITTEST]}}
    files = sample.files | {".flywheel/config.json": json.dumps(config, indent=2) + "\n"}
    for unit in sample.units:
        script = agent.script(*_turns(unit, root))
        files[f".flywheel/briefs/{unit.id}.txt"] = _brief(unit, script, sample)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content, encoding="utf-8")

    for arguments in (
        ["config", "user.name", "flywheel demo"],
        ["config", "user.email", "demo@flywheel.invalid"],
        ["config", "commit.gpgSign", "false"],
        ["add", "--force", "."],  # whatever the user's global ignore file says
        ["commit", "-q", "-m", "Start tally"],
    ):
        _git("-C", str(root), *arguments)


def _brief(unit: Unit, script: str, sample: Sample) -> str:
    paths = dict.fromkeys(path for turn in unit.turns for path in turn.files)
    owns = (path if path in sample.files else f"{path} (new)" for path in paths)
    return (
        f"owns: {', '.join(owns)}\n"
        f"needs: {', '.join(unit.needs) or 'none'}\n"
        f"gate: {unit.gate}\n\n"
        f"# TASK: {unit.title}\n\n{unit.body}\n\n"
        f"## Checks\n\nThe tests in {unit.tests} pass.\n\n{script}\n"
    )


def _turns(unit: Unit, root: Path) -> list[list[Step]]:
    first, *corrections = (_steps(unit, turn) for turn in unit.turns)
    if unit.signals:
        first.insert(0, {"touch": root / unit.signals})
    if unit.waits_for:
        first.insert(-1, {"wait_for": root / unit.waits_for})
    if unit.limited_for:
        limit = {"error": {"status": 429, "resets_in": unit.limited_for}}
        return [[*first[:2], limit], first[2:], *corrections]
    return [first, *corrections]


def _steps(unit: Unit, turn: Turn) -> list[Step]:
    plan = (
        "PLAN files-to-read: README.md\n"
        f"PLAN files-to-change: {', '.join(turn.files)}\n"
        "PLAN order: as listed\n"
        f"PLAN checks: {unit.tests}"
    )
    replies: list[Step] = [{"say": plan, "read": "README.md"}]
    replies += [{"write": path, "content": content} for path, content in turn.files.items()]
    if turn.runs_checks:
        replies.append({"shell": unit.gate})
    replies.append({"say": turn.report})
    usage = {"input": 900, "output": 350, "cache_read": 12_000}
    return [{"hang": PAUSE, "usage": usage, **reply} for reply in replies]


def _git(*arguments: str) -> None:
    # An inherited GIT_DIR or GIT_INDEX_FILE would point these commands at another repository.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    argv = ["git", "-c", f"core.hooksPath={os.devnull}", *arguments]
    try:
        done = subprocess.run(argv, env=env, capture_output=True, text=True)
    except FileNotFoundError as error:
        raise FlywheelError("git is not on PATH", fix="install git") from error
    if done.returncode:
        raise FlywheelError(f"cannot make the demo's repository: {done.stderr.strip()}")
