"""Choosing the blocks that a user asks for."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from flywheel.aidlc._format import Block
from flywheel.aidlc._registry import CATEGORIES, REGISTRY
from flywheel.aidlc._trails import read
from flywheel.errors import UsageError
from flywheel.ledger import SECOND, parse_ts

_STAGE_KEYS = ("Stage", "Stage slug", "Current Stage")
_UNIT_KEYS = ("Unit", "Unit name", "Unit names", "Bolt slug", "Bolt names", "Failed Bolt")


def events(
    path: Path,
    *,
    names: Sequence[str] = (),
    category: str = "",
    stage: str = "",
    unit: str = "",
    fields: Mapping[str, str] | None = None,
    since: str = "",
    until: str = "",
) -> Iterator[Block]:
    """The blocks that meet every condition, trail by trail. `names` are globs; a note is NOTE."""
    if category and category not in CATEGORIES:
        raise UsageError(f"no category {category!r}", fix=f"use one of {', '.join(CATEGORIES)}")
    start, end = _instant(since), _instant(until)

    @cache
    def is_wanted(event: str | None) -> bool:
        kind = REGISTRY.get(event or "")
        if category and not (kind and kind.category == category):
            return False
        return not names or any(fnmatchcase(event or "NOTE", name.upper()) for name in names)

    def is_in_time(block: Block) -> bool:
        at = parse_ts(block.timestamp) or block.second * SECOND
        return (start is None or start <= at) and (end is None or at <= end)

    for trail in read(path):
        for block in trail.blocks:
            if (
                is_wanted(block.event)
                and (not (since or until) or is_in_time(block))
                and (not stage or _names(block, _STAGE_KEYS, stage))
                and (not unit or _names(block, _UNIT_KEYS, unit))
                and all(block.get(key) == value for key, value in (fields or {}).items())
            ):
                yield block


def _names(block: Block, keys: Sequence[str], name: str) -> bool:
    return any(name in map(str.strip, block.get(key).split(",")) for key in keys)


def _instant(text: str) -> int | None:
    if not text:
        return None
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        fix = "write it like 2026-07-22 or 2026-07-22T14:30:00Z"
        raise UsageError(f"{text!r} is not a time", fix=fix) from None
    return int(time.replace(tzinfo=time.tzinfo or UTC).timestamp()) * SECOND
