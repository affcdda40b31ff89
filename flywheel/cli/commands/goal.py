"""Keep goals, and see how far their units have got.

`add` and `set` record a goal; `set` replaces only what it is given. A unit serves a goal when
the goal requires it, or when it was planned with --goal.

Example:
  flywheel goal add v2 --title 'Ship version 2' --accept 'make e2e'
  flywheel goal show v2
"""

import argparse
from typing import TYPE_CHECKING

from flywheel.cli._output import show, show_json, show_result
from flywheel.cli._session import in_factory
from flywheel.errors import UsageError

if TYPE_CHECKING:
    from flywheel.protocol.goals import Progress

GROUP = "Plan"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", choices=("add", "set", "list", "show"))
    add("name", nargs="?", default="", metavar="ID")
    add("--id", default="", help="the ID; a bare word after `add` is then the title")
    add("--title", default="", help="what the goal is, in a line")
    add("--accept", action="append", metavar="CMD", help="a command that shows it met; repeatable")
    add("--require", action="append", metavar="TASK", help="a unit that it needs; repeatable")
    add("--status", choices=("active", "met", "failed", "abandoned"))
    add("--session", default="", help="the lead's session (default: $FLYWHEEL_SESSION)")
    add("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> int:
    name = args.id or args.name
    if not name and args.action != "list":
        raise UsageError("name the goal", fix=f"flywheel goal {args.action} ID")
    given = {
        "title": args.title or (args.id and args.name),
        "acceptance": tuple(args.accept or ()),
        "required": tuple(",".join(args.require or ()).replace(",", " ").split()),
        "status": args.status,
    }
    fields = {key: value for key, value in given.items() if value}
    if args.action in ("list", "show"):
        if fields:
            raise UsageError(f"goal {args.action} changes nothing", fix="use `flywheel goal set`")
        return _report(args, name)
    if args.action == "set" and not fields:
        raise UsageError("nothing to set", fix="add --status, --title, --accept or --require")

    from flywheel.factory.goals import add_goal, set_goal

    verb = add_goal if args.action == "add" else set_goal
    goal = in_factory(args, lambda factory: verb(factory, name, **fields))
    show_result(args, goal, f"goal {goal.id} is {goal.status}")
    return 0


def _report(args: argparse.Namespace, name: str) -> int:
    from msgspec.structs import asdict

    from flywheel.ledger import Reader
    from flywheel.paths import Paths
    from flywheel.protocol.goals import progress, require_goal

    state = Reader(Paths.find(args.dir).home).state
    found = progress(state)
    chosen = [found[require_goal(state, name).id]] if name else list(found.values())
    if args.json:
        rows = [asdict(p.goal) | {"units": p.units, "delivered": p.delivered} for p in chosen]
        show_json(rows[0] if args.action == "show" else rows)
    elif args.action == "show":
        show(_line(chosen[0]))
        for command in chosen[0].goal.acceptance:
            show(f"  accept: {command}")
        for task, status in chosen[0].units.items():
            show(f"  {task}: {status}")
    else:
        show("\n".join(map(_line, chosen)) or "no goals")
    return 0


def _line(progress: "Progress") -> str:
    goal, units, delivered = progress
    return f"{goal.id}  {goal.status}  {delivered}/{len(units)} delivered  {goal.title}"
