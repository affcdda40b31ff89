"""Tell other leads that you are looking after a task.

A claim is advice: it stops no run. Claim again to renew it. Exits 6 if another session holds it.

Example:
  flywheel claim parser --session ada --ttl 2h
"""

import argparse

from flywheel.cli._flags import duration
from flywheel.cli._output import show_result
from flywheel.cli._session import in_factory

GROUP = "Plan"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task", metavar="TASK")
    add("--session", default="", help="who claims it (default: $FLYWHEEL_SESSION)")
    add("--ttl", type=duration, default="30m", metavar="DUR", help="how long (default: 30m)")
    add("--note", default="", help="what you are doing with it")
    add("--force", action="store_true", help="take it from another session")
    add("--json", action="store_true", help="print the claim as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.advisory import claim

    taken = in_factory(
        args, lambda f: claim(f, args.task, ttl=args.ttl, note=args.note, force=args.force)
    )
    show_result(args, taken, f"{taken.task} claimed by {taken.session} until {taken.expires_at}")
    return 0
