"""A test's handle on the scripted agent."""

import json
import os
import sys
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Step = Mapping[str, Any]


@dataclass(frozen=True)
class Call:
    """One start of the agent, noted before it played anything."""

    argv: list[str]
    cwd: str
    session: str
    turn: int
    prompt: str
    pid: int


class ScriptedAgent:
    """A stand-in for `claude` whose scripts, sessions and calls are kept under `state`."""

    def __init__(self, state: Path) -> None:
        self.state = state.absolute()

    @property
    def command(self) -> list[str]:
        """What to run in place of `claude`."""
        program = Path(__file__).with_name("agent.py")
        return [sys.executable, "-I", "-S", str(program), "--state", str(self.state)]

    def worker(self, **overrides: Any) -> dict[str, Any]:
        """An entry for the config's `workers`."""
        return {
            "name": "default",
            "adapter": "claude",
            "model": "scripted",
            "max_parallel": 4,
            "command": self.command,
            **overrides,
        }

    def script(self, *turns: Sequence[Step] | Step) -> str:
        """Store a script, and return the line that makes a brief play it.

        Each argument is a turn: the steps of one invocation within a session. Bare steps make a
        single turn. Bytes and paths may stand wherever text does.
        """
        if len({isinstance(turn, Mapping) for turn in turns}) > 1:
            raise TypeError("give either lists of steps or bare steps, not both")
        path = self.state / "scripts" / f"{uuid.uuid4().hex[:12]}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(turns, indent=1, default=_as_text))
        return f"SCRIPT: {path}"

    def calls(self) -> list[Call]:
        """Every start so far, oldest first."""
        try:
            log = (self.state / "calls.jsonl").read_bytes()
        except FileNotFoundError:
            return []
        *whole, _being_written = log.split(b"\n")
        return [Call(**json.loads(line)) for line in whole]


def _as_text(value: bytes | Path) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return os.fspath(value)
