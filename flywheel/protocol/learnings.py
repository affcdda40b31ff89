"""Learnings, and the signals that still wait for one."""

from msgspec import Struct

from flywheel.ledger import Event, State
from flywheel.protocol.history import untriaged


class Learning(Struct, kw_only=True):
    id: str
    task: str
    severity: str
    scope: str
    title: str
    observed: str
    evidence: str
    ask: str
    signals: tuple[str, ...]
    dismissed: bool = False
    reason: str = ""  # why it was dismissed


class Signal(Struct, frozen=True):
    task: str
    signal: str


def learnings(state: State) -> list[Learning]:
    """Numbered in the ledger's order, whatever their scope."""
    found: dict[str, Learning] = {}
    for event in state.of_kind("learning", "dismissed"):
        if event.kind == "learning":
            number = f"L-{len(found) + 1:02}"
            found[number] = _learning(number, event)
        elif closed := found.get(event.id):
            closed.dismissed, closed.reason = True, event.note
    return list(found.values())


def _learning(number: str, event: Event) -> Learning:
    return Learning(
        id=number,
        task=event.task,
        severity=event.severity,
        scope=event.scope or "flywheel",
        title=event.title,
        observed=event.observed,
        evidence=event.evidence,
        ask=event.ask,
        signals=event.signals,
    )


def untriaged_signals(state: State) -> list[Signal]:
    return _unanswered(state, "learning")


def blocking_signals(state: State) -> list[Signal]:
    """The untriaged signals that no landing was allowed to go over."""
    return _unanswered(state, "learning", "allow_untriaged")


def uninspected(state: State) -> list[str]:
    return sorted(unit.id for unit in state.open_units() if unit.status == "finished")


def _unanswered(state: State, *answers: str) -> list[Signal]:
    by_task: dict[str, list[Event]] = {}
    for event in state.of_kind("signal", *answers):
        by_task.setdefault(event.task, []).append(event)
    return [Signal(task, name) for task, own in by_task.items() for name in untriaged(own, answers)]
