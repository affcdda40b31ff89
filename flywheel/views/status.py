"""`flywheel status`: a summary, whose size does not grow with the number of landed units."""

from typing import Any

from flywheel.ledger import State, Unit, row
from flywheel.views.text import money, one_line


def status(state: State) -> dict[str, Any]:
    units = sorted((unit for unit in state.open_units() if unit.status), key=lambda unit: unit.id)
    return {
        "counts": state.counts(),
        "cost": round(state.cost, 6),
        "updated_at": state.folded.updated_at,
        "tasks": [row(unit) for unit in units if unit.status != "withdrawn"],
    }


def status_text(state: State) -> str:
    if not (counts := {name: n for name, n in state.counts().items() if name}):
        return "No units yet. Plan some with `flywheel plan BRIEF...`."
    units = sorted(state.open_units(), key=lambda unit: unit.id)
    lines = [
        ", ".join(f"{n} {name}" for name, n in counts.items()) + f"; {money(state.cost)} spent"
    ]
    width = max((len(unit.id) for unit in units), default=0)
    lines += (
        f"  {unit.id:{width}}  {unit.status:16} {_detail(unit)}".rstrip()
        for unit in units
        if unit.status not in ("", "withdrawn")
    )
    if refused := [unit for unit in units if unit.refused]:
        lines.append(f"Refused: {len(refused)}")
        lines += (f"  {u.id} {u.status} refused: {u.refused.partition(':')[0]}" for u in refused)
    return "\n".join(lines)


def _detail(unit: Unit) -> str:
    if unit.status == "planned":
        return f"needs {', '.join(unit.needs)}" if unit.needs else ""
    reason = "" if unit.in_flight or unit.reason == "stop" else unit.reason
    return one_line(f"{unit.current} {reason}")
