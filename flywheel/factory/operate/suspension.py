"""Freezing and thawing the whole factory."""

import time

from flywheel import files
from flywheel.concurrency import task_group
from flywheel.errors import Refusal
from flywheel.factory.attempts.orphans import stop_agent
from flywheel.factory.context import Factory
from flywheel.factory.operate.attendants import Attendants
from flywheel.factory.operate.resumes import Resumption, cut_off, dormant_units, is_due, resume_all
from flywheel.ledger import Event, format_ts, instant
from flywheel.protocol import limits
from flywheel.protocol.pauses import LIMITED, pause, suspension
from flywheel.runtime import Stop

_EXHAUSTED = "tokens-exhausted"
_SENTINEL = "suspend.stop"  # the protocol's sign, for other tools


async def suspend(
    factory: Factory, *, note: str = "", until: int = 0, stop: bool = False, reason: str = ""
) -> None:
    """Refuse every dispatch from now on; with `stop`, also stop the agents, keeping their work."""
    factory.require_lead("suspend the factory")
    event = Event(
        kind="suspended",
        session=factory.session,
        note=note,
        reason=reason,
        until=format_ts(until) if until else "",
        stop=stop,
    )
    async with factory.ledger.exclusive() as state:
        if hold := limits.suspended(state, time.time_ns()):
            raise hold
        await factory.record(event)
    if stop:
        since = next(factory.state.newest("suspended")).ts
        files.replace(factory.paths.home / _SENTINEL, since)
        decision = Stop("suspended", f"stopped by suspend at {since}")
        async with task_group() as group:
            for unit in list(factory.state.open_units()):
                group.start_soon(stop_agent, factory, unit.id, decision)


async def resume(factory: Factory, *, note: str = "", redispatch: bool = True) -> list[Resumption]:
    factory.require_lead("resume the factory")
    async with factory.ledger.exclusive() as state:
        if not suspension(state, time.time_ns()):
            raise Refusal(
                "suspended",
                "the factory is not suspended",
                fix="continue stopped units with `flywheel run --all`",
            )
        await _unsuspend(factory, note)
    stopped = cut_off(factory, "suspended") if redispatch else []
    return await resume_all(Attendants(factory), stopped)


async def freeze_if_exhausted(factory: Factory) -> None:
    config, now = factory.config, time.time_ns()
    models = {m for w in config.workers for m in (w.model, *(f.model for f in w.fallbacks))}
    paused = [p for model in models if (p := pause(factory.state, config.limits, model, now))]
    if models and len(paused) == len(models) and not suspension(factory.state, now):
        until = min(found.until for found in paused)
        clock = format_ts(until)[11:16]
        note = f"tokens exhausted: {', '.join(sorted(models))} paused until {clock} UTC"
        await suspend(factory, note=note, until=until, stop=True, reason=_EXHAUSTED)
        factory.say(f"suspended: {note}")


async def thaw_if_due(factory: Factory) -> bool:
    """End an automatic freeze whose time has passed, and say whether there was one."""
    frozen = next(factory.state.newest("suspended"), None)
    if not frozen or frozen.reason != _EXHAUSTED or instant(frozen.until) > time.time_ns():
        return False
    if not suspension(factory.state, instant(frozen.ts)):
        return False  # it has been thawed
    await _unsuspend(factory, "tokens returned")
    return True


async def resume_the_frozen(attendants: Attendants) -> list[Resumption]:
    """The units that sat out an automatic freeze, each as soon as its own model has room for it.

    That may be many ticks after the thaw, which comes with the earliest model's reset.
    """
    factory = attendants.factory
    if suspension(factory.state, time.time_ns()):
        return []

    def sat_out_a_freeze(finished: Event) -> bool:
        ended = instant(finished.ts)
        for event in factory.state.newest("suspended"):
            is_automatic, is_earlier = event.reason == _EXHAUSTED, instant(event.ts) <= ended
            if finished.reason == LIMITED and is_automatic and ended < instant(event.until):
                return True
            if is_earlier:
                return is_automatic and finished.reason == "suspended"
        return False

    endings = cut_off(factory, "suspended", LIMITED, sparing=dormant_units(factory))
    due = (end for end in endings if sat_out_a_freeze(end) and is_due(attendants, end))
    return await resume_all(attendants, due, after="tokens returned")


async def _unsuspend(factory: Factory, note: str) -> None:
    await factory.record(Event(kind="unsuspended", session=factory.session, note=note))
    (factory.paths.home / _SENTINEL).unlink(missing_ok=True)
    factory.say(f"unsuspended: {note}" if note else "unsuspended")
