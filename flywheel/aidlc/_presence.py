"""Whether a human was there for each decision that is recorded as a human's."""

from collections.abc import Callable, Iterator
from itertools import groupby
from operator import attrgetter

from flywheel.aidlc._findings import Finding
from flywheel.aidlc._format import Block
from flywheel.aidlc._trails import Trail, in_order

_USE_UP_A_TURN = (
    "GATE_APPROVED",
    "GATE_REJECTED",
    "QUESTION_ANSWERED",
    "SUMMARY_CONFIRMATION_RECORDED",
)
_NEED_A_TURN = ("PLAN_APPROVAL_RECORDED", "PLAN_APPROVAL_OVERRIDDEN")
_EVENTS = ("HUMAN_TURN", "AUTONOMY_MODE_SET", "WORKFLOW_STARTED", *_USE_UP_A_TURN, *_NEED_A_TURN)


def human_decisions(trail: Trail) -> Iterator[Finding]:
    if not trail.of("HUMAN_TURN"):
        if decisions := trail.of(*_USE_UP_A_TURN):
            message = "the trail records no HUMAN_TURN, so its decisions cannot be checked"
            yield Finding("warning", "human-turn", message, decisions[0].file, decisions[0].line)
        return
    # AI-DLC acts on a last block that has no end, so a decision cannot hide there.
    torn = [shard.torn for shard in trail.shards if shard.torn and shard.torn.event in _EVENTS]
    blocks = in_order(trail.of(*_EVENTS), torn)
    states = zip(_possible(blocks, _presence), _possible(blocks, _autonomy), strict=True)
    for block, (present, autonomous) in zip(blocks, states, strict=True):
        is_decision = _presence(block) is False or block.event in _NEED_A_TURN
        if not is_decision or {True} in (present, autonomous):
            continue
        what = f"{block.event} of {stage}" if (stage := block.get("Stage")) else block.event
        if True in present | autonomous:
            message = f"whether a human was there for {what} rests on a tie between shards"
            yield Finding("inconclusive", "human-turn", message, block.file, block.line)
        else:
            message = f"{what} has no HUMAN_TURN since the last decision"
            yield Finding("fail", "human-turn", message, block.file, block.line)


def _presence(block: Block) -> bool | None:
    """Whether an unused turn follows `block`; None if it makes no difference."""
    if block.event == "HUMAN_TURN":
        return True
    if block.event == "GATE_REJECTED" and block.get("Recovered") == "true":
        return None  # the engine backfills it in the course of an approval, on that one's turn
    return False if block.event in _USE_UP_A_TURN or _autonomy(block) else None


def _autonomy(block: Block) -> bool | None:
    if block.event == "AUTONOMY_MODE_SET":
        return block.get("Mode") == "autonomous"
    return False if block.event == "WORKFLOW_STARTED" else None


def _possible(blocks: list[Block], sets: Callable[[Block], bool | None]) -> Iterator[set[bool]]:
    """For each block, the values that a flag may have just before it, however ties fell."""
    carried = {False}
    for _, group in groupby(blocks, attrgetter("second")):
        tied = [(block.file, sets(block)) for block in group]
        settings = {(file, value) for file, value in tied if value is not None}
        last: dict[str, bool] = {}
        for file, value in tied:
            own = {last[file]} if file in last else carried
            yield own | {value for other, value in settings if other != file}
            if value is not None:
                last[file] = value
        carried = set(last.values()) or carried
