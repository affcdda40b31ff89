"""Sending cut-off units back to their sessions, with no person asking."""

import time
from functools import partial
from itertools import takewhile

from msgspec import Struct

from flywheel.errors import FlywheelError
from flywheel.factory.attempts.dispatch import check_ahead, dispatch
from flywheel.factory.attempts.draft import Request
from flywheel.factory.attempts.messages import to_continue
from flywheel.factory.attempts.orphans import taking_over
from flywheel.factory.context import Factory
from flywheel.factory.operate.attendants import Attendants
from flywheel.ledger import SECOND, Event, Unit
from flywheel.protocol import history as past
from flywheel.protocol.lost import died
from flywheel.protocol.pauses import LIMITED, instant, pause, suspension, wake

DORMANT_AFTER = 168 * 3600.0
_AUTO = "auto-resume"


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


def cut_off(factory: Factory, *reasons: str) -> list[Event]:
    """The `finished` events, with these reasons, that are still their units' last word."""
    units = (u for u in factory.state.open_units() if u.status == "finished")
    histories = (factory.history(u.id) for u in units if u.reason in reasons and not is_dormant(u))
    endings = (past.last(past.since(history, "dispatched"), "finished") for history in histories)
    return [ending for ending in endings if ending and ending.reason in reasons]


async def resume_the_dead(attendants: Attendants) -> list[Resumption]:
    """Those that died with the machine, or that were stopped along with their supervisor."""
    factory = attendants.factory

    def is_ours_to_resume(finished: Event) -> bool:
        sent = past.last(factory.history(finished.task), "dispatched")
        return died(finished) or bool(sent and sent.cause == _AUTO)

    endings = list(filter(is_ours_to_resume, cut_off(factory, "interrupted")))
    return await resume_all(attendants, endings, "an interruption", capped=True)


async def resume_the_limited(attendants: Attendants) -> list[Resumption]:
    factory, now = attendants.factory, time.time_ns()

    def is_due(finished: Event) -> bool:
        if pause(factory.state, factory.config.limits, finished.model, now):
            return False
        woken = wake(factory.state, finished)
        return not (attendants.group and now < woken.at + woken.stagger * SECOND)

    endings = list(filter(is_due, cut_off(factory, LIMITED)))
    return await resume_all(attendants, endings, "rate limit", capped=True)


async def resume_all(
    attendants: Attendants, endings: list[Event], after: str, *, capped: bool = False
) -> list[Resumption]:
    """With no `after`, a person asked, and no `recovered` event is written."""
    done = [await _resume(attendants, finished, after, capped) for finished in endings]
    return [resumption for resumption in done if resumption]


async def _resume(
    attendants: Attendants, finished: Event, after: str, capped: bool
) -> Resumption | None:
    factory, task = attendants.factory, finished.task
    outcome = partial(Resumption, task, finished.attempt, finished.model)
    with taking_over(factory, task) as ours:
        unit = factory.state.unit(task)
        if not (ours and unit and (unit.status, unit.current) == ("finished", finished.attempt)):
            return None
        earlier, cap = _auto_resumes(factory, task), factory.config.limits.rate_limit_retries
        if after and earlier and _is_under_way(factory, earlier[0], finished):
            return None
        if suspension(factory.state, time.time_ns()):
            return outcome(refused="suspended")
        if capped and len(earlier) >= cap:
            return outcome(refused=f"auto-resume cap {cap} reached")
        request = Request(
            task=task,
            resume=True,
            message=to_continue(finished.reason),
            cause=_AUTO,
            worktree=factory.trees.holds_tree(task),
        )
        count = f" ({len(earlier) + 1}/{cap})" if capped else ""
        note = f"{_AUTO} {task} {finished.attempt} after {after}{count}"
        try:
            check_ahead(factory, request)  # a full house must not use up the unit's chances
            if after:
                await factory.record(
                    Event(kind="recovered", note=note, paths=(task,), session=factory.session)
                )
            await dispatch(factory, request)
        except FlywheelError as error:
            return outcome(refused=error.problem)
    return outcome(log=await attendants.take([task], log=f"{task}.autoresume.log"))


def _auto_resumes(factory: Factory, task: str) -> list[Event]:
    """Since the unit's latest plan, newest first."""
    planned = instant(past.since(factory.history(task), "planned")[0].ts)
    recent = takewhile(lambda e: instant(e.ts) > planned, factory.state.newest("recovered"))
    return [event for event in recent if event.note.startswith(f"{_AUTO} {task} ")]


def _is_under_way(factory: Factory, intent: Event, finished: Event) -> bool:
    """An intent that no dispatch has followed in time was a killed process's."""
    expiry = instant(intent.ts) + factory.config.controller.intent_timeout * SECOND
    return instant(intent.ts) > instant(finished.ts) and time.time_ns() < expiry
