"""One unit's row, and the fold of its events into it."""

from msgspec import Struct

from flywheel.ledger._events import Event, Strings
from flywheel.ledger._time import parse_ts

IN_FLIGHT = ("dispatched", "running")

# The status that a kind, or a kind and its verdict, puts a unit in. Nothing else changes a status,
# and a status depends on no other unit's events.
_STATUS = {
    ("planned", ""): "planned",
    ("dispatched", ""): "dispatched",
    ("started", ""): "running",
    ("finished", ""): "finished",
    ("inspected", "pass"): "passed",
    ("inspected", "rework"): "needs-correction",
    ("inspected", "scrap"): "rejected",
    ("inspected", "escalate"): "blocked",
    ("reviewed", "pass"): "passed",
    ("reviewed", "correct"): "needs-correction",
    ("reviewed", "reject"): "rejected",
    ("blocked", ""): "blocked",
    ("withdrawn", ""): "withdrawn",
    ("lost", ""): "lost",
    ("landed", ""): "landed",
}
_RANK = {
    kind: rank
    for rank, kind in enumerate(
        "planned amended dispatched started worker_plan finished report validated owns_checked"
        " inspected reviewed blocked withdrawn lost excepted landed".split()
    )
}
_GOES_STALE = frozenset("started worker_plan report finished validated owns_checked lost".split())
_NEVER = 2**63 - 1


class Unit(Struct, array_like=True, gc=False):
    """What the ledger says of one task. The fields down to `refused` are its row in state.json."""

    id: str
    status: str = ""
    session: str = ""
    model: str = ""
    attempt: str = ""
    stale: Strings = ()
    rc: int | None = None
    verdict: str = ""
    reason: str = ""
    brief: str = ""
    needs: Strings = ()
    owns: Strings = ()
    increment: int = 0
    attempts: int = 0
    updated_at: str = ""
    refused: str = ""

    current: str = ""  # the attempt last dispatched; `attempt` also follows other kinds
    workdir: str = ""  # where that attempt ran, if not in the root
    planned_at: str = ""  # the first plan
    cost: float = 0.0
    faults: Strings = ()  # how that attempt ended badly, and what its latest readings found
    reset_at: str = ""  # of the rate limit that ended it
    folded_to: tuple[int, int] = (-1, 0)  # the `moment` of the last event folded in

    @property
    def in_flight(self) -> bool:
        return self.status in IN_FLIGHT

    @property
    def delivered(self) -> bool:
        """Landed, or passed with nothing to land."""
        return self.status == "landed" or (self.status == "passed" and not self.owns)


def moment(event: Event) -> tuple[int, int]:
    """Where an event falls among its unit's: by time, then by the rank of its kind."""
    ns = parse_ts(event.ts)
    return _NEVER if ns is None else min(max(ns, 0), _NEVER), _RANK.get(event.kind, 0)


def status_after(event: Event) -> str:
    """The status that `event` sets, or "" if it sets none."""
    if event.kind == "reviewed" and event.verdict == "pass" and event.adapter:
        return ""  # an agent reads, but only the gauges pass a unit
    return _STATUS.get((event.kind, "")) or _STATUS.get((event.kind, event.verdict), "")


def is_sent_back(event: Event) -> bool:
    """Whether a landing turned the unit down. A rebase that the lead asked for is no fault."""
    return event.kind == "rebased" and event.cause == "merge"


def fold(unit: Unit, event: Event) -> None:
    kind = event.kind
    unit.cost += event.cost
    if kind in _GOES_STALE and event.attempt and unit.current and event.attempt != unit.current:
        unit.stale += (f"{kind} {event.attempt}",)
        return

    was_delivered = unit.delivered
    unit.status = status_after(event) or unit.status
    if kind == "planned":
        if was_delivered:
            unit.workdir = ""  # its tree may be another unit's by now
        unit.planned_at = unit.planned_at or event.ts
        unit.session = unit.model = unit.attempt = unit.verdict = unit.reason = ""
        unit.stale, unit.rc = (), None
    if kind == "planned" or (kind == "amended" and not event.attempt):
        unit.brief, unit.needs, unit.owns = event.brief, event.needs, event.owns
    elif kind == "dispatched":
        unit.attempts += 1
        unit.increment, unit.refused = event.increment, ""
        unit.current, unit.workdir = event.attempt or unit.current, event.workdir
    elif kind == "dispatch_refused":
        unit.refused = f"{event.rule}: {event.note}"
    elif kind in ("started", "finished"):
        unit.session = event.session or unit.session

    unit.faults = _faults_after(unit.faults, event)
    if kind in ("planned", "dispatched", "finished"):
        unit.reset_at = event.reset_at
    unit.model = event.model or unit.model
    unit.attempt = event.attempt or unit.attempt
    unit.reason = event.reason or unit.reason
    if event.rc is not None:
        unit.rc = event.rc
    if kind != "audited":
        unit.verdict = event.verdict or unit.verdict
    unit.updated_at = event.ts


def _faults_after(faults: Strings, event: Event) -> Strings:
    """Enough for a summary to say what is wrong, without reading any history."""
    match event.kind:
        case "planned" | "dispatched":
            return ()
        case "finished":
            return () if event.reason in ("", "stop") else (event.reason,)
        case "inspected" if event.verdict == "pass":
            return ()
        case "rebased":
            return ("sent back by the merge queue",) if is_sent_back(event) else ()
        case "validated":
            found = {f"gate {event.gate} failed": event.rc != 0 or bool(event.reason)}
        case "owns_checked":
            found = {"outside its owns": bool(event.outside), "no change": bool(event.reason)}
        case _:
            return faults
    kept = (fault for fault in faults if fault not in found)
    return (*kept, *(fault for fault, holds in found.items() if holds))
