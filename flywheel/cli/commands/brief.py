"""Write a brief from an issue on GitHub, and plan it.

The header comes from these flags alone. The issue is quoted below it, where nothing is run.

Example:
  flywheel brief parser --from-issue 42 --owns src/parser.py,tests/ --gate 'pytest -q'
"""

import argparse

from flywheel.cli._flags import at_least
from flywheel.cli._output import show_result
from flywheel.cli._session import in_factory
from flywheel.errors import UsageError

GROUP = "Plan"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task")
    add("--from-issue", required=True, type=at_least(1), metavar="N", help="the issue's number")
    add("--repo", default="", metavar="OWNER/REPO", help="default: this checkout's")
    add("--owns", required=True, metavar="A,B", help="the paths that the unit may change")
    add("--needs", default="", metavar="T1,T2", help="the units that it builds on")
    add("--gate", action="append", default=[], metavar="CMD", help="default: the project's")
    add("--kind", default="", help="the kind of work")
    add("--force", action="store_true", help="replace the task's brief")
    add("--no-plan", action="store_true", help="only write the brief, to edit it first")
    add("--session", default="", help="the planner's session (default: $FLYWHEEL_SESSION)")
    add("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.from_issue import Order, brief_from_issue

    if not args.owns.strip(", "):
        raise UsageError("--owns is empty", fix="name the paths, or say --owns none")
    order = Order(
        args.task, args.from_issue, args.owns, args.needs, args.gate, args.kind, args.repo
    )
    path = in_factory(
        args,
        lambda factory: brief_from_issue(
            factory, order, force=args.force, and_plan=not args.no_plan
        ),
    )
    show_result(args, {"task": args.task, "brief": path, "planned": not args.no_plan}, path)
    return 0
