"""What stops all work for a time: a suspension of the factory, and a rate limit on a model.

Times are nanoseconds since the epoch, on the wall clock.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile, islice, takewhile

from flywheel.config import Limits
from flywheel.ledger import SECOND, Event, State, format_ts, instant
from flywheel.protocol import history as past
from flywheel.protocol.history import History

_MINUTE = 60 * SECOND
_LOOK_BACK = 1000  # finishes

LIMITED = "rate-limited"
MOST_MARGIN = _MINUTE  # that is left after a reset


def suspension(state: State, now: int) -> Event | None:
    """The `suspended` event in force."""
    if not (latest := next(state.newest("suspended"), None)):
        return None
    if latest.until and instant(latest.until) <= now:
        return None
    thaw = next(state.newest("unsuspended"), None)
    return None if thaw and instant(thaw.ts) >= instant(latest.ts) else latest


@dataclass(frozen=True)
class Pause:
    model: str
    since: int
    until: int
    used: float = 0  # of the window, if the model is paused before the wall and not at it
    window: str = ""

    def __str__(self) -> str:
        why = f" ({self.used:.0%} of the {self.window or 'current'} window used)"
        return f"{self.model} paused until {format_ts(self.until)}{why if self.used else ''}"


def pause(state: State, limits: Limits, model: str, now: int) -> Pause | None:
    """A clean finish or a good probe shows that a limit has gone, whatever its reset said."""
    found = []
    for index, event in enumerate(islice(outcomes(state, model), _LOOK_BACK)):
        since = instant(event.ts)
        if not index and 0 < limits.rate_limit_pause_at <= event.limit_utilization:
            if not event.reset_at:
                until = instant(event.limit_reset_at)
                used, window = event.limit_utilization, event.limit_window
                found.append(Pause(model, since, until, used, window))
        if event.reset_at:
            found.append(Pause(model, since, instant(event.reset_at)))
        if event.reset_at or event.reason == "stop":
            break
    return max((p for p in found if p.until > now), key=lambda p: p.until, default=None)


def pauses(state: State, limits: Limits, now: int) -> list[Pause]:
    """Every paused model, by name."""
    return [found for model in state.models() if (found := pause(state, limits, model, now))]


def outcomes(state: State, model: str) -> Iterator[Event]:
    """The model's `finished` events since its latest good probe, newest first."""
    events = state.newest_outcomes(model)
    unprobed = takewhile(lambda e: (e.kind, e.reason) != ("probed", "ok"), events)
    return (event for event in unprobed if event.kind == "finished")


def limits_in_a_row(history: History) -> int:
    """How many of the unit's latest attempts a rate limit ended."""
    endings = [e for e in past.since(history, "planned") if e.kind == "finished"]
    return sum(1 for _ in takewhile(lambda e: e.reason == LIMITED, reversed(endings)))


@dataclass(frozen=True)
class Wake:
    """When to use a model again."""

    reset: int
    at: int  # a little later, as clocks differ and stated times are rounded
    stagger: float = 0  # seconds more, so that those who wait for one reset do not start as one


def wake_after(since: int, reset: int, rank: int = 0) -> Wake:
    """A minute's margin and five seconds a rank, or less in proportion when the wait is short."""
    margin = min(MOST_MARGIN, max(reset - since, 0) // 10)
    return Wake(reset, reset + margin, rank * max(margin / SECOND / 12, 0.25))


def wake(state: State, finished: Event) -> Wake:
    """When to resume the attempt that `finished` rate-limited. With no stated reset, back off."""
    since = instant(finished.ts)
    if not finished.reset_at:
        doublings = min(max(limits_in_a_row(state.history(finished.task)) - 1, 0), 6)
        reset = since + (_MINUTE << doublings)
        return Wake(reset, reset, wake_after(since, reset, _rank(state, finished)).stagger)
    return wake_after(since, instant(finished.reset_at), _rank(state, finished))


def _rank(state: State, finished: Event) -> int:
    """How many units met the same limit before this one."""

    def mark(event: Event) -> int:
        return instant(event.reset_at or event.ts)

    newest_first = islice(outcomes(state, finished.model), _LOOK_BACK)
    earlier = dropwhile(lambda event: event.task != finished.task, newest_first)
    same = (e for e in earlier if e.reason == LIMITED and abs(mark(e) - mark(finished)) < _MINUTE)
    return len({event.task for event in same} - {finished.task})
