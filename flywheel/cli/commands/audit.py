"""Check units again from an independent session, or check a release.

A unit's gates run again in a clean copy, and its record is verified. Exits 5 on a nonconformance
or a failed release, and 8 if the answer is out of reach.

Examples:
  flywheel audit parser --session auditor-1
  flywheel audit --sample 0.2 --session auditor-1
  flywheel audit --release v1.2.0 --artifact dist/tool --session auditor-1
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from flywheel.cli._flags import flag, given
from flywheel.cli._output import complain, progress, show, show_json, show_result
from flywheel.cli._session import in_factory, required_session
from flywheel.errors import Exit, FlywheelError, UsageError

if TYPE_CHECKING:
    from flywheel.factory.audit.units import Audit
    from flywheel.factory.context import Factory

GROUP = "Review"

_CHOICES = ("task", "sample", "first_article", "wave", "release")
_OF_A_RELEASE = ("prev", "artifact", "checksums", "notes", "calibration", "min_recall")
# flag -> the flags of which it needs one
_NEEDS = dict.fromkeys(_OF_A_RELEASE, ("release",)) | {
    "checksums": ("artifact",),
    "min_recall": ("calibration",),
    "seed": ("sample",),
    "list": _CHOICES[1:4],
    "note": _CHOICES[:4],
    "workdir": _CHOICES[:4],
}


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task", nargs="?")
    add("--sample", type=_share, metavar="RATE", help="this share of the units that --wave takes")
    add("--first-article", action="store_true", help="one unit of each worker line not yet cleared")
    add("--wave", action="store_true", help="every passed or landed unit that has had no audit")
    add("--session", default="", help="who you are (default: $FLYWHEEL_SESSION)")
    add("--seed", type=int, help="draw the same sample again")
    add("--list", action="store_true", help="only print the units that would be audited")
    add("--note")
    add("--workdir", type=Path, help="audit this working tree in place of the unit's")
    add("--json", action="store_true", help="print the result as JSON")
    add = parser.add_argument_group("a release").add_argument
    add("--release", metavar="VERSION", help="audit the release with this tag")
    add("--prev", metavar="VERSION", help="the release before it (default: the nearest tag)")
    add("--artifact", type=Path, metavar="FILE", help="what was published; a program in it is run")
    add("--checksums", type=Path, metavar="FILE", help="its published sha256 sums")
    add("--notes", type=Path, metavar="FILE", help="release notes (default: the changelog's entry)")
    add("--calibration", type=Path, metavar="FILE", help="a report of the reviewers' recall")
    add("--min-recall", type=_share, metavar="RATE", help="the least recall that passes")


def _share(text: str) -> float:
    if not 0 <= (value := float(text)) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1")
    return value


def run(args: argparse.Namespace) -> int:
    typed = set(given(args, [*_CHOICES, *_NEEDS]))
    if len(typed.intersection(_CHOICES)) != 1:
        raise UsageError("say what to audit", fix=f"give one of {_spelt(*_CHOICES)}")
    for key in sorted(typed & _NEEDS.keys()):
        if typed.isdisjoint(_NEEDS[key]):
            raise UsageError(f"{_spelt(key)} needs {_spelt(*_NEEDS[key])}", fix="add or drop it")
    if not args.list:
        required_session(args, "an audit")
    if "release" in typed:
        return _release(args)
    return in_factory(args, lambda factory: _units(factory, args))


def _spelt(*keys: str) -> str:
    return " | ".join("TASK" if key == "task" else flag(key) for key in keys)


async def _units(factory: "Factory", args: argparse.Namespace) -> int:
    import random

    from flywheel.factory.audit.units import audit
    from flywheel.protocol import audits

    state, result = factory.state, dict[str, object]()
    if args.task is not None:
        tasks = [args.task]
    elif args.first_article:
        tasks = audits.first_articles(state)
    else:
        tasks = audits.unaudited(state, audits.accepted(state))
    if args.sample is not None:
        seed = result["seed"] = random.randrange(10**6) if args.seed is None else args.seed
        complain(f"sampling {len(tasks)} units with --seed {seed}")
        tasks = audits.sample(tasks, args.sample, seed)
    result["selected"] = tasks
    if args.list or not tasks:
        text = "\n".join(tasks) or "no unit is due for an audit"
        show_result(args, result | {"audits": []}, text)
        return Exit.OK

    code: int = Exit.OK
    done = []
    async for task, outcome in audit(factory, tasks, note=args.note or "", workdir=args.workdir):
        if isinstance(outcome, FlywheelError):
            complain(f"flywheel audit: {task}: {outcome}")
            code = max(code, outcome.exit_code)
            continue
        done.append(outcome)
        code = max(code, Exit.GATES if outcome.findings else Exit.OK)
        if not args.json:
            progress(_text(outcome))
    if args.json and (args.task is None or done):
        show_json(result | {"audits": done} if args.task is None else done[0])
    return code


def _text(audit: "Audit") -> str:
    from flywheel.protocol.readings import passed

    lines = [f"{audit.task} audited: {audit.verdict} (tree {audit.tree[:7]})", *audit.findings]
    return "\n  ".join(lines + [f"see {gate.path}" for gate in audit.gates if not passed(gate)])


def _release(args: argparse.Namespace) -> int:
    from flywheel.factory.audit.release import FAIL, INCONCLUSIVE, Release, audit_release

    options = {key: value for key in _OF_A_RELEASE if (value := getattr(args, key))}
    release = Release(version=args.release, **options)
    result = in_factory(args, lambda factory: audit_release(factory, release))
    if args.json:
        show_json(result)
    else:
        for check in result.checks:
            show(f"{check.status.upper():13}{check.name}: {check.detail}")
        show(f"{result.version} audited: {result.verdict}")
    return {FAIL: Exit.GATES, INCONCLUSIVE: Exit.INCONCLUSIVE}.get(result.verdict, Exit.OK)
