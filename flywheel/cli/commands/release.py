"""Give up your claim on a task.

Exits 6 if another session holds it.

Example:
  flywheel release parser --session ada
"""

import argparse

from flywheel.cli._output import show
from flywheel.cli._session import in_factory

GROUP = "Plan"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task", metavar="TASK")
    add("--session", default="", help="who holds it (default: $FLYWHEEL_SESSION)")
    add("--force", action="store_true", help="release it whoever holds it")


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.advisory import release

    was_claimed = in_factory(args, lambda factory: release(factory, args.task, force=args.force))
    show(f"{args.task} {'released' if was_claimed else 'was not claimed'}")
    return 0
