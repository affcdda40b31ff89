"""The andon: everything that needs a person's attention, from the ledger alone."""

from typing import NamedTuple

from flywheel.config import Duration, parse_duration
from flywheel.ledger import SECOND, Event, State, Unit
from flywheel.protocol import history as past
from flywheel.protocol.findings import blocking, by_owns
from flywheel.protocol.groups import groups
from flywheel.protocol.history import History
from flywheel.protocol.pauses import LIMITED, instant, suspension

_NAMED_BY_THEIR_REASON = (LIMITED, "abandoned-job", "suspended", "stalled", "silent")
_SQUASHED = "was squash-merged"  # in the note of an owns check


class Alert(NamedTuple):
    subject: str  # a task, a group's task, `factory` or `health`
    state: str
    detail: str = ""
    findings: int = 0


def andon(state: State, now: int) -> list[Alert]:
    """A suspension first, then units by id, groups, and stale health. `now` is nanoseconds."""
    alerts = [Alert("factory", "suspended", e.note) for e in filter(None, [suspension(state, now)])]
    for unit in sorted(state.open_units(), key=lambda unit: unit.id):
        alerts += unit_alerts(state, unit)
    alerts += (Alert(g.task, "group-open", findings=g.open) for g in groups(state) if g.open)
    if (record := next(state.newest("health"), None)) and _is_stale(record, now):
        detail = f"the controller is not recording {age(record.ts, now)}"
        alerts.append(Alert("health", "STALE", detail))
    return alerts


def unit_alerts(state: State, unit: Unit) -> list[Alert]:
    if unit.status in ("", "planned", "withdrawn", "rejected") or unit.delivered:
        return []
    task, history = unit.id, state.history(unit.id)
    alerts = [Alert(task, name, unit.reason) for name in filter(None, [run_state(unit, history)])]
    latest = past.last(history, "dispatched", "owns_checked", "rebased")
    if latest and latest.kind == "owns_checked" and _SQUASHED in latest.note:
        alerts.append(Alert(task, "stacked", latest.note))
    if found := blocking(history, state.history):
        header = past.effective_header(history, lambda path: None)
        sides = by_owns(found, header.owns if header else unit.owns)
        for name, side in zip(("review-open", "needs-owner"), sides, strict=True):
            alerts += [Alert(task, name, findings=len(side))] if side else []
    return alerts


def run_state(unit: Unit, history: History) -> str:
    """What is wrong with the unit's current attempt; "" if nothing is."""
    if unit.status in ("blocked", "lost"):
        return unit.status
    attempt = past.since(history, "dispatched")
    is_denied = any(event.signal == "permission-denied" for event in attempt)
    if unit.status != "finished" or not (finished := past.last(attempt, "finished")):
        return "blocked" if is_denied and unit.in_flight else ""
    if finished.reason in _NAMED_BY_THEIR_REASON:
        return finished.reason
    if finished.reason not in ("stop", ""):
        is_cut_off = finished.reason in ("length", "capped", "interrupted")
        return "failed-dirty" if finished.wrote else "cut-off" if is_cut_off else "failed"
    if is_denied:
        return "blocked"
    endings = (e for e in history if e.kind == "finished" and e.session == finished.session)
    return "" if not unit.owns or any(event.wrote for event in endings) else "no-writes"


def age(ts: str, now: int) -> Duration:
    return Duration(max(now - instant(ts), 0) // SECOND)


def _is_stale(record: Event, now: int) -> bool:
    try:
        limit = parse_duration(record.health.stale_after if record.health else "")
    except ValueError:
        return False  # its writer did not say
    return now - instant(record.ts) > limit * SECOND
