"""`state.json` and the table in `flywheel.md`: copies of state for people and other tools."""

import re
from typing import Any

import msgspec

from flywheel import files
from flywheel.ledger._events import Strings
from flywheel.ledger._state import State
from flywheel.ledger._units import Unit
from flywheel.paths import Paths

STATUS_START = "<!-- flywheel:status:start -->"
STATUS_END = "<!-- flywheel:status:end -->"

_NEEDS_ESCAPING = re.compile(r"[^!-;=-{}~]")  # all but printable ASCII other than `<` and `|`


class _Row(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    id: str
    status: str
    session: str = ""
    model: str = ""
    attempt: str = ""
    stale: Strings = ()
    rc: int | None = None
    verdict: str = ""
    reason: str = ""
    brief: str = ""
    needs: Strings = ()
    owns: Strings = ()
    increment: int = 0
    attempts: int
    updated_at: str
    refused: str = ""


def row(unit: Unit) -> dict[str, Any]:
    """The unit as `state.json` shows it."""
    return dict(msgspec.to_builtins(msgspec.convert(unit, _Row, from_attributes=True)))


def document(state: State) -> dict[str, Any]:
    """The contents of `state.json`, for msgspec to encode."""
    return {
        "version": 2,
        "updated_at": state.folded.updated_at,
        "tasks": msgspec.convert(state.units(), list[_Row], from_attributes=True),
        "counts": state.counts(),
    }


def write_projections(paths: Paths, state: State) -> None:
    derived = document(state)
    files.replace(paths.state, msgspec.json.format(msgspec.json.encode(derived)) + b"\n")
    files.put_block(paths.board, STATUS_START, STATUS_END, _table(derived["tasks"]))


def _table(rows: list[_Row]) -> str:
    lines = ["| Task | Status | Attempts | Session | Model | Updated |", "|---" * 6 + "|"]
    for row in rows:
        cells = [row.id, row.status, str(row.attempts), row.session, row.model, row.updated_at]
        if _NEEDS_ESCAPING.search("".join(cells)):
            cells = [" ".join(c.split()).replace("|", r"\|").replace("<", "&lt;") for c in cells]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
