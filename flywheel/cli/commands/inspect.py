"""Record your verdict on a unit. A pass needs green readings of its present tree.

Example:
  flywheel inspect parser --verdict pass --session lead-1
"""

import argparse
from pathlib import Path

from flywheel.cli._output import show_result
from flywheel.cli._session import in_factory, required_session

GROUP = "Measure and land"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task")
    add("--verdict", required=True, choices=("pass", "rework", "scrap", "escalate"))
    add("--session", default="", help="who you are (default: $FLYWHEEL_SESSION)")
    add("--note", default="")
    add("--commit", default="", help="judge this commit's tree, such as an attested one")
    add("--workdir", type=Path, metavar="DIR", help="judge this checkout, not the unit's own")
    add("--json", action="store_true", help="print the verdict as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.gauges.inspect import inspect

    session = required_session(args, "an inspection")
    event = in_factory(
        args,
        lambda factory: inspect(
            factory,
            args.task,
            args.verdict,
            session=session,
            note=args.note,
            commit=args.commit,
            workdir=args.workdir,
        ),
    )
    show_result(args, event, f"{event.task} inspected: {event.verdict} (tree {event.tree[:7]})")
    return 0
