"""Who may audit a unit, which units are due, and what the audits so far say of a worker line."""

import math
from collections.abc import Iterable, Sequence
from hashlib import sha256
from itertools import takewhile

from flywheel.errors import Refusal
from flywheel.ledger import Event, State
from flywheel.protocol import history as past
from flywheel.protocol.history import History

CONFORMS = "conforms"
NONCONFORMANCE = "nonconformance"

_INVOLVEMENT = {
    "planned": "planned",
    "amended": "planned",
    "inspected": "inspected",
    "reviewed": "reviewed",
    "excepted": "excepted",
}


def require_independence(history: History, task: str, session: str) -> None:
    parts = (_INVOLVEMENT.get(event.kind) for event in history if event.session == session)
    part = "built" if session in past.worker_sessions(history) else next(filter(None, parts), "")
    if part:
        raise Refusal(
            "T4",
            f"session {session} {part} {task}, and cannot audit it",
            fix="audit from a --session that did not plan, build or inspect it",
        )


def worker_line(history: History) -> str:
    """The agent and model that built the unit; "" if no agent did."""
    attempts = past.dispatches(history)
    return f"{attempts[-1].adapter}/{attempts[-1].model}" if attempts else ""


def latest_audit(state: State, line: str) -> Event | None:
    """An audit speaks for the line that had built its unit then, whoever has worked on it since."""

    def line_of(audit: Event) -> str:
        return worker_line(list(takewhile(audit.__ne__, state.history(audit.task))))

    return next((audit for audit in state.newest("audited") if line_of(audit) == line), None)


def accepted(state: State) -> list[str]:
    """The units that have passed or landed, in the order in which they were built."""

    def built_at(task: str) -> str:
        event = past.last(state.history(task), "dispatched", "planned")
        return event.ts if event else ""

    tasks = (unit.id for unit in state.units() if unit.status in ("passed", "landed"))
    return sorted(tasks, key=built_at)


def unaudited(state: State, tasks: Iterable[str]) -> list[str]:
    """Those of `tasks` whose present work has had no audit."""
    return [
        task
        for task in tasks
        if not past.last(past.since(state.history(task), "planned", "dispatched"), "audited")
    ]


def first_articles(state: State) -> list[str]:
    """For each worker line that is not cleared, the unit whose audit could clear it."""
    lines: dict[str, list[str]] = {}
    for task in accepted(state):
        lines.setdefault(worker_line(state.history(task)), []).append(task)
    lines.pop("", None)
    chosen = []
    for line, tasks in lines.items():
        if not (audit := latest_audit(state, line)):
            chosen.append(tasks[0])
        elif audit.verdict != CONFORMS:
            again = audit.task if audit.task in tasks else tasks[0]
            chosen.append(next(iter(unaudited(state, tasks)), again))
    return chosen


def sample(tasks: Sequence[str], rate: float, seed: int) -> list[str]:
    """That share of `tasks`, rounded up. The same tasks and seed give the same sample."""
    size = math.ceil(round(len(tasks) * rate, 9))
    drawn = set(sorted(tasks, key=lambda task: sha256(f"{seed} {task}".encode()).digest())[:size])
    return [task for task in tasks if task in drawn]
