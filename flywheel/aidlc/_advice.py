"""Warnings: what is amiss, but shows in healthy trails too."""

import re
from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache

from flywheel import files
from flywheel.aidlc._findings import Finding, warning
from flywheel.aidlc._format import Block
from flywheel.aidlc._registry import REGISTRY
from flywheel.aidlc._stages import BOUNDARIES, Floors, moves
from flywheel.aidlc._trails import Trail
from flywheel.ledger import parse_ts

_WITH_FLOOR = [name for name, kind in REGISTRY.items() if "Run floor" in kind.fields]
_SENSOR_ENDS = ("SENSOR_PASSED", "SENSOR_FAILED", "SENSOR_BUDGET_OVERRIDE", "SENSOR_COULD_NOT_RUN")


def fields(trail: Trail) -> Iterator[Finding]:
    stamp = None
    for block in trail.blocks:
        if not block.event:
            continue
        if problem := _shape_problem(block.event, tuple(block.keys)):
            yield warning(*problem, block)
        if block.timestamp != stamp:
            if parse_ts(block.timestamp) is None:
                yield warning("fields", f"{block.event} has no valid Timestamp", block)
            else:
                stamp = block.timestamp


@lru_cache(4096)
def _shape_problem(event: str, keys: tuple[str, ...]) -> tuple[str, str] | None:
    if keys.count("Event") > 1:
        return "fields", f"{event} has a second Event line, which is not read"
    if event not in REGISTRY:
        return "unknown-event", f"{event} is not in the registry"
    present = {key.lower() for key in keys}
    missing = [key for key in REGISTRY[event].fields if key.lower() not in present]
    return ("fields", f"{event} lacks {', '.join(missing)}") if missing else None


def transitions(trail: Trail) -> Iterator[Finding]:
    for move in moves(trail):
        if move.is_odd:
            message = f"{move.block.event} while {move.stage} is {move.before}"
            yield warning("transition", message, move.block)


def sensors(trail: Trail) -> Iterator[Finding]:
    for first, last in _pairs(trail, "SENSOR_FIRED", _SENSOR_ENDS, lambda b: b.get("Fire id")):
        if not (first and last):
            yield _unpaired("fire-id", first, last, "Fire id")
    for block in trail.of("SENSOR_PASSED"):
        if note := block.get("Note"):
            message = f"{block.get('Sensor ID')} passed without verifying anything: {note}"
            yield warning("empty-pass", message, block)


def reviews(trail: Trail) -> Iterator[Finding]:
    def request(block: Block) -> Hashable:
        keys = ("Stage", "Unit", "Reviewer", "Iteration")
        return block.get("Request Id") or tuple(map(block.get, keys))

    for first, last in _pairs(trail, "REVIEW_REQUESTED", ("REVIEW_COMPLETED",), request):
        if not (first and last):
            yield _unpaired("review", first, last, "Stage")
        elif last.get("Request Fingerprint") not in ("", first.get("Artifact Fingerprint")):
            message = f"the review of {last.get('Stage')} is not of the bytes that were requested"
            yield warning("review", message, last)


def merge_dispatches(trail: Trail) -> Iterator[Finding]:
    ends = ("MERGE_DISPATCH_RETURNED", "MERGE_DISPATCH_FALLBACK")
    for first, last in _pairs(trail, "MERGE_DISPATCH_INVOKED", ends, lambda b: b.get("Bolt slug")):
        if not (first and last):
            yield _unpaired("merge-dispatch", first, last, "Bolt slug")


def _pairs(
    trail: Trail, opens: str, closes: tuple[str, ...], key: Callable[[Block], Hashable]
) -> Iterator[tuple[Block | None, Block | None]]:
    """Each opening row with the row that closes it. Either may be missing."""
    waiting: dict[Hashable, Block] = {}
    early: dict[Hashable, Block] = {}  # a tie between shards can show the closing row first
    for block in trail.of(opens, *closes):
        name = key(block)
        first, last = waiting.pop(name, None), early.pop(name, None)
        if block.event != opens:
            if last:
                yield None, last
            if first:
                yield first, block
            else:
                early[name] = block
        elif last and last.second == block.second and last.file != block.file:
            yield block, last
        else:
            if last or (first and not block.get("Retry")):
                yield first, last
            waiting[name] = block
    yield from ((first, None) for first in waiting.values())
    yield from ((None, last) for last in early.values())


def _unpaired(rule: str, first: Block | None, last: Block | None, key: str) -> Finding:
    block = first or last
    assert block
    lacks = "a result" if first else "the row that it answers"
    return warning(rule, f"{block.event} ({key} {block.get(key)}) lacks {lacks}", block)


def source_chain(trail: Trail) -> Iterator[Finding]:
    tips: dict[tuple[str, str], str] = {}  # by stage and attempt
    accepted: dict[str, str] = {}  # by stage: where the attempt after a rejection starts
    for block in trail.of("SWARM_SOURCE_MERGED", *BOUNDARIES):
        stage = block.get("Stage")
        if block.event != "SWARM_SOURCE_MERGED":
            accepted = {stage: block.get("Prior Accepted Source Fingerprint")}
            continue
        attempt = stage, block.get("Run floor")
        expected = tips.get(attempt) or accepted.get(stage)
        if expected and expected != block.get("Previous Source Fingerprint"):
            message = f"the merge of {block.get('Unit name')} does not start from {expected}"
            yield warning("source-chain", message, block)
        tips[attempt] = block.get("Source Fingerprint")


def run_floors(trail: Trail) -> Iterator[Finding]:
    floors = Floors(unit_major=_is_unit_major(trail))
    for block in trail.of(*BOUNDARIES, *_WITH_FLOOR):
        if block.event in BOUNDARIES:
            floors.see(block)
        elif claimed := block.get("Run floor"):
            floor = floors.of(block.get("Stage"))
            if claimed != floor and not (floor.endswith("#") and claimed.startswith(floor)):
                message = f"{block.event} has the stale Run floor {claimed}; it was {floor}"
                yield warning("run-floor", message, block)


def _is_unit_major(trail: Trail) -> bool:
    state = trail.folder.resolve().parent / "aidlc-state.md"
    if state.is_file() and re.search(r":\W*unit-major", files.text_of(state.read_bytes())):
        return True
    return bool(trail.of("UNIT_OWNERSHIP_SET", "UNIT_GATE_RHYTHM_SET"))
