"""The andon: everything that needs a person's attention, from the ledger alone."""

from typing import NamedTuple

from flywheel.config import Duration, parse_duration
from flywheel.ledger import SECOND, Event, State, Unit, instant, is_sent_back
from flywheel.protocol import history as past
from flywheel.protocol.findings import blocking, by_owns
from flywheel.protocol.given_up import given_up
from flywheel.protocol.groups import groups, open_in_group
from flywheel.protocol.history import History
from flywheel.protocol.pauses import LIMITED, suspension
from flywheel.protocol.readings import NO_CHANGE, Readings

_NAMED_BY_THEIR_REASON = (LIMITED, "abandoned-job", "suspended", "stalled", "silent")
_SQUASHED = "was squash-merged"  # in the note of an owns check

_NO_WRITES = "it changed none of the files it owns"
_DENIED = "a tool call was denied"
_IN_WORDS = {
    "stop": _DENIED,  # the only way in which a clean end is blocked
    "length": "its agent ran out of output tokens",
    "abandoned-job": "its agent left a background job behind",
    LIMITED: "its agent met a rate limit",
}
_RESUME = "flywheel run {} --resume"
_REMEDIES = {
    **dict.fromkeys((LIMITED, "abandoned-job", "suspended", "cut-off", "lost"), _RESUME),
    **dict.fromkeys(("failed", "stalled", "silent", "no-writes"), "flywheel logs {}"),
    "failed-dirty": "flywheel diff {}",
    "stacked": "flywheel rebase {}",
    "needs-correction": f"{_RESUME} --delta FILE",
    "STALE": "flywheel controller",
}


class Alert(NamedTuple):
    subject: str  # a task, a group's task, `factory` or `health`
    state: str
    detail: str = ""
    findings: int = 0

    @property
    def remedy(self) -> str:
        """The command to type next."""
        if (self.subject, self.state) == ("factory", "suspended"):
            return "flywheel resume --session SESSION"
        return _REMEDIES.get(self.state, "flywheel explain {}").format(self.subject)


def andon(state: State, now: int) -> list[Alert]:
    """A suspension first, then units by id, groups, and stale health. `now` is nanoseconds."""
    alerts = [Alert("factory", "suspended", e.note) for e in filter(None, [suspension(state, now)])]
    left = given_up(state)
    for unit in sorted(state.open_units(), key=lambda unit: unit.id):
        alerts += unit_alerts(state, unit) or _hold(unit, left.get(unit.id, ""))
    for group in groups(state):
        if found := open_in_group(state, group.task):
            alerts.append(Alert(group.task, "group-open", found[0].event.title, len(found)))
    return [*alerts, *filter(None, [stale_health(state, now)])]


def stale_health(state: State, now: int) -> Alert | None:
    if (record := next(state.newest("health"), None)) and _is_stale(record, now):
        return Alert("health", "STALE", f"the controller is not recording {age(record.ts, now)}")
    return None


def unit_alerts(state: State, unit: Unit) -> list[Alert]:
    if unit.status in ("", "planned", "withdrawn", "rejected") or unit.delivered:
        return []
    task, history = unit.id, state.history(unit.id)
    alerts = []
    if name := run_state(unit, history):
        alerts.append(Alert(task, name, _NO_WRITES if name == "no-writes" else _why(history)))
    latest = past.last(history, "dispatched", "owns_checked", "rebased")
    if latest and latest.kind == "owns_checked" and _SQUASHED in latest.note:
        alerts.append(Alert(task, "stacked", latest.note))
    if found := blocking(history, state.history):
        header = past.effective_header(history, lambda path: None)
        sides = by_owns(found, header.owns if header else unit.owns)
        for name, side in zip(("review-open", "needs-owner"), sides, strict=True):
            alerts += [Alert(task, name, side[0].event.title, len(side))] if side else []
    return alerts or _shortfall(unit, history)


def _why(history: History) -> str:
    ending = past.last(
        past.since(history, "dispatched"), "finished", "lost", "blocked", "inspected"
    )
    if not ending:
        return _DENIED
    why = ending.note or _IN_WORDS.get(ending.reason, ending.reason)
    if ending.reason == "length" and ending.peak_reasoning:
        why += f" (peak reasoning {ending.peak_reasoning:,} tokens)"
    return why


def _shortfall(unit: Unit, history: History) -> list[Alert]:
    """The attempt ended well, but what it made was turned down."""
    latest = past.last(history, "dispatched", "owns_checked", "rebased", "inspected", "reviewed")
    if not latest or unit.in_flight:
        return []
    if unit.status == "needs-correction":
        return [Alert(unit.id, unit.status, latest.note)]
    if is_sent_back(latest):
        return [Alert(unit.id, "conflict" if latest.paths else "gates-failed", latest.note)]
    header = past.effective_header(history, lambda path: None)
    if latest.kind != "owns_checked" or not header or unit.status != "finished":
        return []
    if latest.reason == NO_CHANGE:
        return [Alert(unit.id, "no-writes", _NO_WRITES)]
    readings = Readings.of(history, header, latest.tree)
    name = "gates-failed" if readings.failed else "outside-owns" if latest.outside else ""
    return [Alert(unit.id, name, "; ".join(readings.shortfalls))] if name else []


def _hold(unit: Unit, given_up_because: str) -> list[Alert]:
    """Why a unit with nothing else wrong did not get on."""
    if given_up_because:
        return [Alert(unit.id, "held", given_up_because)]
    is_open = not (unit.status in ("withdrawn", "rejected") or unit.delivered or unit.in_flight)
    return [Alert(unit.id, "refused", unit.refused)] if is_open and unit.refused else []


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
