"""Sending cut-off units back to their sessions, with no person asking."""

import time
from collections.abc import Collection, Iterable
from functools import partial
from itertools import takewhile

from msgspec import Struct

from flywheel.errors import FlywheelError
from flywheel.factory.attempts.dispatch import check_ahead, dispatch
from flywheel.factory.attempts.draft import Request
from flywheel.factory.attempts.messages import to_continue, to_start_anew
from flywheel.factory.attempts.orphans import taking_over
from flywheel.factory.context import Factory
from flywheel.factory.operate.attendants import Attendants
from flywheel.ledger import SECOND, Event, Unit, instant
from flywheel.protocol import history as past
from flywheel.protocol.lost import died
from flywheel.protocol.pauses import LIMITED, pause, suspension, wake
from flywheel.protocol.retries import session_forgotten

DORMANT_AFTER = 168 * 3600.0
_AUTO = "auto-resume"
_MOST_AFTER_DEATHS = 3  # for one plan: the agent may be what brings the machine down


class Resumption(Struct, frozen=True):
    task: str
    attempt: str
    model: str
    refused: str = ""
    log: str = ""

    def __str__(self) -> str:
        if self.refused:
            return f"not resumed {self.task}: {self.refused}"
        return f"resumed {self.task} {self.attempt}" + (self.log and f" (log {self.log})")


def is_dormant(unit: Unit, after: float = DORMANT_AFTER) -> bool:
    return bool(after) and time.time_ns() - instant(unit.updated_at) > after * SECOND


def dormant_units(factory: Factory, after: float = DORMANT_AFTER) -> set[str]:
    return {unit.id for unit in factory.state.open_units() if is_dormant(unit, after)}


def cut_off(factory: Factory, *reasons: str, sparing: Collection[str] = ()) -> list[Event]:
    """The `finished` events, with these reasons, that are still their units' last word."""
    units = (u for u in factory.state.open_units() if u.status == "finished")
    tasks = (unit.id for unit in units if unit.reason in reasons and unit.id not in sparing)
    endings = (past.last(past.since(factory.history(t), "dispatched"), "finished") for t in tasks)
    return [ending for ending in endings if ending and ending.reason in reasons]


def is_due(attendants: Attendants, finished: Event) -> bool:
    """Whether its model can be used again. A command that keeps running also staggers."""
    factory, now = attendants.factory, time.time_ns()
    if pause(factory.state, factory.config.limits, finished.model, now):
        return False
    if not attendants.group or finished.reason != LIMITED:
        return True
    woken = wake(factory.state, finished)
    return now >= woken.at + woken.stagger * SECOND


async def resume_the_dead(
    attendants: Attendants, dormant_after: float = DORMANT_AFTER
) -> list[Resumption]:
    """Those that died with the machine, and those whose session did."""
    factory = attendants.factory

    def is_ours_to_resume(finished: Event) -> bool:
        history = factory.history(finished.task)
        was_resumed = past.dispatches(history)[-1].cause == _AUTO
        return died(finished) or (was_resumed and session_forgotten(history))

    dormant = dormant_units(factory, dormant_after)
    endings = cut_off(factory, "interrupted", "start-failed", sparing=dormant)
    ours = filter(is_ours_to_resume, endings)
    return await resume_all(attendants, ours, after="an interruption", cap=_MOST_AFTER_DEATHS)


async def resume_the_limited(attendants: Attendants) -> list[Resumption]:
    """Each resume is a single attempt, so the cap is all the attempts that this ever adds."""
    factory = attendants.factory
    endings = cut_off(factory, LIMITED, sparing=dormant_units(factory))
    due = filter(partial(is_due, attendants), endings)
    cap = factory.config.limits.rate_limit_retries
    return await resume_all(attendants, due, after="rate limit", cap=cap)


async def resume_all(
    attendants: Attendants, endings: Iterable[Event], *, after: str = "", cap: int | None = None
) -> list[Resumption]:
    """With no `after`, a person asked, and no `recovered` event is written."""
    done = [await _resume(attendants, finished, after, cap) for finished in endings]
    return [resumption for resumption in done if resumption]


async def _resume(
    attendants: Attendants, finished: Event, after: str, cap: int | None
) -> Resumption | None:
    factory, task = attendants.factory, finished.task
    outcome = partial(Resumption, task, finished.attempt, finished.model)
    with taking_over(factory, task) as ours:
        unit = factory.state.unit(task)
        if not (ours and unit and (unit.status, unit.current) == ("finished", finished.attempt)):
            return None
        earlier = _auto_resumes(factory, task)
        if after and earlier and _has_just_failed(factory, earlier[0], finished):
            return None
        if suspension(factory.state, time.time_ns()):
            return outcome(refused="suspended")
        used = sum(f" after {after}" in event.note for event in earlier)
        if cap is not None and used >= cap:
            return outcome(refused=f"auto-resume cap {cap} reached")
        count = "" if cap is None else f" ({used + 1}/{cap})"
        note = f"{_AUTO} {task} {finished.attempt} after {after}{count}"
        try:
            request = _request(factory, finished)
            check_ahead(factory, request)  # a full house must not use up the unit's chances
            if after:
                await factory.record(
                    Event(kind="recovered", note=note, paths=(task,), session=factory.session)
                )
            await dispatch(factory, request)
        except FlywheelError as error:
            return outcome(refused=error.problem)
    return outcome(log=await attendants.take([task], log=f"{task}.autoresume.log"))


def _request(factory: Factory, finished: Event) -> Request:
    history = factory.history(finished.task)
    is_anew = session_forgotten(history)
    return Request(
        task=finished.task,
        resume=not is_anew,
        message=to_start_anew(factory.paths, history)
        if is_anew
        else to_continue(finished.reason, factory.config.limits),
        cause=_AUTO,
        worktree=factory.trees.holds_tree(finished.task),
    )


def _auto_resumes(factory: Factory, task: str) -> list[Event]:
    """Since the unit's latest plan, newest first."""
    planned = instant(past.since(factory.history(task), "planned")[0].ts)
    recent = takewhile(lambda e: instant(e.ts) > planned, factory.state.newest("recovered"))
    return [event for event in recent if event.note.startswith(f"{_AUTO} {task} ")]


def _has_just_failed(factory: Factory, intent: Event, finished: Event) -> bool:
    """A resume that came to no dispatch is not tried again at once, or it would use up the cap."""
    expiry = instant(intent.ts) + factory.config.controller.intent_timeout * SECOND
    return instant(intent.ts) > instant(finished.ts) and time.time_ns() < expiry
