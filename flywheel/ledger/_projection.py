"""`state.json` and the table in `flywheel.md`: copies of state for people and other tools."""

from typing import Any

import msgspec

from flywheel import files
from flywheel.ledger._state import State
from flywheel.ledger._units import Unit
from flywheel.paths import Paths

STATUS_START = "<!-- flywheel:status:start -->"
STATUS_END = "<!-- flywheel:status:end -->"

_ROW = Unit.__struct_fields__[: Unit.__struct_fields__.index("refused") + 1]
_ALWAYS = ("id", "status", "attempts", "updated_at")


def row(unit: Unit) -> dict[str, Any]:
    return {
        key: value
        for key in _ROW
        if (value := getattr(unit, key)) or key in _ALWAYS or (key == "rc" and value == 0)
    }


def document(state: State) -> dict[str, Any]:
    """The contents of `state.json`."""
    return {
        "version": 2,
        "updated_at": state.folded.updated_at,
        "tasks": [row(unit) for unit in state.units()],
        "counts": state.counts(),
    }


def write_projections(paths: Paths, state: State) -> None:
    derived = document(state)
    files.replace(paths.state, msgspec.json.format(msgspec.json.encode(derived)) + b"\n")
    files.put_block(paths.board, STATUS_START, STATUS_END, _table(derived["tasks"]))


def _table(rows: list[dict[str, Any]]) -> str:
    def cell(value: object) -> str:
        return " ".join(str(value).split()).replace("|", r"\|").replace("<", "&lt;")

    columns = ("id", "status", "attempts", "session", "model", "updated_at")
    lines = ["| Task | Status | Attempts | Session | Model | Updated |", "|---" * 6 + "|"]
    lines += (f"| {' | '.join(cell(row.get(key, '')) for key in columns)} |" for row in rows)
    return "\n".join(lines)
