"""`flywheel next`: what could be done now."""

import time

from msgspec import Struct

from flywheel.factory.attempts.lost import due_loss
from flywheel.factory.attempts.orphans import close_if_over, unwatched
from flywheel.factory.context import Factory
from flywheel.ledger import Unit, instant
from flywheel.protocol import limits
from flywheel.protocol.readings import is_green
from flywheel.protocol.schedule import clash

_GROUP = {"MARK_LOST": 0, "REQUEST_INSPECTION": 1, "BLOCK": 2, "WAIT": 2, "DISPATCH": 3, "HOLD": 4}


class Action(Struct, frozen=True, omit_defaults=True):
    kind: str
    task: str
    attempt: str = ""
    reason: str = ""
    evidence: str = ""

    def __str__(self) -> str:
        words = " ".join(filter(None, (self.kind, self.task, self.attempt, self.reason)))
        return words + (self.evidence and f" ({self.evidence})")


async def next_actions(factory: Factory) -> list[Action]:
    """Abandoned attempts are marked lost first; nothing else is done."""
    actions, ready = [], []
    for task in unwatched(factory):
        if due_loss(factory, task) and (lost := await close_if_over(factory, task)):
            actions.append(Action("MARK_LOST", task, lost.attempt, lost.reason, lost.note))
    units = sorted(factory.state.open_units(), key=lambda u: (instant(u.planned_at), u.id))
    for unit in units:
        if unit.status == "finished" and unit.planned_at:
            if is_green(factory.history(unit.id), factory.header(unit.id)):
                actions.append(Action("REQUEST_INSPECTION", unit.id, unit.current))
        elif unit.status == "planned" and (held := held_by_needs(factory, unit)):
            actions.append(held)
        elif unit.status == "planned":
            ready.append(unit.id)
    actions += _dispatches(factory, ready, [unit.id for unit in units if unit.in_flight])
    rank = {unit.id: index for index, unit in enumerate(units)}
    return sorted(actions, key=lambda action: (_GROUP[action.kind], rank[action.task]))


def held_by_needs(factory: Factory, unit: Unit) -> Action | None:
    statuses = {need: (factory.state.unit(need) or Unit(need)).status for need in unit.needs}
    scrapped = [need for need, status in statuses.items() if status == "rejected"]
    unmet = scrapped or [n for n, status in statuses.items() if status not in ("passed", "landed")]
    kind = "BLOCK" if scrapped else "WAIT"
    return Action(kind, unit.id, reason=f"needs {', '.join(unmet)}") if unmet else None


def _dispatches(factory: Factory, ready: list[str], busy: list[str]) -> list[Action]:
    state, caps, now = factory.state, factory.config.limits, time.time_ns()
    worker = factory.config.worker("")
    model = limits.past_the_breaker(state, caps, worker, worker.model, now)
    room = min(worker.max_parallel, caps.per_host or worker.max_parallel) - len(busy)
    if caps.rate_per_minute:
        room = min(room, caps.rate_per_minute - len(limits.recent_dispatches(state, model, now)))
    if limits.tripped(state, caps, model):
        room = min(room, 1)
    frozen = limits.suspended(state, now)
    hold = limits.over_budget(state, caps) or limits.model_hold(state, caps, model, now)
    actions = []
    for task in ready:
        if room <= 0:
            break
        clashes = ((t, clash(factory.header(task), factory.header(t))) for t in busy)
        if rival := next((f"{c[0]} {c[1]} with {t}" for t, c in clashes if c), ""):
            actions.append(Action("WAIT", task, reason=rival))
            continue
        room, busy = room - 1, [*busy, task]
        why = frozen or hold
        kind = "WAIT" if frozen else "HOLD" if hold else "DISPATCH"
        actions.append(Action(kind, task, reason=f"{why.rule}: {why.problem}" if why else ""))
    return actions
