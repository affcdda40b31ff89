"""Say what could be inspected or dispatched now, and what must wait.

Example:
  flywheel next --json
"""

import argparse

from flywheel.cli._output import show_result
from flywheel.cli._session import in_factory
from flywheel.errors import Exit

GROUP = "Operate"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", action="store_true", help="print it as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.operate.upcoming import next_actions

    actions = in_factory(args, next_actions)
    show_result(args, actions, "\n".join(map(str, actions)) or "Nothing to do.")
    return Exit.OK
