"""The limits on dispatching. Each function says what holds a new attempt back now, if anything.

Times are nanoseconds since the epoch, on the wall clock.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice, takewhile

from flywheel.config import Config, Limits, Line, Worker
from flywheel.errors import Refusal
from flywheel.ledger import SECOND, Header, State, format_ts, instant
from flywheel.protocol import history as past
from flywheel.protocol.owns import covers
from flywheel.protocol.pauses import LIMITED, outcomes, pause, suspension, wake_after

_MINUTE = 60 * SECOND


class Hold(Refusal):
    """A limit's refusal, which may pass by itself: at `until`, or when a running attempt ends."""

    def __init__(
        self,
        rule: str,
        problem: str,
        *,
        fix: str,
        until: int = 0,
        margin: int = 0,
        while_busy: bool = False,
    ) -> None:
        super().__init__(rule, problem, fix=fix)
        self.until, self.while_busy = until, while_busy
        self.clear_at = until + margin  # when one who waits should go on


@dataclass(frozen=True)
class Spend:
    cost: float = 0
    tokens: int = 0


def suspended(state: State, now: int) -> Hold | None:
    if not (event := suspension(state, now)):
        return None
    until, why = event.until and f" until {event.until}", event.note and f": {event.note}"
    return Hold(
        "suspended",
        f"the factory is suspended since {event.ts} by {event.session}{until}{why}",
        fix="flywheel resume --session SESSION",
        until=instant(event.until),
    )


def paused(state: State, limits: Limits, model: str, now: int) -> Hold | None:
    if not (found := pause(state, limits, model, now)):
        return None
    return Hold(
        "rate-limit",
        str(found),
        fix="run the same command after that, or choose another --model",
        until=found.until,
        margin=wake_after(found.since, found.until).at - found.until,
    )


def host_full(state: State, limits: Limits) -> Hold | None:
    if not limits.per_host:
        return None
    if (running := len(state.running())) < limits.per_host:
        return None
    return Hold(
        "limits",
        f"{running} attempt(s) are in flight, and limits.per_host is {limits.per_host}",
        fix="wait for one to end, or: flywheel config set limits.per_host N",
        while_busy=True,
    )


def over_budget(state: State, limits: Limits, running: Iterable[Spend] = ()) -> Hold | None:
    """The budget is the whole ledger's. `running` is what attempts in flight add to it."""
    budget, running = limits.budget, list(running)
    cost, tokens = sum(r.cost for r in running), sum(r.tokens for r in running)
    for key, cap, spent, more, show in (
        ("wave_cost_usd", budget.wave_cost_usd, state.cost, cost, "${:.4f}".format),
        ("wave_tokens", budget.wave_tokens, state.tokens.spent, tokens, "{} tokens".format),
    ):
        if cap and round(spent + more, 9) >= cap:
            is_spent = round(spent, 9) >= cap
            besides = "" if is_spent else ", running attempts account for the rest"
            return Hold(
                "budget",
                f"the ledger records {show(spent)}{besides}, and the budget is {show(cap)}",
                fix=f"flywheel config set limits.budget.{key} AMOUNT",
                while_busy=not is_spent,
            )
    return None


def recent_dispatches(state: State, model: str, now: int) -> list[int]:
    """When the model was dispatched in the last minute, newest first."""
    times = (instant(e.ts) for e in state.newest_of_model(model) if e.kind == "dispatched")
    return list(takewhile(lambda time: time > now - _MINUTE, times))


def too_fast(state: State, limits: Limits, model: str, now: int) -> Hold | None:
    most = limits.rate_per_minute
    if not most or len(times := recent_dispatches(state, model, now)) < most:
        return None
    return Hold(
        "rate",
        f"{model} has had its {most} dispatch(es) in the last minute",
        fix="wait, or: flywheel config set limits.rate_per_minute N",
        until=times[most - 1] + _MINUTE,
    )


def tripped(state: State, limits: Limits, model: str) -> int:
    """When the model's breaker last tripped; 0 if it is closed. After the cooldown, one may try."""
    if not (most := limits.breaker.errors):
        return 0
    newest = list(islice((e for e in outcomes(state, model) if e.reason != LIMITED), most))
    is_tripped = len(newest) == most and all(event.reason == "error" for event in newest)
    return instant(newest[0].ts) if is_tripped else 0


def breaker_open(state: State, limits: Limits, model: str, now: int) -> Hold | None:
    if not (since := tripped(state, limits, model)):
        return None
    problem = f"the breaker of {model} is open after {limits.breaker.errors} error(s) in a row"
    fix = "wait, or choose another --model"
    if (until := since + round(limits.breaker.cooldown * SECOND)) > now:
        return Hold("breaker", f"{problem}, until {format_ts(until)}", fix=fix, until=until)
    for event in takewhile(lambda e: instant(e.ts) > since, state.newest_of_model(model)):
        unit = state.unit(event.task)
        if unit and unit.in_flight and unit.current == event.attempt:
            return Hold("breaker", f"{problem}; {unit.id} is its trial", fix=fix, while_busy=True)
    return None


def past_the_breaker(state: State, limits: Limits, worker: Worker, model: str, now: int) -> str:
    """`model`, unless its breaker is open and an approved fallback's is not."""
    choices = (model, *(fallback.model for fallback in worker.fallbacks if fallback.approved))
    return next((m for m in choices if not breaker_open(state, limits, m, now)), model)


def model_hold(state: State, limits: Limits, model: str, now: int) -> Hold | None:
    return (
        breaker_open(state, limits, model, now)
        or paused(state, limits, model, now)
        or too_fast(state, limits, model, now)
    )


def line_of(config: Config, header: Header) -> Line | None:
    """The product line that the brief names, or else the first that covers all that it owns."""
    if header.line:
        return next((line for line in config.lines if line.name == header.line), None)
    owns = [entry for entry in header.owns if not entry.startswith("!")]
    covering = (line for line in config.lines if all(covers(line.owns, entry) for entry in owns))
    return next(covering, None) if owns else None


def line_full(state: State, line: Line | None) -> Hold | None:
    if not (line and line.wip):
        return None
    running = (unit.id for unit in state.running())
    sent = (past.last(state.history(task), "dispatched") for task in running)
    if sum(1 for event in sent if event and event.line == line.name) < line.wip:
        return None
    return Hold(
        "wip",
        f"line {line.name} has its {line.wip} unit(s) in flight",
        fix="wait for one to end, or raise the line's wip in the config",
        while_busy=True,
    )
