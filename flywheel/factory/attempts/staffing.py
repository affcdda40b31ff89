"""Which worker and model take an attempt."""

import time
from dataclasses import dataclass

from flywheel.config import Line, Worker
from flywheel.errors import Refusal
from flywheel.factory.context import Factory
from flywheel.ledger import Header, Route
from flywheel.protocol import history as past
from flywheel.protocol.limits import line_of, past_the_breaker
from flywheel.protocol.routing import route


@dataclass(frozen=True)
class Staff:
    worker: Worker
    model: str
    line: Line | None = None
    route: Route | None = None


def staff(
    factory: Factory, task: str, header: Header, *, worker: str, model: str, is_correction: bool
) -> Staff:
    """`worker` and `model` are what the user asked for, if anything.

    A correction goes to those that did the work, while there still is a worker by that name.
    """
    config, state = factory.config, factory.state
    line = line_of(config, header)
    if header.line and config.lines and not line:
        raise Refusal(
            "line",
            f"the brief of {task} names the line {header.line}, which the config does not have",
            fix=f"use one of: {', '.join(line.name for line in config.lines)}",
        )
    previous = past.last(past.since(factory.history(task), "planned"), "dispatched")
    if not (is_correction and previous and any(w.name == previous.worker for w in config.workers)):
        previous = None
    chosen = config.worker(worker or (previous.worker if previous else line.worker if line else ""))
    if model:
        return Staff(chosen, model, line)

    if previous and previous.worker == chosen.name:
        routed, wanted = None, previous.model
    else:
        routed = route(state, chosen, task, header.kind)
        wanted = routed.model if routed else chosen.model
    model = past_the_breaker(state, config.limits, chosen, wanted, time.time_ns())
    return Staff(chosen, model, line, routed)
