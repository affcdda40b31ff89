"""The 48 kinds of event, and what each must carry to be appended.

Stored events are never validated: a reader takes any kind and any key.
"""

import re
from collections.abc import Iterator, Mapping

from flywheel.errors import FlywheelError
from flywheel.ledger._events import LARGEST, Event
from flywheel.ledger._time import instant, parse_ts

# kind -> the keys that it needs
_OF_A_TASK = {
    "planned": "",
    "amended": "",
    "dispatched": "",
    "dispatch_refused": "rule",
    "worktree_setup": "",
    "started": "",
    "worker_plan": "",
    "no-plan": "",
    "off-course": "",
    "signal": "signal",
    "finished": "",
    "report": "",
    "validated": "gate tree",
    "owns_checked": "",
    "gate_probed": "gate command rc",
    "inspected": "verdict",
    "reviewed": "verdict",
    "review_finding": "session severity title path",
    "finding_response": "finding verdict",
    "panel_scoped": "tree panel",
    "group_reviewed": "verdict",
    "audited": "verdict session",
    "blocked": "",
    "lost": "",
    "withdrawn": "note",
    "rebased": "base note",
    "excepted": "note session commit",
    "allow_untriaged": "note commit",
    "landed": "",
    "land_corrected": "note session commit",
    "shipped": "step result",
    "learning": "severity title observed evidence ask",
    "dismissed": "id note",
}
_OF_THE_FLOOR = {
    "staffed": "session",
    "lead_edit": "session",
    "goal": "goal",
    "session_start": "session",
    "session_command": "session note",
    "session_end": "session",
    "probed": "model reason",
    "sharded": "path",
    "note": "note",
}
_OF_NO_TASK = {
    "recovered": "note",
    "reanchored": "note file break_prev sha256 reason",
    "release_audited": "session version verdict checks",
    "health": "health",
    "suspended": "session",
    "unsuspended": "session",
}

KINDS: Mapping[str, list[str]] = {
    kind: keys.split() for kind, keys in (_OF_A_TASK | _OF_THE_FLOOR | _OF_NO_TASK).items()
}
FLOOR_KINDS = frozenset(_OF_THE_FLOOR | _OF_NO_TASK)
DIMENSIONS = ("correctness", "security", "tests", "errors", "cross-os", "contract", "docs")
GOAL_STATUSES = ("active", "met", "failed", "abandoned")

# kind -> key -> the values that it may have
_CHOICES = {
    "signal": {
        "signal": "no-plan off-course no-writes capped provider-error stalled silent"
        " failed-dirty git-write permission-denied"
    },
    "inspected": {"verdict": "pass rework scrap escalate"},
    "reviewed": {"verdict": "pass correct reject crashed", "category": " ".join(DIMENSIONS)},
    "review_finding": {"severity": "blocker major minor nit"},
    "finding_response": {"verdict": "fixed disputed"},
    "group_reviewed": {"verdict": "pass correct"},
    "audited": {"verdict": "conforms nonconformance"},
    "release_audited": {"verdict": "pass fail inconclusive"},
    "learning": {"severity": "P0 P1 P2", "scope": "flywheel project"},
    "shipped": {
        "step": "preflight commit merge-base gates push pr ci merge landed closed",
        "result": "ok skip fail",
    },
    "reanchored": {"reason": "reordered removed"},
    "sharded": {"path": ".flywheel/events.jsonl"},
}

# key -> the one kind that may carry it
_RESERVED = {
    "signal": "signal",
    "issue": "planned",
    "increment": "dispatched",
    "rule": "dispatch_refused",
    "uncommitted": "finished",
    "checkpoint": "finished",
    "scope": "learning",
    "step": "shipped",
    "result": "shipped",
    "version": "release_audited",
    "checks": "release_audited",
    "health": "health",
    "until": "suspended",
    "stop": "suspended",
}

_ID = re.compile(r"(?!\.\.?\Z)[A-Za-z0-9._][A-Za-z0-9._-]*")
_GRAMMARS = {
    "attempt": (re.compile(r"[rc][0-9]+"), "like r1 or c2"),
    "commit": (re.compile(r"[0-9a-fA-F]{7,64}"), "a commit id of 7 or more hex digits"),
    "id": (re.compile(r"L-[0-9]+"), "like L-01"),
}


class InvalidEvent(FlywheelError):
    """An event breaks the rules of its kind, and nothing was appended."""


def is_id(text: str) -> bool:
    """Whether `text` can name a task or a goal. `..` and `-x` cannot: ids become paths and args."""
    return _ID.fullmatch(text) is not None


def is_group(task: str) -> bool:
    return task.startswith("group:")


def validate(event: Event) -> None:
    if event.kind not in KINDS:
        raise InvalidEvent(f"unknown kind {event.kind!r}", fix=f"use one of {', '.join(KINDS)}")
    if problems := list(_problems(event)):
        raise InvalidEvent(
            f"invalid {event.kind} event: {'; '.join(problems)}", fix="correct it and try again"
        )


def _problems(event: Event) -> Iterator[str]:
    kind = event.kind
    if not event.task:
        if kind in _OF_A_TASK:
            yield "it needs a task"
    elif kind in _OF_NO_TASK:
        yield "it cannot have a task"
    elif not is_id(event.task.removeprefix("group:")):
        yield f"task {event.task!r} must be letters, digits, '.', '_' and (not first) '-'"

    for key in KINDS[kind]:
        if getattr(event, key) in (None, "", ()):
            yield f"it needs {key}"
    for key, choices in _CHOICES.get(kind, {}).items():
        if (value := getattr(event, key)) and value not in choices.split():
            yield f"{key} {value!r} is not one of {', '.join(choices.split())}"
    for key, owner in _RESERVED.items():
        if getattr(event, key) and kind != owner:
            yield f"only a {owner} event may carry {key}"
    for key, (grammar, expected) in _GRAMMARS.items():
        if (value := getattr(event, key)) and not grammar.fullmatch(value):
            yield f"{key} {value!r} is not {expected}"
    yield from _particular_problems(event)


def _particular_problems(event: Event) -> Iterator[str]:
    for stamp in (event.ts, event.until):
        if stamp and parse_ts(stamp) is None:
            yield f"{stamp!r} is not an RFC 3339 time, such as 2027-01-04T18:30:00Z"
    if not 0 <= instant(event.ts) < 2**63:  # the cache keeps nanoseconds in 64 bits
        yield f"ts {event.ts!r} is not between 1970 and 2262"
    if event.issue < 0 or event.increment < 0:
        yield "issue and increment count from 1"
    for key in ("cost", "rc", "increment"):
        if not abs(getattr(event, key) or 0) <= LARGEST:  # written so that NaN fails too
            yield f"{key} must be a number, and no larger than {LARGEST}"
    if event.source == "external" and not (event.evidence and event.commit and event.session):
        yield "an external reading needs evidence, commit and session"
    if event.goal and not (is_id(event.goal.id) and event.goal.status in GOAL_STATUSES):
        yield f"a goal needs a valid id and a status of {', '.join(GOAL_STATUSES)}"
    persona, _, dimension = event.persona.partition(":")
    if persona == "reviewer" and dimension not in ("", "integration", *DIMENSIONS):
        yield f"{dimension!r} is not a review persona"
    if event.verdict == "crashed" and not event.category:
        yield "a crashed review needs its category"
    if event.kind == "amended" and event.attempt and not (event.attempt[0] == "c" and event.note):
        yield "acknowledging a lost delta needs a correction attempt and a note"
