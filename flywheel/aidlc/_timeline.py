"""A trail as spans of time: its workflow, phases, stages, gates and units."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from flywheel.aidlc._format import Block
from flywheel.aidlc._stages import moves
from flywheel.aidlc._trails import Trail, read
from flywheel.ledger import SECOND, parse_ts

# event -> the kind of span, the field that names it, and its state from then on
_STEPS = {
    "WORKFLOW_STARTED": ("workflow", "Scope", "running"),
    "WORKFLOW_PARKED": ("workflow", "Scope", "parked"),
    "WORKFLOW_UNPARKED": ("workflow", "Scope", "running"),
    "WORKFLOW_COMPLETED": ("workflow", "Scope", "completed"),
    "PHASE_STARTED": ("phase", "Phase", "active"),
    "PHASE_COMPLETED": ("phase", "From phase", "completed"),
    "PHASE_VERIFIED": ("phase", "Phase boundary", "verified"),
    "PHASE_SKIPPED": ("phase", "Phase", "skipped"),
    "STAGE_AWAITING_APPROVAL": ("gate", "Stage", "open"),
    "GATE_APPROVED": ("gate", "Stage", "approved"),
    "GATE_REJECTED": ("gate", "Stage", "rejected"),
    "UNIT_STARTED": ("unit", "Unit", "active"),
    "UNIT_PAUSED": ("unit", "Unit", "paused"),
    "UNIT_RESUMED": ("unit", "Unit", "active"),
    "UNIT_COMPLETED": ("unit", "Unit", "completed"),
    "UNIT_MERGED": ("unit", "Unit", "merged"),
    "BOLT_STARTED": ("unit", "Bolt names", "active"),
    "BOLT_COMPLETED": ("unit", "Bolt names", "completed"),
    "BOLT_FAILED": ("unit", "Failed Bolt", "failed"),
    "SWARM_UNIT_CONVERGED": ("unit", "Unit name", "converged"),
    "SWARM_UNIT_FAILED": ("unit", "Unit name", "failed"),
}
_ENDINGS = ("completed", "verified", "skipped", "reopened", "merged", "converged", "failed")
_AFTERWORDS = ("verified", "merged", "converged", "failed")  # may follow a span's end


class Span(Struct, kw_only=True, gc=False):
    kind: str
    name: str
    state: str
    start: str | None = None  # None if the trail does not show it
    end: str | None = None
    seconds: int | None = None
    tied: bool = False  # another shard has a row of the same second, so its place is not certain
    file: str
    line: int


def timeline(path: Path) -> Iterator[tuple[Path, list[Span]]]:
    """Each trail's folder, and its spans in the order in which they first show."""
    for trail in read(path):
        yield trail.folder, _spans(trail)


def _spans(trail: Trail) -> list[Span]:
    spans: list[Span] = []
    current: dict[tuple[str, str], Span] = {}
    files_at = defaultdict(set)
    for block in trail.blocks:
        files_at[block.second].add(block.file)

    for block, kind, name, state in _steps(trail):
        key = kind, "" if kind == "workflow" else name
        ends = state in _ENDINGS or (kind == "gate" and state != "open")
        span = current.get(key)
        if span and span.end and state == "reopened":
            continue
        restarts = block.event in ("WORKFLOW_STARTED", "STAGE_STARTED", "PHASE_STARTED")
        if not span or restarts or (span.end and state not in _AFTERWORDS):
            tied = len(files_at[block.second]) > 1
            span = Span(
                kind=kind, name=name, state=state, tied=tied, file=block.file, line=block.line
            )
            if state == "open" or (block.event or "").endswith("_STARTED"):
                span.start = block.timestamp
            spans.append(span)
            current[key] = span
        span.state, span.name = state, span.name or name
        if ends and not span.end:
            span.end = block.timestamp
            start, end = parse_ts(span.start or ""), parse_ts(span.end)
            if start is not None and end is not None and start <= end:
                span.seconds = (end - start) // SECOND
    return spans


def _steps(trail: Trail) -> Iterator[tuple[Block, str, str, str]]:
    moves_at = defaultdict(list)
    for move in moves(trail):
        moves_at[id(move.block)].append(move)
    for block in trail.blocks:
        for move in moves_at.get(id(block), ()):
            yield block, "stage", move.stage, move.after
        if block.event in _STEPS:
            kind, key, state = _STEPS[block.event]
            name = block.get(key).replace("->", "→").partition("→")[0].strip()
            if kind == "gate" and (unit := block.get("Unit")):
                name += f" ({unit})"
            for each in name.split(",") if kind == "unit" else [name]:
                yield block, kind, each.strip(), state
