"""How work flowed in a window of time. A span belongs to the window in which it ends."""

import math
from collections import Counter
from statistics import median

from msgspec import Struct

from flywheel.ledger import SECOND, State, instant
from flywheel.protocol.history import History
from flywheel.protocol.pauses import LIMITED
from flywheel.protocol.readings import passed

_DAY = 86400 * SECOND
_SPANS = ("lead", "cycle", "queue", "attempt", "limit_wait", "gate")
_ENDS = {  # the spans that each kind ends
    "dispatched": ("queue", "limit_wait"),
    "finished": ("attempt",),
    "landed": ("lead", "cycle"),
}


class Times(Struct):
    """Seconds."""

    count: int
    median: float
    p90: float
    total: float


class Metrics(Struct, kw_only=True):
    days: float
    landed: int
    landed_per_day: float
    in_progress: int  # now
    attempts: int
    corrections: int
    rate_limits: int
    gate_pass_rate: float | None
    cost: float
    cost_per_landed: float | None
    times: dict[str, Times]


class Flow:
    def __init__(self, start: int, end: int) -> None:
        self._start, self._end = start, end
        self._counts: Counter[str] = Counter()
        self._spans: dict[str, list[float]] = {name: [] for name in _SPANS}
        self._cost = 0.0

    def count(self, history: History) -> None:
        marks: dict[str, int] = {}  # when each span that is still open began
        for event in history:
            at = instant(event.ts)
            ended = {name: marks.pop(name) for name in _ENDS.get(event.kind, ()) if name in marks}
            if event.kind == "planned":
                marks.setdefault("lead", at)
                marks["queue"] = at
            elif event.kind == "dispatched":
                marks.setdefault("cycle", at)
                marks["attempt"] = at
            elif event.kind == "finished" and event.reason == LIMITED:
                marks["limit_wait"] = at
            if not self._start <= at <= self._end:
                continue
            for name, began in ended.items():
                self._spans[name].append(max(at - began, 0) / SECOND)
            self._cost += event.cost
            self._counts[event.kind] += 1
            if event.kind == "validated":
                self._counts["green"] += passed(event)
                self._spans["gate"].append(event.duration_ms / 1000)
            elif event.kind == "dispatched":
                self._counts["corrections"] += event.attempt[:1] == "c"
            elif event.kind == "finished":
                self._counts["limits"] += event.reason == LIMITED

    def metrics(self, state: State) -> Metrics:
        counts, days = self._counts, (self._end - self._start) / _DAY
        begun = (unit for unit in state.open_units() if unit.attempts and not unit.delivered)
        return Metrics(
            days=days,
            landed=counts["landed"],
            landed_per_day=round(counts["landed"] / days, 2),
            in_progress=sum(u.status not in ("planned", "withdrawn", "rejected") for u in begun),
            attempts=counts["dispatched"],
            corrections=counts["corrections"],
            rate_limits=counts["limits"],
            gate_pass_rate=ratio(counts["green"], counts["validated"]),
            cost=round(self._cost, 6),
            cost_per_landed=ratio(self._cost, counts["landed"]),
            times={name: _times(sorted(spans)) for name, spans in self._spans.items() if spans},
        )


def ratio(part: float, whole: float) -> float | None:
    return round(part / whole, 6) if whole else None


def _times(ordered: list[float]) -> Times:
    figures = (median(ordered), ordered[math.ceil(len(ordered) * 0.9) - 1], sum(ordered))
    return Times(len(ordered), *(round(figure, 3) for figure in figures))
