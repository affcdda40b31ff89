"""The configured limits, applied to the factory as it is now."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice

from flywheel import streams
from flywheel.factory.attempts.sessions import spent_by
from flywheel.factory.attempts.staffing import Staff
from flywheel.factory.context import Factory
from flywheel.ledger import Unit
from flywheel.protocol import history as past
from flywheel.protocol import limits
from flywheel.protocol.limits import Hold, Spend
from flywheel.protocol.pauses import outcomes

_TYPICAL_OF = 10  # finishes


def suspension_hold(factory: Factory) -> Hold | None:
    return limits.suspended(factory.state, time.time_ns())


def room_hold(factory: Factory, staff: Staff) -> Hold | None:
    state, configured = factory.state, factory.config.limits
    has_budget = configured.budget.wave_cost_usd or configured.budget.wave_tokens
    return (
        limits.host_full(state, configured)
        or limits.line_full(state, staff.line)
        or limits.over_budget(state, configured, _running(factory) if has_budget else ())
    )


def model_hold(factory: Factory, staff: Staff) -> Hold | None:
    return limits.model_hold(factory.state, factory.config.limits, staff.model, time.time_ns())


def _running(factory: Factory) -> Iterator[Spend]:
    """Most agents tell their cost only at the end, so each counts as a typical attempt at least."""
    typical_of = cache(partial(_typical, factory))
    for unit in factory.state.running():
        told, typical = _told(factory, unit), typical_of(unit.model)
        yield Spend(max(told.cost, typical.cost), max(told.tokens, typical.tokens))


def _typical(factory: Factory, model: str) -> Spend:
    ends = list(islice(outcomes(factory.state, model), _TYPICAL_OF))
    tokens, count = sum(end.tokens.spent for end in ends if end.tokens), len(ends) or 1
    return Spend(sum(end.cost for end in ends) / count, tokens // count)


def _told(factory: Factory, unit: Unit) -> Spend:
    """By our own supervisor, or else by the attempt's run file."""
    if activity := factory.activity.get(unit.id):
        return Spend(activity.cost, activity.tokens)
    history = factory.history(unit.id)
    sent = past.last(history, "dispatched")
    if not (sent and sent.adapter and sent.path):
        return Spend()
    before = spent_by(history, unit.session)
    transcript = streams.Transcript(
        streams.Context(
            task=unit.id, attempt=sent.attempt, adapter=sent.adapter, spent_before=before
        )
    )
    with suppress(OSError), (factory.paths.root / sent.path).open("rb") as file:
        for chunk in iter(partial(file.read, 1 << 20), b""):
            transcript.feed(chunk)
    return Spend(transcript.cost, transcript.tokens.spent)
