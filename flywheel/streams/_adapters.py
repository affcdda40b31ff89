"""The agents that flywheel can drive."""

from collections.abc import Callable, Mapping

from msgspec import Struct

from flywheel.errors import FlywheelError
from flywheel.streams import _claude, _codex, _opencode, _pi, _plain, _sim
from flywheel.streams._attempt import Command, Context, Launch
from flywheel.streams._observations import Parser


class Adapter(Struct, frozen=True):
    """How to start one kind of agent, and how to read it."""

    name: str
    program: str  # a worker's `command` replaces it
    command: Callable[[Launch], Command]
    parser: Callable[[Context], Parser]
    enforces_denials: bool = False  # of the commands in `Launch.denied_commands`
    greets: bool = True  # prints a line as it starts, before its model has answered
    # The files to read into `Launch.settings`, given the environment.
    settings: Callable[[Mapping[str, str]], list[str]] = lambda environ: []

    @property
    def is_agent(self) -> bool:
        """It is a coding agent's CLI, and not a stand-in for one."""
        return self.program == self.name


_TABLE = [
    Adapter("claude", "claude", _claude.command, _claude.ClaudeParser, enforces_denials=True),
    Adapter("codex", "codex", _codex.command, _codex.CodexParser, settings=_codex.settings),
    Adapter(
        "opencode",
        "opencode",
        _opencode.command,
        _opencode.OpencodeParser,
        enforces_denials=True,
        greets=False,
    ),
    Adapter("pi", "pi", _pi.command, _pi.PiParser),
    Adapter("command", "", _plain.command, _plain.PlainParser, greets=False),
    Adapter("sim", "cat", _sim.command, _sim.SimParser, enforces_denials=True),  # it runs nothing
]
ADAPTERS: Mapping[str, Adapter] = {row.name: row for row in _TABLE}


def adapter(name: str) -> Adapter:
    """The adapter called `name`. Raises `FlywheelError` if there is none."""
    if name not in ADAPTERS:
        raise FlywheelError(f"unknown adapter {name!r}", fix=f"use one of: {', '.join(ADAPTERS)}")
    return ADAPTERS[name]
