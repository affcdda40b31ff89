"""The limits that hold workers back, applied to reviewers."""

import time

from flywheel.config import Worker
from flywheel.errors import Refusal
from flywheel.factory.attempts import capacity, waiting
from flywheel.factory.attempts.checks import money_left
from flywheel.factory.context import Factory
from flywheel.ledger import Event
from flywheel.protocol.limits import Hold, over_budget, paused


async def until_it_may_start(factory: Factory, task: str, worker: Worker) -> float:
    """Wait for what will pass, refuse what will not, and return the dollars that may be spent."""
    limits = factory.config.limits

    def look() -> Hold | None:
        hold = (
            capacity.suspension_hold(factory)
            or over_budget(factory.state, limits)
            or paused(factory.state, limits, worker.model, time.time_ns())
        )
        if hold and not (hold.until and waiting.is_within_reach(factory, hold.until)):
            raise hold
        return hold

    await waiting.wait_out(factory, task, look)
    return money_left(factory, task, worker)


async def wait_out(factory: Factory, finished: Event, in_a_row: int) -> None:
    """Wait for the limit that ended a run. A limit is no crash: the same command goes on later."""
    look = waiting.own_limit(factory, finished)
    hold = look()
    is_too_far = hold and not waiting.is_within_reach(factory, hold.until)
    if is_too_far or in_a_row > factory.config.limits.rate_limit_retries:
        problem = hold.problem if hold else f"{finished.model} is rate-limited"
        raise Refusal("rate-limit", f"the reviewer {problem}", fix="run the same command later")
    await waiting.wait_out(factory, finished.task, look)
