"""Turn briefs, or a to-do list, into units of work.

A unit's id is its file's name without the suffix, or is made from its item's first line.
All of them are planned, or none. Planning again takes only what is new or edited, so to retry
a failed unit, edit its brief or its item and plan it again.

Example:
  flywheel plan --list TODO.md
  flywheel plan briefs/
"""

import argparse

from flywheel.cli._output import show, show_json
from flywheel.cli._session import in_factory
from flywheel.errors import UsageError

GROUP = "Start here"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("briefs", nargs="*", metavar="BRIEF", help="a .txt or .md file, or a folder of them")
    add("--list", metavar="FILE", help="a Markdown task list: one unit for each `- [ ]` item")
    add("--goal", default="", help="the goal that these units serve")
    add("--session", default="", help="the planner's session (default: $FLYWHEEL_SESSION)")
    add("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.cli._input import located

    if bool(args.briefs) == bool(args.list):
        raise UsageError("name some briefs, or give --list", fix="flywheel plan --list TODO.md")
    if args.list:
        from flywheel.factory.todo import plan_list

        items = located(args.list, args.dir)
        result = in_factory(args, lambda factory: plan_list(factory, items, goal=args.goal))
    else:
        from flywheel.factory.plan import plan

        sources = [located(name, args.dir) for name in args.briefs]
        result = in_factory(args, lambda factory: plan(factory, sources, goal=args.goal))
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
