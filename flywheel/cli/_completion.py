"""Answering the shell's Tab key, by way of argcomplete."""

import argparse

import argcomplete

from flywheel.cli._parsing import command_names, parser_for, summary
from flywheel.errors import FlywheelError


def complete() -> None:
    """Write the completions where the shell reads them, and end the process."""
    parser = argparse.ArgumentParser(prog="flywheel")
    parser.add_argument("-v", "--verbose", action="store_true")
    commands = parser.add_subparsers()
    for name in command_names():
        own = parser_for(name)
        for action in own._actions:
            if action.dest in ("task", "tasks"):
                action.completer = _tasks  # type: ignore[attr-defined]
        commands.add_parser(name, parents=[own], add_help=False, help=summary(name))
    argcomplete.autocomplete(parser, always_complete_options=False)


def _tasks(prefix: str, parsed_args: argparse.Namespace, **_: object) -> list[str]:
    from flywheel.ledger import Reader
    from flywheel.paths import Paths

    try:
        state = Reader(Paths.find(parsed_args.dir).home).state
    except (FlywheelError, OSError):
        return []
    return [task for task in state.tasks() if task.startswith(prefix) and state.unit(task)]
