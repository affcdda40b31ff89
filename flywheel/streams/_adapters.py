"""The agents that flywheel can drive."""

from collections.abc import Callable, Mapping

from msgspec import Struct

from flywheel.errors import FlywheelError
from flywheel.streams import _claude
from flywheel.streams._attempt import Command, Context, Launch
from flywheel.streams._observations import Parser


class Adapter(Struct, frozen=True):
    """How to start one kind of agent, and how to read it."""

    name: str
    program: str
    command: Callable[[Launch], Command]
    parser: Callable[[Context], Parser]


_TABLE = [
    Adapter("claude", "claude", _claude.command, _claude.ClaudeParser),
]
ADAPTERS: Mapping[str, Adapter] = {row.name: row for row in _TABLE}


def adapter(name: str) -> Adapter:
    """The adapter called `name`. Raises `FlywheelError` if there is none."""
    if name not in ADAPTERS:
        raise FlywheelError(f"unknown adapter {name!r}", fix=f"use one of: {', '.join(ADAPTERS)}")
    return ADAPTERS[name]
