"""How each model has done, counted by attempt."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from flywheel.ledger import Event, Tokens
from flywheel.protocol import history as past
from flywheel.protocol.history import History

_FEWEST = 3  # cases that make a rate
# These endings say nothing of the model's work.
_NOT_ITS_DOING = ("rate-limited", "suspended", "interrupted")


class Key(NamedTuple):
    adapter: str
    model: str
    variant: str
    kind: str = ""  # of the task; empty in a board that is not by kind


@dataclass
class Row:
    attempts: int = 0
    finished: int = 0  # and not cut off from outside
    clean: int = 0
    measured: int = 0
    gates_passed: int = 0  # at the first reading of each gate
    accepted: int = 0
    cost: float = 0
    tokens: Tokens = field(default_factory=Tokens)

    @property
    def clean_rate(self) -> float | None:
        return _rate(self.clean, self.finished)

    @property
    def gate_pass_rate(self) -> float | None:
        return _rate(self.gates_passed, self.measured)

    @property
    def accepted_rate(self) -> float | None:
        return _rate(self.accepted, self.finished)

    @property
    def cost_per_accepted(self) -> float | None:
        return self.cost / self.accepted if self.accepted else None

    def count(self, attempt: History) -> None:
        self.attempts += 1
        if ending := past.last(attempt, "finished"):
            self.finished += ending.reason not in _NOT_ITS_DOING
            self.clean += ending.reason == "stop"
            self.cost += ending.cost
            self.tokens += ending.tokens or Tokens()
        first = {e.gate: e for e in reversed(attempt) if e.kind == "validated"}
        self.measured += bool(first)
        self.gates_passed += bool(first) and all(e.rc == 0 and not e.reason for e in first.values())
        verdict = past.last(attempt, "inspected", "landed")
        self.accepted += bool(verdict and (verdict.kind == "landed" or verdict.verdict == "pass"))


def scoreboard(histories: Iterable[History], *, by_kind: bool = False) -> dict[Key, Row]:
    """What happens to a unit between one dispatch and the next is credited to the first."""
    board: dict[Key, Row] = {}
    for history in histories:
        score(board, history, by_kind=by_kind)
    return board


def score(board: dict[Key, Row], history: History, *, by_kind: bool) -> None:
    """Add one unit's attempts to `board`."""
    plan = past.plan(history) if by_kind else None
    kind = plan.header.kind if plan and plan.header else ""
    for attempt in _attempts(history):
        sent = attempt[0]
        key = Key(sent.adapter, sent.model, sent.variant, kind)
        board.setdefault(key, Row()).count(attempt)


def _attempts(history: History) -> Iterator[list[Event]]:
    starts = [index for index, event in enumerate(history) if event.kind == "dispatched"]
    for start, end in zip(starts, [*starts[1:], len(history)], strict=False):
        own = ("", history[start].attempt)
        yield [e for e in history[start:end] if e.kind != "finished" or e.attempt in own]


def _rate(part: int, whole: int) -> float | None:
    return part / whole if whole >= _FEWEST else None
