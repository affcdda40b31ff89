"""`flywheel status`: a summary. It reads no unit's history, and imports as little as it can."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from flywheel.ledger import State, Unit, row
from flywheel.paths import Paths
from flywheel.protocol.given_up import given_up
from flywheel.views.attendance import TO_ADOPT, UNATTENDED, unattended
from flywheel.views.text import columns, local_time, money, one_line

_MOST_ROWS = 50  # of each list, as text
_STOPPED = ("blocked", "lost", "needs-correction")
_CORRECTIONS = {"rework": "inspected: rework", "correct": "its review objects"}
_ORDER = {"running": 0, "dispatched": 0, "finished": 1, "passed": 2, "planned": 3}


def status(paths: Paths, state: State, now: int) -> dict[str, Any]:
    units = listed_units(state)
    troubles = _troubles(paths, state, units)
    return {
        "suspended": _suspension(state, now),
        "counts": state.counts(),
        "cost": round(state.cost, 6),
        "updated_at": state.folded.updated_at,
        "attention": [
            {"task": unit.id, "status": unit.status, "why": troubles[unit.id]}
            for unit in units
            if unit.id in troubles
        ],
        "tasks": [row(unit) for unit in units],
    }


def status_lines(paths: Paths, state: State, now: int) -> Iterator[str]:
    if frozen := _suspension(state, now):
        until = frozen["until"] and f" until {local_time(frozen['until'])}"
        yield one_line(
            f"SUSPENDED since {local_time(frozen['since'])} by {frozen['session']}{until}:"
            f" {frozen['reason']}; `flywheel resume` thaws it"
        )
    yield headline(state)
    units = sorted(listed_units(state), key=lambda unit: _ORDER.get(unit.status, len(_ORDER)))
    troubles = _troubles(paths, state, units)
    yield from _table([unit for unit in units if unit.id not in troubles], _progress)
    if troubled := [unit for unit in units if unit.id in troubles]:
        yield f"Attention: {len(troubled)}"
        yield from _table(troubled, lambda unit: troubles[unit.id])
        yield one_line(f"For the whole story: flywheel explain {troubled[0].id}")
    if refused := [unit for unit in units if unit.refused]:
        yield f"Refused: {len(refused)}"
        for unit in refused[:_MOST_ROWS]:
            yield "  " + one_line(f"{unit.id} {unit.status} refused: {unit.refused.split(':')[0]}")
        yield from _more(refused)


def headline(state: State) -> str:
    if not (counts := [f"{n} {name}" for name, n in state.counts().items() if name]):
        return "No units yet. Plan some with `flywheel plan BRIEF...`."
    return f"{', '.join(counts)}; {money(state.cost)} spent"


def listed_units(state: State) -> list[Unit]:
    """Those that have neither landed nor been withdrawn, by id."""
    units = (unit for unit in state.open_units() if unit.status not in ("", "withdrawn"))
    return sorted(units, key=lambda unit: unit.id)


def _troubles(paths: Paths, state: State, units: Sequence[Unit]) -> dict[str, str]:
    """Why each unit that needs attention does."""
    held = given_up(state) if units else {}
    others = {task: f"held: {why}" for task, why in held.items()}
    others |= dict.fromkeys(unattended(paths, state), f"{UNATTENDED}: {TO_ADOPT}")
    whys = ((unit.id, _fault(unit) or others.get(unit.id)) for unit in units)
    return {task: why for task, why in whys if why}


def _fault(unit: Unit) -> str:
    if unit.status not in _STOPPED and not (unit.status in ("finished", "passed") and unit.faults):
        return ""
    reason = unit.reason if unit.status in ("blocked", "lost") and unit.reason != "stop" else ""
    if unit.status == "needs-correction":
        reason = _CORRECTIONS.get(unit.verdict, "")
    until = unit.reset_at and f" until {local_time(unit.reset_at)}"
    return f"{unit.current} {', '.join(unit.faults) or reason}{until}".strip() or unit.status


def _progress(unit: Unit) -> str:
    if unit.status == "planned":
        return f"needs {', '.join(unit.needs)}" if unit.needs else ""
    return unit.current


def _table(units: Sequence[Unit], detail: Callable[[Unit], str]) -> Iterator[str]:
    yield from columns(((u.id, u.status, detail(u)) for u in units[:_MOST_ROWS]), indent="  ")
    yield from _more(units)


def _more(units: Sequence[Unit]) -> Iterator[str]:
    if len(units) > _MOST_ROWS:
        yield f"  and {len(units) - _MOST_ROWS} more, which --json lists"


def _suspension(state: State, now: int) -> dict[str, str] | None:
    if not next(state.newest("suspended"), None):
        return None
    from flywheel.protocol.pauses import suspension

    if not (event := suspension(state, now)):
        return None
    return {"since": event.ts, "session": event.session, "reason": event.note, "until": event.until}
