"""Running a verb in an open factory."""

import argparse
import os
import signal
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from flywheel.cli._output import complain, progress, warn
from flywheel.errors import FlywheelError, UsageError

if TYPE_CHECKING:
    from flywheel.factory.context import Factory

T = TypeVar("T")


class Interrupted(FlywheelError):
    """A signal stopped the command, after it had put everything in order."""

    def __init__(self, number: int) -> None:
        super().__init__("interrupted", fix="run the same command to continue")
        self.exit_code = 128 + number


def session_of(args: argparse.Namespace) -> str:
    return args.session or os.environ.get("FLYWHEEL_SESSION", "")


def required_session(args: argparse.Namespace, what: str) -> str:
    if not (session := session_of(args)):
        raise UsageError(f"{what} must say whose it is", fix="add --session NAME")
    return session


def in_factory(args: argparse.Namespace, verb: "Callable[[Factory], Awaitable[T]]") -> T:
    """Run `verb`. SIGINT and SIGTERM cancel it, and raise `Interrupted` once it has cleaned up."""
    import anyio

    from flywheel.concurrency import task_group
    from flywheel.factory.context import open_factory

    received: list[int] = []

    async def main() -> T:
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:

            async def cancel_on_signal() -> None:
                received.append(await anext(signals))
                group.cancel_scope.cancel()

            async with task_group() as group:
                group.start_soon(cancel_on_signal)
                async with open_factory(
                    args.dir,
                    session=getattr(args, "session", ""),
                    say=complain if getattr(args, "json", False) is True else progress,
                    warn=warn,
                    project=not getattr(args, "no_state", False),
                ) as factory:
                    result = await verb(factory)
                group.cancel_scope.cancel()
                return result
        raise Interrupted(received[0])

    return anyio.run(main)
