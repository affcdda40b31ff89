"""Timestamps: RFC 3339 text in the ledger, integer nanoseconds everywhere else."""

import re
from datetime import UTC, datetime
from functools import lru_cache

SECOND = 1_000_000_000
_STAMP = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[+-]\d\d:\d\d)", re.ASCII)


def format_ts(ns: int) -> str:
    seconds, fraction = divmod(ns, SECOND)
    return _format_seconds(seconds) + f".{fraction:09d}".rstrip("0").rstrip(".") + "Z"


def parse_ts(text: str) -> int | None:
    """Nanoseconds since the epoch, or None if `text` is not RFC 3339."""
    if not (match := _STAMP.fullmatch(text)):
        return None
    clock, fraction, zone = match.groups("")
    try:
        return _parse_seconds(clock + zone) * SECOND + int(fraction[:9].ljust(9, "0"))
    except ValueError:
        return None


def instant(ts: str) -> int:
    """An unreadable time is long past."""
    return parse_ts(ts) or 0


@lru_cache(64)
def _format_seconds(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}"


@lru_cache(64)
def _parse_seconds(text: str) -> int:
    return int(datetime.fromisoformat(text).timestamp())
