"""Where every unit stands, and what needs a person: the facts behind the floor and the report.

Text here is as users and agents wrote it; whoever shows it must escape it.
"""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from flywheel.config import Config
from flywheel.ledger import State, Unit, format_ts
from flywheel.paths import Paths
from flywheel.protocol import history as past
from flywheel.protocol.andon import andon
from flywheel.protocol.groups import Group, groups
from flywheel.protocol.history import History
from flywheel.protocol.panel import Matrix, panel_applies, panel_for, verdict_matrix
from flywheel.protocol.pauses import LIMITED, pauses
from flywheel.views.attendance import TO_ADOPT, UNATTENDED, is_attended, unattended
from flywheel.views.spend import spend
from flywheel.views.text import clock_time

STAGES = ("stopped", "running", "gates", "review", "ready", "planned", "landed", "dropped")
_STAGE_OF = {
    "planned": "planned",
    "dispatched": "running",
    "running": "running",
    "passed": "ready",
    "withdrawn": "dropped",
    "rejected": "dropped",
}


class Row(Struct, kw_only=True, gc=False):
    task: str
    stage: str
    status: str
    attempt: str
    model: str
    cost: float
    cost_by_model: dict[str, float]
    updated_at: str
    panel: Matrix
    waits_for: list[str]  # the needs that have not landed


class Call(Struct, kw_only=True):
    """An entry of the andon."""

    subject: str
    state: str
    findings: int = 0
    detail: str
    next: str  # a command; none while a running flywheel has the unit in hand

    @property
    def name(self) -> str:
        return f"{self.state} ({self.findings})" if self.findings else self.state

    @property
    def advice(self) -> str:
        return self.next or "nothing yet; a running flywheel has it in hand"


class Paused(Struct):
    model: str
    until: str
    used: float  # of its window, if it was paused before the limit and not at it


class Role(Struct):
    role: str
    session: str
    model: str


class Board(Struct, kw_only=True):
    now: str
    counts: dict[str, int]  # by stage
    cost: float
    cost_by_model: dict[str, float]  # the dearest first
    andon: list[Call]
    paused: list[Paused]
    staff: list[Role]
    groups: list[Group]
    units: list[Row]


def calls(paths: Paths, state: State, now: int) -> Iterator[Call]:
    """The andon, with what only this machine knows: who is looking after what."""
    for alert in andon(state, now):
        remedy = "" if is_attended(paths, alert.subject) else alert.remedy
        call = Call(**alert._asdict(), next=remedy)
        if call.state == LIMITED and (unit := state.unit(call.subject)) and unit.reset_at:
            call.detail = f"until {clock_time(unit.reset_at, now)}: {call.detail}"
        yield call
    for task in unattended(paths, state):
        yield Call(subject=task, state="unattended", detail=UNATTENDED, next=TO_ADOPT)


def staff(state: State) -> list[Role]:
    held = {event.persona or "lead": event for event in state.of_kind("staffed")}
    return [Role(role, event.session, event.model) for role, event in held.items()]


class Surveyor:
    """Makes boards of a ledger as it grows, and reads again only the units that have changed."""

    def __init__(self, paths: Paths, config: Config) -> None:
        self._paths, self._config = paths, config
        self._known: dict[str, tuple[int, Row]] = {}

    def board(self, state: State, now: int) -> Board:
        self._known = {
            task: known if known and known[0] == mark else (mark, self._row(state, task))
            for task, mark in sorted(state.fingerprints().items())
            for known in [self._known.get(task)]
        }
        called = list(calls(self._paths, state, now))
        stopped = {call.subject for call in called if call.state != "STALE"}
        rows = [self._placed(row, stopped) for _, row in self._known.values() if row.status]
        counts = Counter(row.stage for row in rows)
        costs = Counter(_cost_by_model(state.of_kind("group_reviewed")))
        for row in rows:
            costs.update(row.cost_by_model)
        return Board(
            now=format_ts(now),
            counts={stage: counts[stage] for stage in STAGES if counts[stage]},
            cost=round(state.cost, 6),
            cost_by_model={model: round(cost, 6) for model, cost in costs.most_common() if cost},
            andon=called,
            paused=[
                Paused(pause.model, format_ts(pause.until), pause.used)
                for pause in pauses(state, self._config.limits, now)
            ],
            staff=staff(state),
            groups=groups(state),
            units=rows,
        )

    def _row(self, state: State, task: str) -> Row:
        unit = state.unit(task) or Unit(task)
        history = state.history(task)
        panel = self._panel(past.since(history, "planned"))
        return Row(
            task=task,
            stage=_stage(unit, history, panel),
            status=unit.status,
            attempt=unit.current if unit.status != "planned" else "",
            model=next((sent.model for sent in past.dispatches(history)[-1:]), unit.model),
            cost=round(unit.cost, 6),
            cost_by_model=_cost_by_model(history),
            updated_at=unit.updated_at,
            panel=panel,
            waits_for=list(unit.needs) if unit.status == "planned" else [],
        )

    def _panel(self, history: History) -> Matrix:
        measured, review = past.last(history, "owns_checked", "validated"), self._config.review
        if not measured or not panel_applies(history, review):
            return {}
        return verdict_matrix(history, measured.tree, panel_for(history, measured.tree, review))

    def _placed(self, row: Row, stopped: set[str]) -> Row:
        """With what depends on more than the unit's own events."""
        if row.waits_for:
            known = ((need, self._known.get(need)) for need in row.waits_for)
            row = replace(row, waits_for=[n for n, k in known if not k or k[1].stage != "landed"])
        is_stopped = row.task in stopped and row.stage not in ("running", "landed", "dropped")
        return replace(row, stage="stopped") if is_stopped else row


def _cost_by_model(events: History) -> dict[str, float]:
    return {model: spent.cost for model, spent in spend(events).by_model.items()}


def _stage(unit: Unit, history: History, panel: Matrix) -> str:
    if unit.delivered:
        return "landed"
    if unit.status != "finished":
        return _STAGE_OF.get(unit.status, "stopped")
    if not past.last(past.since(history, "finished", "rebased"), "owns_checked"):
        return "gates"
    return "review" if set(panel.values()) - {"pass"} else "ready"
