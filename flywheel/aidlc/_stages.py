"""The life of a stage: its states, and the token that names its current attempt."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from flywheel.aidlc._format import Block
from flywheel.aidlc._trails import Trail

# event -> the states that it may follow, and the state that it leads to. A verdict takes two rows,
# so `approved` and `rejected` last only from the first to the second.
_TRANSITIONS = {
    "STAGE_STARTED": (("pending",), "active"),
    "STAGE_AWAITING_APPROVAL": (("active", "revising"), "awaiting approval"),
    "GATE_APPROVED": (("awaiting approval",), "approved"),
    "STAGE_COMPLETED": (("active", "approved"), "completed"),
    "GATE_REJECTED": (("awaiting approval", "active"), "rejected"),
    "STAGE_REVISING": (("rejected",), "revising"),
    "STAGE_SKIPPED": (("pending", "active", "revising"), "skipped"),
}
BOUNDARIES = ("WORKFLOW_STARTED", "STAGE_JUMPED", "GATE_REJECTED", "STAGE_STARTED")


class Move(NamedTuple):
    block: Block
    stage: str
    before: str
    after: str
    is_odd: bool = False


def is_isolated(block: Block) -> bool:
    """Whether the row is of a stage that was run on its own, outside the workflow."""
    return block.get("Workflow").startswith("single-stage:")


def moves(trail: Trail) -> Iterator[Move]:
    states: dict[str, str] = {}
    initial = "unknown"  # until the trail shows the workflow's start, any first row is fine
    for block in trail.of("WORKFLOW_STARTED", "STAGE_JUMPED", *_TRANSITIONS):
        if block.event == "WORKFLOW_STARTED":
            states, initial = {}, "pending"
        elif block.event == "STAGE_JUMPED":
            if block.get("Direction").lower() != "forward":
                seen, target = list(states), block.get("Target")
                for stage in seen[seen.index(target) if target in seen else 0 :]:
                    yield Move(block, stage, states.pop(stage), "reopened")
        elif (stage := block.get("Stage")) and not block.get("Unit") and not is_isolated(block):
            allowed, after = _TRANSITIONS[block.event or ""]
            before = states.get(stage, initial)
            fits = before in (*allowed, "unknown") or (before == after and block.get("Revalidated"))
            states[stage] = after
            yield Move(block, stage, before, after, is_odd=not fits)


class Floors:
    """Each stage's `Run floor`, as the rows that are BOUNDARIES go by."""

    def __init__(self, *, unit_major: bool = False) -> None:
        self._unit_major = unit_major
        self._counts: Counter[tuple[str, str | None]] = Counter()
        # stage, or "" for all -> the boundaries of its latest second, the last of each shard
        self._latest: dict[str, dict[str, tuple[int, Block]]] = {}
        self._seen = 0

    def see(self, block: Block) -> None:
        if block.event == "STAGE_STARTED" and (self._unit_major or is_isolated(block)):
            return
        is_global = block.event in ("WORKFLOW_STARTED", "STAGE_JUMPED")
        if not (stage := "" if is_global else block.get("Stage")) and not is_global:
            return
        self._seen += 1
        self._counts[stage, block.event] += 1
        latest = self._latest.get(stage, {}).items()
        tied = {file: entry for file, entry in latest if entry[1].second == block.second}
        self._latest[stage] = tied | {block.file: (self._seen, block)}

    def of(self, stage: str) -> str:
        """The current token. An ambiguous one is given only as far as its `#`."""
        entries = [(*e, own) for own in ("", stage) for e in self._latest.get(own, {}).values()]
        if not entries:
            return "unstarted#0"
        _, last, own = max(entries, key=lambda entry: entry[0])
        if any(other.second == last.second and other.file != last.file for _, other, _ in entries):
            return f"AMBIGUOUS:{last.timestamp}#"
        return f"{last.event}:{last.timestamp}#{self._counts[own, last.event]}"
