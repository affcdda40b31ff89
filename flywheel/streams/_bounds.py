"""Keeping things small, whatever the agent sends."""

from typing import TypeVar

V = TypeVar("V")

NOTE_BYTES = 200
_REMEMBERED = 256


def clipped_line(text: str, limit: int = NOTE_BYTES) -> str:
    """The start of `text` as one printable line of at most `limit` bytes."""
    head = "".join(c if c.isprintable() else " " for c in text.lstrip()[: 4 * limit])
    return " ".join(head.split()).encode()[:limit].decode(errors="ignore")


def remember(recent: dict[str, V], key: str, value: V) -> V | None:
    """Store `value`. If `recent` is then too big, remove its oldest value and return that."""
    recent[key] = value
    return recent.pop(next(iter(recent))) if len(recent) > _REMEMBERED else None
