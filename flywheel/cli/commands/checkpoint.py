"""List, show, restore or drop the snapshots of unfinished work.

An attempt is checkpointed when it ends uncleanly, and every limits.checkpoint_every while it runs
in its own tree. Without ATTEMPT, the unit's newest checkpoint is meant.

Example:
  flywheel checkpoint restore parser r1
"""

import argparse
from typing import TYPE_CHECKING

from flywheel.cli._output import show_result
from flywheel.cli._session import in_factory
from flywheel.errors import UsageError

if TYPE_CHECKING:
    from flywheel.factory.context import Factory

GROUP = "Operate"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", choices=("list", "diff", "restore", "drop"))
    add("task", nargs="?", default="")
    add("attempt", nargs="?", default="")
    add("--force", action="store_true", help="restore over uncommitted changes")
    add("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> int:
    if args.action == "list" and args.attempt:
        raise UsageError("list takes no attempt", fix=f"flywheel checkpoint list {args.task}")
    if args.action != "list" and not args.task:
        raise UsageError("name a task", fix=f"flywheel checkpoint {args.action} TASK [ATTEMPT]")
    data, text = in_factory(args, lambda factory: _act(factory, args))
    show_result(args, data, text)
    return 0


async def _act(factory: "Factory", args: argparse.Namespace) -> tuple[object, str]:
    from dataclasses import asdict

    from flywheel.factory import checkpoints
    from flywheel.views.text import visible

    if args.action == "list":
        found = await checkpoints.checkpoints(factory, args.task)
        lines = (f"{one.task} {one.attempt} {one.commit[:12]} {one.taken_at}" for one in found)
        return found, "\n".join(lines) or "no checkpoints"

    one = await checkpoints.find(factory, args.task, args.attempt)
    name = f"{one.task} {one.attempt} ({one.commit[:12]})"
    if args.action == "diff":
        patch = await checkpoints.diff(factory, one)
        return asdict(one) | {"diff": patch}, visible(patch).removesuffix("\n")
    if args.action == "restore":
        paths = await checkpoints.restore(factory, one, force=args.force)
        return asdict(one) | {"paths": paths}, f"restored {name}: {', '.join(paths)}"
    await checkpoints.drop(factory, one)
    return one, f"dropped {name}"
