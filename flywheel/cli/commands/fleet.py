"""See several repositories at once.

The list is kept in flywheel/fleet.json in your config folder, or in $FLYWHEEL_FLEET.

Example:
  flywheel fleet add ~/src/shop --name shop
  flywheel fleet status
"""

import argparse
import time

from flywheel.cli._flags import duration
from flywheel.cli._output import show_result
from flywheel.errors import UsageError

GROUP = "Watch"

_EMPTY = "The fleet is empty. Add a repository with `flywheel fleet add PATH`."


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", choices=("add", "remove", "list", "status"))
    add("target", nargs="?", default="", metavar="PATH|NAME", help="to add, or to remove")
    add("--name", default="", help="add it under this name (default: its folder's)")
    add("--all", action="store_true", help="give idle worktrees' ledgers a row each")
    add("--idle-after", type=duration, default=72 * 3600, metavar="DUR", help="(default: 72h)")
    add("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.operate.fleet import add_root, remove_root, roots
    from flywheel.views.fleet import fleet_lines, fleet_rows
    from flywheel.views.text import columns

    if args.target and args.action in ("list", "status"):
        raise UsageError(f"{args.action} takes no name", fix=f"flywheel fleet {args.action}")
    data: object
    if args.action == "add":
        data = root = add_root(args.target or args.dir, args.name)
        text = f"added {root.name}: {root.path}"
    elif args.action == "remove":
        if not args.target:
            raise UsageError("name what to remove", fix="see `flywheel fleet list`")
        data = root = remove_root(args.target)
        text = f"removed {root.name} from the fleet; its files are untouched"
    elif args.action == "list":
        data = known = roots()
        text = "\n".join(columns((root.name, root.path) for root in known)) or _EMPTY
    else:
        now = time.time_ns()
        data = rows = fleet_rows(roots(), now, idle_after=None if args.all else args.idle_after)
        text = "\n".join(fleet_lines(rows, now)) if rows else _EMPTY
    show_result(args, data, text)
    return 0
