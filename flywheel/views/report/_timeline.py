"""What each unit was doing when, and an axis on which a quiet day does not squash a busy night.

Times are nanoseconds since the epoch; places are percentages of the axis.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from heapq import heappop, heappush
from typing import NamedTuple

from flywheel.ledger import SECOND, Event, instant, is_sent_back, parse_ts
from flywheel.protocol import readings
from flywheel.protocol.history import History
from flywheel.protocol.pauses import LIMITED, MOST_MARGIN

_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)
_TICKS = 8
_LETTER_WIDTH = 1.15  # places, on the narrowest axis
_SHORTEST_BREAK = 60 * SECOND
# Each of these takes a unit out of the merge queue.
_ENDS_A_WAIT = ("landed", "rebased", "dispatched", "inspected", "planned", "withdrawn", "blocked")


class Span(NamedTuple):
    kind: str  # running, broken, limit, gates, red or queue
    start: int
    end: int
    label: str
    is_open: bool = False


def spans(history: History, now: int) -> list[Span]:
    found: list[Span] = []
    flying: dict[str, Event] = {}
    limited: Event | None = None
    passed: Event | None = None
    heard = 0  # an attempt with no finish ends here, as its loss may be noticed only days later
    for event in history:
        if (at := parse_ts(event.ts)) is None:
            continue
        if passed and event.kind in _ENDS_A_WAIT:
            if event.kind == "landed":
                found.append(Span("queue", instant(passed.ts), at, "in the merge queue"))
            elif is_sent_back(event):
                found.append(Span("red", instant(passed.ts), at, "sent back by the merge queue"))
            passed = None
        match event.kind:
            case "dispatched":
                found += [_limit(limited, at)] if limited else []
                found += (_attempt(sent, heard, "lost") for sent in flying.values())
                flying, limited = {event.attempt: event}, None
            case "finished" | "lost" if flying and event.attempt in ("", *flying):
                end, reason = (heard, "lost") if event.kind == "lost" else (at, event.reason)
                found.append(_attempt(flying.popitem()[1], end, reason))
                limited = event if reason == LIMITED else None
            case "started" | "worker_plan" | "no-plan" | "off-course" | "signal" | "report":
                heard = at
            case "validated":
                kind = "gates" if readings.passed(event) else "red"
                label = f"gate {event.gate}: {readings.describe(event)}"
                found.append(Span(kind, at - event.duration_ms * 1_000_000, at, label))
            case "inspected" if event.verdict == "pass":
                passed = event
            case "withdrawn" | "blocked" | "planned" | "landed":
                found += (_attempt(sent, heard, event.kind) for sent in flying.values())
                flying = {}
    found += (_attempt(sent, now, "running")._replace(is_open=True) for sent in flying.values())
    found += [_limit(limited, now)._replace(is_open=True)] if limited else []
    return [span for span in found if 0 <= span.start <= span.end]


def _attempt(sent: Event, end: int, reason: str) -> Span:
    start = instant(sent.ts)
    kind = "running" if reason in ("", "stop", "running", LIMITED) else "broken"
    return Span(kind, start, max(start, end), f"{sent.attempt} on {sent.model}: {reason or 'stop'}")


def _limit(finished: Event, resumed: int) -> Span:
    """Past the reset it is no longer the limit that a unit waits for."""
    reset = instant(finished.reset_at) + MOST_MARGIN if finished.reset_at else resumed
    return Span("limit", instant(finished.ts), min(resumed, reset), "waiting on a limit")


def packed(spans_of: Mapping[str, list[Span]]) -> list[list[str]]:
    """The units in as few lanes as will hold them without overlap. They come as they began."""
    lanes: list[list[str]] = []
    free_at: list[tuple[int, int]] = []  # a heap of times and lanes
    for task, own in spans_of.items():
        if free_at and free_at[0][0] <= own[0].start:
            _, lane = heappop(free_at)
        else:
            lane = len(lanes)
            lanes.append([])
        lanes[lane].append(task)
        heappush(free_at, (max(span.end for span in own), lane))
    return lanes


class Axis:
    """Linear within each busy stretch. A long time in which nothing happened is a narrow break."""

    def __init__(self, everything: Iterable[Span]) -> None:
        busy = _merged(_known_to_be_busy(list(everything)), 0)
        worked = sum(end - start for start, end in busy)
        self._stretches = _merged(busy, max(worked // 5, _SHORTEST_BREAK)) or [(0, 0)]
        self.busy = sum(end - start for start, end in self._stretches)
        count = len(self._stretches) - 1
        self.break_width = min(2, 20 / count) if count else 0
        self._scale = (100 - count * self.break_width) / max(self.busy, 1)
        self._starts = [start for start, _ in self._stretches]
        self._places = [0.0]
        for start, end in self._stretches[:-1]:
            self._places.append(self._places[-1] + (end - start) * self._scale + self.break_width)

    def place(self, time: int) -> float:
        index = max(bisect_right(self._starts, time) - 1, 0)
        start, end = self._stretches[index]
        return self._places[index] + (min(max(time, start), end) - start) * self._scale

    def breaks(self) -> Iterator[tuple[float, float]]:
        """Where each begins, and the seconds that it stands for."""
        for (_, end), start in zip(self._stretches, self._starts[1:], strict=False):
            yield self.place(end), (start - end) / SECOND

    def ticks(self) -> Iterator[tuple[float, str]]:
        wanted = self.busy / SECOND / _TICKS
        step = next((s for s in _STEPS if s >= wanted), round(wanted / 86400) * 86400) * SECOND
        clock = "%H:%M:%S" if step < 60 * SECOND else "%H:%M"
        free, day = 0.0, None
        for start, end in self._stretches:
            for time in (start, *range(start - start % step + step, end, step)):
                place, local = self.place(time), datetime.fromtimestamp(time // SECOND)
                label = f"{local:{clock if local.date() == day else f'%b %d {clock}'}}"
                after = place + (len(label) + 1) * _LETTER_WIDTH
                if free <= place and after <= 100:
                    yield place, label
                    free, day = after, local.date()


def _known_to_be_busy(everything: list[Span]) -> Iterator[tuple[int, int]]:
    """An attempt that never ended counts only as far as anything else went on."""
    latest = max((s.start if s.is_open else s.end for s in everything), default=0)
    first = min((s.start for s in everything), default=0)
    horizon = latest + max((latest - first) // 5, 10 * _SHORTEST_BREAK)
    return ((span.start, min(span.end, horizon)) for span in everything)


def _merged(stretches: Iterable[tuple[int, int]], gap: int) -> list[tuple[int, int]]:
    """Those that lie within `gap` of each other, joined."""
    merged: list[tuple[int, int]] = []
    for start, end in sorted(stretches):
        if merged and start - merged[-1][1] <= gap:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged
