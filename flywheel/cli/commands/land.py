"""Land a passed unit through the merge queue, or record a landing that you made.

Example:
  flywheel land parser --merge
  flywheel land parser --commit 4f2a9c1
"""

import argparse
from typing import TYPE_CHECKING

from flywheel.cli._flags import flag
from flywheel.cli._session import in_factory, session_of
from flywheel.errors import UsageError

if TYPE_CHECKING:
    from flywheel.factory.context import Factory

GROUP = "Measure and land"

# The flags that go with each way of landing.
_TAKES = {
    "merge": ("onto", "note", "allow_untriaged", "by_lead", "reason"),
    "commit": ("exception", "note", "allow_untriaged", "by_lead", "reason"),
    "correct": ("reason",),
}
_NEEDS = {"by_lead": ("reason",), "exception": ("session",), "correct": ("reason", "session")}


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task")
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--merge", action="store_true", help="merge, measure and move the target")
    add("--commit", metavar="SHA", help="record that you landed the unit as this commit")
    add("--correct", metavar="SHA", help="supersede a landing that names the wrong commit")
    add = parser.add_argument
    add("--onto", default="", metavar="BRANCH", help="the target of --merge")
    add("--exception", default="", metavar="EVIDENCE", help="record --commit without a pass")
    add("--allow-untriaged", default="", metavar="REASON", help="land over untriaged signals")
    add("--by-lead", action="store_true", help="the lead wrote the change, not an agent")
    add("--reason", default="", help="why, for --by-lead and --correct")
    add("--note", default="")
    add("--session", default="", help="the lead's session (default: $FLYWHEEL_SESSION)")


def run(args: argparse.Namespace) -> int:
    args.session = session_of(args)
    _check_flags({name for name, value in vars(args).items() if value and str(value).strip()})
    in_factory(args, lambda factory: _land(factory, args))
    return 0


def _check_flags(given: set[str]) -> None:
    fix = "see `flywheel land --help`"
    if not (way := next(iter(given.intersection(_TAKES)), None)):
        raise UsageError("the commit is empty", fix=fix)
    if idle := given.intersection({"onto", *_TAKES["commit"]}) - {*_TAKES[way]}:
        raise UsageError(f"{flag(min(idle))} does not go with {flag(way)}", fix=fix)
    for name in given.intersection(_NEEDS):
        if missing := [flag(needed) for needed in _NEEDS[name] if needed not in given]:
            raise UsageError(f"{flag(name)} needs {' and '.join(missing)}", fix=fix)
    if "reason" in given and given.isdisjoint(("by_lead", "correct")):
        raise UsageError("--reason is for --by-lead or --correct", fix="use --note")


async def _land(factory: "Factory", args: argparse.Namespace) -> None:
    from flywheel.factory.landing.by_hand import correct_landing, land_commit

    if args.correct:
        await correct_landing(factory, args.task, args.correct, reason=args.reason)
        return
    notes = (args.by_lead and f"lead-implemented: {args.reason}", args.note)
    shared = {
        "note": "; ".join(filter(None, notes)),
        "by_lead": args.by_lead,
        "allow_untriaged": args.allow_untriaged.strip(),
    }
    if args.merge:
        from flywheel.factory.landing.merge import land_by_merge

        await land_by_merge(factory, args.task, onto=args.onto, **shared)
    else:
        exception = args.exception.strip()
        await land_commit(factory, args.task, args.commit, exception=exception, **shared)
