"""`state.json` and the table in `flywheel.md`: copies of state for people and other tools."""

from collections.abc import Sequence
from typing import Any

import msgspec

from flywheel import files
from flywheel.ledger import _cache
from flywheel.ledger._state import State
from flywheel.ledger._units import Unit
from flywheel.paths import Paths

STATUS_START = "<!-- flywheel:status:start -->"
STATUS_END = "<!-- flywheel:status:end -->"

_ROW = Unit.__struct_fields__[: Unit.__struct_fields__.index("refused") + 1]
_ALWAYS = ("id", "status", "attempts", "updated_at")
_COLUMNS = ("id", "status", "attempts", "session", "model", "updated_at")
_HEADING = "| Task | Status | Attempts | Session | Model | Updated |\n" + "|---" * 6 + "|"
_CACHE = "rows-1.msgpack"  # the number changes with the rendering


class _Rendered(msgspec.Struct, array_like=True, gc=False):
    fingerprint: int
    json: memoryview  # indented for its place in state.json
    line: str


def row(unit: Unit) -> dict[str, Any]:
    return {
        key: value
        for key in _ROW
        if (value := getattr(unit, key)) or key in _ALWAYS or (key == "rc" and value == 0)
    }


def document(state: State, groups: Sequence[object] = ()) -> dict[str, Any]:
    """The contents of `state.json`. `groups` are the rows of `protocol.groups`."""
    return _around([row(unit) for unit in state.units()], state, groups)


def write_projections(paths: Paths, state: State, groups: Sequence[object] = ()) -> None:
    rows = _rendered(paths, state)
    start, gap, end = _indented(_around([], state, groups)).partition(b'"tasks": []')
    tasks = (b'"tasks": [', b",".join([r.json for r in rows]), b"\n  ]") if rows else (gap,)
    files.replace(paths.state, b"".join((start, *tasks, end, b"\n")))
    table = "\n".join([_HEADING, *[r.line for r in rows]])
    files.put_block(paths.board, STATUS_START, STATUS_END, table)


def _around(tasks: list[dict[str, Any]], state: State, groups: Sequence[object]) -> dict[str, Any]:
    updated_at = state.folded.updated_at
    always = {"version": 2, "updated_at": updated_at, "tasks": tasks, "counts": state.counts()}
    return always | ({"groups": groups} if groups else {})


def _rendered(paths: Paths, state: State) -> list[_Rendered]:
    """Every unit by id. Most landed long ago, so only those that changed are rendered again."""
    known = _cache.load(paths.home, _CACHE, dict[str, _Rendered]) or {}
    current = state.fingerprints()
    changed = [t for t, now in current.items() if t not in known or known[t].fingerprint != now]
    for unit in filter(None, map(state.unit, changed)):
        fields = row(unit)
        json = (b"\n" + _indented(fields)).replace(b"\n", b"\n    ")
        line = f"| {' | '.join(_cell(fields.get(key, '')) for key in _COLUMNS)} |"
        known[unit.id] = _Rendered(current[unit.id], memoryview(json), line)
    if len(changed) >= _cache.WORTH_SAVING:
        _cache.save(paths.home, _CACHE, known)
    return [known[task] for task in sorted(current)]


def _indented(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value))


def _cell(value: object) -> str:
    return " ".join(str(value).split()).replace("|", r"\|").replace("<", "&lt;")
