"""Waiting for a limit to pass.

Waits follow the wall clock, in short naps: a laptop that slept wakes on time, and what other
commands write to the ledger meanwhile is seen.
"""

import time
from collections.abc import Callable

import anyio

from flywheel.config import Duration
from flywheel.factory.context import Activity, Factory
from flywheel.ledger import SECOND, Event, format_ts
from flywheel.protocol import history as past
from flywheel.protocol import limits
from flywheel.protocol.limits import Hold
from flywheel.protocol.pauses import LIMITED, MOST_MARGIN, wake

NAP = 1.0  # seconds


def is_within_reach(factory: Factory, reset: int) -> bool:
    return reset - time.time_ns() <= factory.config.limits.rate_limit_max_wait * SECOND


def lingering_pause(factory: Factory, model: str) -> Hold | None:
    """The model's pause, until its margin is over too."""
    now = time.time_ns()
    hold = limits.paused(factory.state, factory.config.limits, model, now - MOST_MARGIN)
    return hold if hold and hold.clear_at > now else None


def own_limit(factory: Factory, finished: Event | None) -> Callable[[], Hold | None]:
    """What holds an attempt that finished rate-limited, whatever other attempts find."""
    if not (finished and finished.reason == LIMITED):
        return lambda: None
    planned = wake(factory.state, finished)
    how = "until" if finished.reset_at else "with no reset stated; backing off until"
    hold = Hold(
        "rate-limit",
        f"{finished.model} is rate-limited {how} {format_ts(planned.reset // SECOND * SECOND)}",
        fix=f"after that: flywheel run {finished.task} --resume",
        until=planned.reset,
        margin=planned.at - planned.reset,
    )
    return lambda: hold if time.time_ns() < hold.clear_at else None


async def wait_out(factory: Factory, task: str, look: Callable[[], Hold | None]) -> None:
    """Return once `look` finds nothing, and in turn with others that waited for the same reset."""
    said = ""
    while hold := look():
        if hold.rule != said:
            said = hold.rule
            announce(factory, task, hold)
        show(factory, task, hold)
        await anyio.sleep(nap(hold))
        factory.ledger.refresh()
    if said:
        ending = past.last(factory.history(task), "finished")
        if ending and ending.reason == LIMITED:
            await anyio.sleep(wake(factory.state, ending).stagger)
        factory.activity.pop(task, None)


def nap(hold: Hold) -> float:
    return min(NAP, _seconds_left(hold)) if hold.until else NAP


def announce(factory: Factory, task: str, hold: Hold) -> None:
    factory.say(f"{task} waits {_countdown(hold)}(rule {hold.rule}): {hold.problem}")


def show(factory: Factory, task: str, hold: Hold) -> None:
    factory.activity[task] = Activity(hold.rule, action=f"{_countdown(hold)}({hold.problem})")


def _seconds_left(hold: Hold) -> float:
    return max(hold.clear_at - time.time_ns(), 0) / SECOND


def _countdown(hold: Hold) -> str:
    return f"{Duration(round(_seconds_left(hold)))} " if hold.until else ""
