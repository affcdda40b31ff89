"""Turn briefs into units of work.

A unit's id is its file's name without the suffix. All of the briefs are planned, or none.
To retry a failed unit, edit its brief and plan it again.

Example:
  flywheel plan briefs/
"""

import argparse

from flywheel.cli._output import show, show_json
from flywheel.cli._session import in_factory

GROUP = "Start here"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("briefs", nargs="+", metavar="BRIEF", help="a .txt or .md file, or a folder of them")
    add("--session", default="", help="the planner's session (default: $FLYWHEEL_SESSION)")
    add("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> int:
    from pathlib import Path

    from flywheel.factory.plan import plan

    sources = [Path(name) if Path(name).exists() else Path(args.dir, name) for name in args.briefs]
    result = in_factory(args, lambda factory: plan(factory, sources))
    if args.json:
        show_json(result)
        return 0
    for task in result.planned:
        show(f"{task} planned")
    if result.unchanged:
        show(f"{len(result.unchanged)} unchanged")
    if result.planned:
        show("Next: flywheel run --all --land")
    return 0
