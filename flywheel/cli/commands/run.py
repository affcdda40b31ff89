"""Run agents on units, measure their work, and land it.

With one task and none of the wave's flags, this is a single attempt, and nothing is measured.
Otherwise it is a wave: each unit gets its own tree, an agent, its gates and corrections, and
with --land the merge queue. However a wave ends, the same command continues it.

Example:
  flywheel run --all -j 8 --land
"""

import argparse

from flywheel.cli._flags import at_least, duration, flag, given
from flywheel.cli._session import Interrupted, in_factory
from flywheel.cli._shipping import SHIPPING_FLAGS, shipping_arguments, shipping_options
from flywheel.errors import Exit, FlywheelError, Refusal, UsageError

GROUP = "Start here"

_OF_A_WAVE = (
    "all",
    "jobs",
    "land",
    "ship",
    "review",
    "corrections",
    "allow_untriaged",
    "allow_red_base",
    "dry_run",
    "json",
)
_OF_AN_ATTEMPT = ("resume", "delta", "increment", "workdir")


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("tasks", nargs="*", metavar="TASK")
    add("--worker", default="", help="a worker of the config (default: the first)")
    add("--model", default="", help="use this model in place of the worker's")
    add("--force-model", action="store_true", help="resume on a model that is not approved")
    add("--base", default="", metavar="REF", help="start new trees from here")
    add("--allow-overlap", action="store_true", help="run beside a unit that owns the same paths")
    add("--strict-brief", action="store_true", help="refuse a brief edited since it was planned")
    add("--notify", metavar="CMD", help="run this on return, with $FLYWHEEL_FINISHED set")
    add("--start-timeout", type=duration, metavar="DUR", help="for the agent's first output")
    add("--stall-timeout", type=duration, metavar="DUR", help="for any sign of life after that")
    add("--session", default="", help="the lead's session (default: $FLYWHEEL_SESSION)")

    add = parser.add_argument_group("a wave").add_argument
    add("--all", action="store_true", help="every unit that has work left")
    add(
        "-j", "--jobs", type=at_least(1), metavar="N", help="agents at once (default: max_parallel)"
    )
    add("--land", action="store_true", help="inspect and land green units")
    add("--review", action="store_true", help="have the panel review green units, and fix findings")
    add("--corrections", type=at_least(0), metavar="N", help="times a unit goes back (default: 1)")
    add("--allow-untriaged", metavar="REASON", help="land over a git-write signal too")
    add("--allow-red-base", action="store_true", help="set aside project gates that already fail")
    add("--dry-run", action="store_true", help="make the checks and show the order; start no agent")
    add("--json", action="store_true", help="print the summary as JSON")

    add = parser.add_argument_group("a wave that ships").add_argument
    add("--ship", action="store_true", help="like --land, but through pull requests")
    shipping_arguments(add)

    add = parser.add_argument_group("a single attempt").add_argument
    add("--worktree", action="store_true", help="work in a tree of its own, not in the checkout")
    add("--workdir", metavar="PATH", help="work in this existing tree, as it is")
    add("--increment", type=at_least(1), metavar="N", help="do only this increment of the brief")
    add("--resume", action="store_true", help="continue the unit's agent session")
    add("--delta", metavar="FILE", help="send this correction in place of the brief")


def run(args: argparse.Namespace) -> int:
    attempt, reason, code = "-", "error", int(Exit.ERROR)
    try:
        attempt, reason, code = _run(args)
        return code
    except FlywheelError as error:
        reason, code = _reason(error), error.exit_code
        raise
    finally:
        if args.notify:
            from flywheel.cli._notify import notify

            tasks = ",".join(args.tasks) or "all"
            notify(args.notify, f"{tasks} {attempt} reason={reason} exit={code:d}")


def _reason(error: FlywheelError) -> str:
    from flywheel.factory.attempts.draft import NoSession

    reasons: dict[type[FlywheelError], str] = {
        NoSession: "no-session",
        UsageError: "usage",
        Refusal: "refused",
        Interrupted: "interrupted",
    }
    return next((reason for kind, reason in reasons.items() if isinstance(error, kind)), "error")


def _run(args: argparse.Namespace) -> tuple[str, str, int]:
    """Returns the attempt, the reason and the exit code."""

    if bool(args.tasks) == args.all:
        raise UsageError("name some tasks, or give --all", fix="flywheel run --all --land")
    if args.ship and args.land:
        raise UsageError("--ship takes the place of --land", fix="give one of the two")
    if not args.ship and (idle := given(args, SHIPPING_FLAGS)):
        raise UsageError(f"{flag(idle[0])} is for --ship", fix="add that, or drop it")
    if len(args.tasks) == 1 and not given(args, _OF_A_WAVE):
        return _attempt(args)
    if misplaced := given(args, _OF_AN_ATTEMPT):
        typed = flag(misplaced[0])
        raise UsageError(f"{typed} is for a single attempt", fix=f"flywheel run TASK {typed}")
    code = _wave(args)
    return "-", "incomplete" if code else "complete", code


def _attempt(args: argparse.Namespace) -> tuple[str, str, int]:
    from pathlib import Path

    from flywheel.factory.attempts.draft import Request
    from flywheel.factory.attempts.run import run
    from flywheel.protocol.steps import exit_code

    request = Request(
        task=args.tasks[0],
        worker=args.worker,
        model=args.model,
        force_model=args.force_model,
        resume=args.resume,
        increment=args.increment or 0,
        strict_brief=args.strict_brief,
        delta=Path(args.dir, args.delta).resolve() if args.delta else None,
        worktree=args.worktree,
        workdir=Path(args.dir, args.workdir).resolve() if args.workdir else None,
        base=args.base,
        allow_overlap=args.allow_overlap,
        start_timeout=args.start_timeout,
        stall_timeout=args.stall_timeout,
    )
    ending = in_factory(args, lambda factory: run(factory, request))
    return ending.attempt, ending.reason, exit_code(ending)


def _wave(args: argparse.Namespace) -> int:
    from flywheel.cli._wave import wave
    from flywheel.factory.wave.options import Options

    options = Options(
        jobs=args.jobs or 0,
        land=args.land or args.ship,
        ship=shipping_options(args) if args.ship else None,
        corrections=Options.corrections if args.corrections is None else args.corrections,
        allow_untriaged=args.allow_untriaged or "",
        review=args.review,
        dry_run=args.dry_run,
        allow_red_base=args.allow_red_base,
        allow_overlap=args.allow_overlap,
        base=args.base,
        worker=args.worker,
        model=args.model,
        force_model=args.force_model,
        strict_brief=args.strict_brief,
        start_timeout=args.start_timeout,
        stall_timeout=args.stall_timeout,
    )
    return wave(args, args.tasks or None, options)
