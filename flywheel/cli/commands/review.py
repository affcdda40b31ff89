"""Have agents review a unit and its worker fix what they find, or give your own verdict.

With only a task, list its findings. `review calibrate --cases FILE [--panel [A,B]]` measures how
many known defects the reviewers find. Exit 1 while a blocking finding is open, or a panel is
incomplete.

Example:
  flywheel review parser --agent --panel --fix --session lead-1
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from flywheel.cli._flags import at_least, flag, given
from flywheel.cli._output import complain, show, show_json, show_result
from flywheel.cli._session import in_factory, required_session
from flywheel.errors import UsageError

if TYPE_CHECKING:
    from flywheel.protocol.findings import Finding

GROUP = "Review"

_OF_A_FIX = "rounds fix_worker worktree allow_overlap"
# The flag that chooses a form -> the others that the form takes. The first that is given counts.
_FORMS = {
    "cases": "agent worker panel personas sample seed main",
    "group": "agent worker base",
    "dismiss": "note",
    "verdict": "note model",
    "fix": f"agent worker panel round {_OF_A_FIX}",
    "agent": "worker panel round",
}


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task", nargs="?", default="")
    add("personas", nargs="?", help=argparse.SUPPRESS)  # what follows `calibrate --panel`
    add("--session", default="", help="who you are (default: $FLYWHEEL_SESSION)")
    add("--json", action="store_true", help="print the result as JSON")

    add = parser.add_argument_group("by agents").add_argument
    add("--agent", action="store_true", help="have an agent review the unit's tree")
    add("--panel", action="store_true", help="one agent for each member of review.panel")
    add("--worker", help="the worker of the config that reviews, without --panel")
    add("--round", type=at_least(1), metavar="N", help="number the round (default: the next)")
    add("--fix", action="store_true", help="send blocking findings back, and review again")
    add("--rounds", type=at_least(1), metavar="N", help="reviews at most, with --fix (default: 3)")
    add("--fix-worker", metavar="WORKER", help="who fixes (default: the one that built the unit)")
    add("--worktree", action="store_true", help="fix as `run --worktree` would")
    add("--allow-overlap", action="store_true", help="fix beside a unit that owns the same paths")
    add("--group", metavar="GOAL|tasks:A,B", help="review these units' work together")
    add("--base", metavar="REF", help="combine the group on this (default: the target branch)")

    add = parser.add_argument_group("by hand").add_argument
    add("--verdict", choices=("pass", "correct", "reject"), help="a pass runs the gates again")
    add("--model", help="record this as the reviewer")
    add("--dismiss", metavar="ID", help="close a finding; needs --note")
    add("--note")

    add = parser.add_argument_group("review calibrate").add_argument
    add("--cases", metavar="FILE", help="known defects of past commits")
    add("--sample", type=at_least(1), metavar="N", help="commits to review (default: all)")
    add("--seed", type=at_least(0), metavar="N", help="chooses the sample (default: 0)")
    add("--main", metavar="REF", help="the branch that the commits were made for")


def run(args: argparse.Namespace) -> int:
    form = _form(args)
    verbs = {"": _list, "cases": _calibrate, "group": _group, "dismiss": _dismiss, "verdict": _hand}
    return verbs.get(form, _agent)(args)


def _form(args: argparse.Namespace) -> str:
    typed = given(args, dict.fromkeys(" ".join([*_FORMS, *_FORMS.values()]).split()))
    form = next((name for name in _FORMS if name in typed), "")
    if args.personas and not (form == "cases" and args.panel):
        raise UsageError(f"unexpected argument {args.personas}", fix="name one task")
    if idle := [name for name in typed if name not in (form, *_FORMS.get(form, "").split())]:
        takers = [
            flag(name) for name, taken in reversed(_FORMS.items()) if idle[0] in taken.split()
        ]
        chosen = f"--{form}" if form else "a listing"
        raise UsageError(
            f"{flag(idle[0])} does not go with {chosen}",
            fix=f"drop it, or use it with {takers[0]}" if takers else "drop one of the two",
        )
    if form == "fix" and not args.agent:
        raise UsageError("--fix follows an agent's review", fix="add --agent")
    if args.panel and args.worker:
        raise UsageError("a panel's members have their own workers", fix="set them in review.panel")
    if (args.task == "calibrate") != (form == "cases") and form in ("", "cases"):
        raise UsageError(
            "calibration needs its cases", fix="flywheel review calibrate --cases FILE"
        )
    if bool(args.task) == (form == "group"):
        raise UsageError("name a task, or give --group", fix="flywheel review TASK --agent")
    return form


def _report(
    args: argparse.Namespace, found: "Sequence[Finding]", matrix: dict[str, str], **facts: object
) -> None:
    from flywheel.views.review import finding_lines, findings_document

    if args.json:
        show_json(facts | {"findings": findings_document(found), "panel": matrix})
    else:
        for line in finding_lines(found, matrix):
            show(line)


def _list(args: argparse.Namespace) -> int:
    from flywheel import config
    from flywheel.factory.facts import not_planned
    from flywheel.ledger import Reader
    from flywheel.paths import Paths
    from flywheel.protocol.groups import findings_of
    from flywheel.protocol.panel import latest_matrix

    paths = Paths.find(args.dir)
    state = Reader(paths.home).state
    if not (history := state.history(args.task)):
        raise not_planned(args.task)
    found = findings_of(state, args.task)
    tree, matrix = latest_matrix(history, config.load(paths.config).review)
    _report(args, found, matrix, task=args.task, tree=tree)
    if not (found or args.json):
        show(f"{args.task} has no findings")
    return 0


def _agent(args: argparse.Namespace) -> int:
    from flywheel.factory.review.unit import Options, by_agent

    options = Options(
        session=required_session(args, "a review"),
        panel=args.panel,
        worker=args.worker or "",
        round=args.round or 0,
        fix=args.fix,
        rounds=args.rounds or Options.rounds,
        fix_worker=args.fix_worker or "",
        worktree=args.worktree,
        allow_overlap=args.allow_overlap,
        tell=complain,
    )
    task = args.task
    end = in_factory(args, lambda factory: by_agent(factory, task, options))
    facts = {"task": task, "verdict": end.verdict, "tree": end.tree, "round": end.round}
    _report(args, end.findings, end.matrix, **facts, needs_owner=end.needs_owner)
    if not args.json:
        for name in end.needs_owner:
            show(f"needs-owner: {name} is outside the owns of {task}, so its worker cannot fix it")
        show(f"{task} review: {end.verdict} (round {end.round}, tree {end.tree[:7]})")
    return int(end.verdict != "pass")


def _group(args: argparse.Namespace) -> int:
    from flywheel.factory.review.group import review_group

    session, base, worker = required_session(args, "a review"), args.base or "", args.worker or ""
    review, found = in_factory(
        args, lambda f: review_group(f, args.group, session=session, base=base, worker=worker)
    )
    _report(args, found, {}, task=review.task, verdict=review.verdict, note=review.note)
    if not args.json:
        show(f"{review.task} review: {review.verdict} ({review.note})")
    return int(review.verdict != "pass")


def _hand(args: argparse.Namespace) -> int:
    from flywheel.factory.review.unit import by_hand

    session, model, note = required_session(args, "a review"), args.model or "", args.note or ""
    event = in_factory(
        args, lambda f: by_hand(f, args.task, args.verdict, session=session, model=model, note=note)
    )
    show_result(args, event, f"{event.task} reviewed: {event.verdict} (tree {event.tree[:7]})")
    return 0


def _dismiss(args: argparse.Namespace) -> int:
    from flywheel.factory.review.responses import dismiss

    session, why = required_session(args, "a dismissal"), args.note or ""
    event = in_factory(
        args, lambda f: dismiss(f, args.task, args.dismiss, session=session, why=why)
    )
    show_result(args, event, f"{event.finding} dismissed")
    return 0


def _calibrate(args: argparse.Namespace) -> int:
    from flywheel.factory.context import Factory
    from flywheel.factory.review.calibrate import Calibration, calibrate
    from flywheel.ledger import DIMENSIONS
    from flywheel.views.review import calibration_lines

    named = list(dict.fromkeys(args.personas.split(","))) if args.personas else []
    if unknown := [name for name in named if name not in DIMENSIONS]:
        raise UsageError(f"{unknown[0]!r} is no persona", fix=f"use {', '.join(DIMENSIONS)}")

    async def verb(factory: Factory) -> Calibration:
        panel = named or [member.persona for member in factory.config.review.panel]
        return await calibrate(
            factory,
            Path(args.dir, args.cases),
            dimensions=panel if args.panel else [""],
            worker=args.worker or "",
            sample=args.sample or 0,
            seed=args.seed or 0,
            main=args.main or "",
        )

    result = in_factory(args, verb)
    show_result(args, result, "\n".join(calibration_lines(result)))
    return 0
