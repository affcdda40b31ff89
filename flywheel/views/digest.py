"""What someone who takes over must know: `flywheel context` and `flywheel handoff`."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from msgspec.structs import asdict

from flywheel import config, files
from flywheel.ledger import State, Unit
from flywheel.paths import Paths
from flywheel.protocol.goals import progress
from flywheel.protocol.learnings import blocking_signals, learnings
from flywheel.protocol.pauses import pauses
from flywheel.views.board import calls, staff
from flywheel.views.status import headline, listed_units
from flywheel.views.text import one_line

Item = dict[str, str]  # its first value names it, and the others say more

_START, _END = "<!-- flywheel:handoff:start -->", "<!-- flywheel:handoff:end -->"
_MOST_ITEMS = 50  # of each section, as text
_NOTES = 5
_MARKUP = re.compile(r"[\\`*\[\]|~&]|(?<![^\W_])_|_(?![^\W_])")


class _Sections:
    """One method for each section."""

    def __init__(self, paths: Paths, state: State, now: int, most_learnings: int) -> None:
        self._state, self._config, self._now = state, config.load(paths.config), now
        self._most_learnings = most_learnings
        self._units, self._calls = listed_units(state), list(calls(paths, state, now))

    def attention(self) -> list[Item]:
        paused = pauses(self._state, self._config.limits, self._now)
        return [
            *(
                {"subject": c.subject, "state": c.name, "why": c.detail, "next": c.next}
                for c in self._calls
            ),
            *({"subject": f"model/{p.model}", "state": "paused", "why": str(p)} for p in paused),
        ]

    def in_flight(self) -> list[Item]:
        return [
            {"task": u.id, "attempt": u.current, "model": u.model, "session": u.session}
            for u in self._units
            if u.in_flight
        ]

    def to_inspect(self) -> list[Item]:
        return self._where(lambda unit: unit.status == "finished" and not unit.faults)

    def to_land(self) -> list[Item]:
        return self._where(lambda unit: unit.status == "passed" and not unit.delivered)

    def ready(self) -> list[Item]:
        return self._where(lambda unit: unit.status == "planned" and not self._unmet(unit))

    def waiting(self) -> list[Item]:
        planned = (unit for unit in self._units if unit.status == "planned")
        return [{"task": u.id, "needs": unmet} for u in planned if (unmet := self._unmet(u))]

    def untriaged_signals(self) -> list[Item]:
        return [{"task": s.task, "signal": s.signal} for s in blocking_signals(self._state)]

    def goals(self) -> list[Item]:
        return [
            {"id": name, "title": goal.title, "delivered": f"{delivered} of {len(units)}"}
            for name, (goal, units, delivered) in progress(self._state).items()
            if goal.status == "active"
        ]

    def learnings(self) -> list[Item]:
        newest = (each for each in reversed(learnings(self._state)) if not each.dismissed)
        return [
            {"id": each.id, "severity": each.severity, "title": each.title, "ask": each.ask}
            for each in islice(newest, self._most_learnings)
        ]

    def notes(self) -> list[Item]:
        newest = islice(self._state.newest("note"), _NOTES)
        return [{"ts": event.ts, "task": event.task, "note": event.note} for event in newest]

    def staff(self) -> list[Item]:
        return [asdict(role) for role in staff(self._state)]

    def workers(self) -> list[Item]:
        return [
            {"name": worker.name, "adapter": worker.adapter, "model": worker.model}
            for worker in self._config.workers
        ]

    def _where(self, wanted: Callable[[Unit], bool]) -> list[Item]:
        return [{"task": unit.id, "brief": unit.brief} for unit in filter(wanted, self._units)]

    def _unmet(self, unit: Unit) -> str:
        needs = (self._state.unit(need) or Unit(need) for need in unit.needs)
        return ", ".join(need.id for need in needs if need.status not in ("passed", "landed"))


ROLES = {
    "lead": "attention in_flight to_inspect to_land ready waiting untriaged_signals goals"
    " learnings notes staff workers",
    "planner": "attention in_flight ready waiting goals learnings notes",
    "foreman": "attention in_flight ready waiting workers",
    "inspector": "attention to_inspect untriaged_signals learnings",
    "reviewer": "to_inspect goals learnings",
    "auditor": "to_land untriaged_signals goals staff",
    "steward": "untriaged_signals learnings notes",
    "worker": "in_flight goals learnings",
}


def digest(
    paths: Paths, state: State, now: int, *, role: str = "lead", most_learnings: int = 5
) -> dict[str, list[Item]]:
    """The sections that one of `ROLES` has use for."""
    sections = _Sections(paths, state, now, most_learnings)
    return {name: getattr(sections, name)() for name in ROLES[role].split()}


def digest_document(state: State, sections: dict[str, list[Item]]) -> dict[str, object]:
    return {"counts": state.counts(), "cost": round(state.cost, 6), **sections}


def digest_markdown(title: str, state: State, sections: dict[str, list[Item]]) -> str:
    return "\n".join([f"## {title}", "", headline(state), *_section_lines(sections)])


def write_handoff(paths: Paths, markdown: str) -> None:
    """Replace the last handoff in `flywheel.md`, and nothing else."""
    files.put_block(paths.board, _START, _END, markdown)


def _section_lines(sections: dict[str, list[Item]]) -> Iterator[str]:
    for name, items in sections.items():
        if items:
            yield from ("", f"### {name.replace('_', ' ').capitalize()} ({len(items)})", "")
            yield from map(_item_line, items[:_MOST_ITEMS])
        if len(items) > _MOST_ITEMS:
            yield f"- and {len(items) - _MOST_ITEMS} more, which `flywheel context --json` lists"


def _item_line(item: Item) -> str:
    (_, name), *rest = item.items()
    facts = "; ".join(
        value if key in ("state", "why", "title", "note", "signal") else f"{key} {value}"
        for key, value in rest
        if value
    )
    text = one_line(f"{name}: {facts}" if facts else name)
    return "- " + _MARKUP.sub(r"\\\g<0>", text).replace("<", "&lt;")
