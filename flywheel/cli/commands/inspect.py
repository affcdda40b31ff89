"""Record your verdict on a unit. A pass needs green readings of its present tree.

Example:
  flywheel inspect parser --verdict pass --session lead-1
"""

import argparse
import os

from flywheel.cli._output import show
from flywheel.cli._session import in_factory
from flywheel.errors import UsageError

GROUP = "Measure and land"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task")
    add("--verdict", required=True, choices=("pass", "rework", "scrap", "escalate"))
    add("--session", default="", help="who you are (default: $FLYWHEEL_SESSION)")
    add("--note", default="")


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.gauges.inspect import inspect

    if not (session := args.session or os.environ.get("FLYWHEEL_SESSION")):
        raise UsageError("an inspection must say whose it is", fix="add --session NAME")
    event = in_factory(
        args,
        lambda factory: inspect(factory, args.task, args.verdict, session=session, note=args.note),
    )
    show(f"{event.task} inspected: {event.verdict} (tree {event.tree[:7]})")
    return 0
