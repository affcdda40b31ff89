"""Append an event to the ledger by hand.

Readings, finishes and landings are refused: only the commands that measure them write them.

Example:
  flywheel log --kind withdrawn --task parser --note 'no longer needed'
"""

import argparse

from flywheel.cli._output import show
from flywheel.cli._session import in_factory
from flywheel.errors import UsageError

GROUP = "Ledger"

_KEYS = "task session model attempt reason verdict brief commit note base".split()
_NEEDED = {"withdrawn": ("task", "note"), "note": ("note",), "rebased": ("task", "base", "note")}


def arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True).add_argument
    what("--kind", help="the event's kind")
    what("--json", metavar="FILE", help="append these JSON lines, all or none; - is stdin")
    what("--shard", action="store_true", help="go over to one file for each task, for good")
    what("--reanchor", action="store_true", help="explain the chain's first break, with --note")
    add = parser.add_argument
    for key in _KEYS:
        add(f"--{key}", default="", help=f"the event's {key}")
    add("--rc", type=int, help="the event's exit status")
    add("--goal", default="", help="planned: the goal that the unit serves")
    add("--replan", action="store_true", help="planned: do not warn that the id is in use")
    add("--force", action="store_true", help="--reanchor: even if a record is missing")
    add("--no-state", action="store_true", help="leave state.json and flywheel.md as they are")


def run(args: argparse.Namespace) -> int:
    from flywheel.cli._input import read_batch
    from flywheel.factory.log import log, parse_batch, shard
    from flywheel.ledger import Event

    if args.goal and args.kind != "planned":
        raise UsageError("--goal is for --kind planned", fix="drop --goal")
    if args.replan and args.kind != "planned" and not args.json:
        raise UsageError("--replan is for --kind planned", fix="drop --replan")
    if args.force and not args.reanchor:
        raise UsageError("--force is for --reanchor", fix="drop --force")
    if args.reanchor:
        return _reanchor(args)
    if args.shard:
        show("the ledger is sharded" if in_factory(args, shard) else "it was sharded already")
        return 0
    if args.json:
        events = parse_batch(read_batch(args.json))
    else:
        for key in _NEEDED.get(args.kind, ()):
            if not getattr(args, key):
                raise UsageError(f"--kind {args.kind} needs --{key}", fix=f"add --{key}")
        keys = {key: getattr(args, key) for key in _KEYS}
        events = [Event(kind=args.kind, rc=args.rc, goal_id=args.goal, **keys)]
    in_factory(args, lambda factory: log(factory, events, replan=args.replan))
    return 0


def _reanchor(args: argparse.Namespace) -> int:
    from flywheel.factory.reanchor import reanchor

    if args.task:
        raise UsageError("--reanchor is about the whole ledger", fix="drop --task")
    if not args.note.strip():
        raise UsageError("--reanchor must say why the chain broke", fix="add --note WHY")
    found = in_factory(args, lambda factory: reanchor(factory, args.note, force=args.force))
    show(f"acknowledged {found}")
    return 0
