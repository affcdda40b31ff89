"""Reading one file of the ledger, line by line, from where the last read ended."""

from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from mmap import PROT_READ, mmap
from pathlib import Path
from typing import BinaryIO

import msgspec

from flywheel.errors import FlywheelError
from flywheel.ledger._codec import MAX_LINE, decode
from flywheel.ledger._events import Event

GENESIS = sha256(b"flywheel shard v1").hexdigest()
_OPENING = b'{"ts":"'
REPAIR = (
    "restore that line from git or a backup, or delete it (after a merge, delete only the markers"
    " and keep both sides); then run `flywheel verify --log`"
)
_TORN = b" [torn]"
_CONFLICT_MARKERS = (b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")


class DamagedLedger(FlywheelError):
    """A line of the ledger cannot be read, so no state can be derived from it."""


def line_hash(line: bytes) -> str:
    """The chain hashes a line without its LF and one CR."""
    return sha256(line.removesuffix(b"\n").removesuffix(b"\r")).hexdigest()


def is_fragment(line: bytes) -> bool:
    """Whether an undecodable line is the start of a record that a crash cut short."""
    text = line.rstrip(b"\r\n\0")
    return text.endswith(_TORN) or (
        _OPENING.startswith(text[: len(_OPENING)]) and not is_json(line)
    )


def ending_for(tail: bytes) -> bytes:
    """What closes a last line that has no LF, so that it spoils no read and no later record."""
    return b"\n" if is_fragment(tail) or is_json(tail) else _TORN + b"\n"


def scan(file: BinaryIO, offset: int, last_hash: str) -> Iterator[tuple[int, bytes, Event]]:
    """Each complete record from `offset` on, as (offset, line, event).

    `last_hash` is that of the record before `offset`. A fragment is passed over when nothing
    follows it, or when the next record chains past it, which shows that it was never a record.
    """
    file.seek(offset)
    previous = b""
    fragment: int | None = None
    while (line := file.readline(MAX_LINE + 2)).endswith(b"\n"):
        start, offset = offset, offset + len(line)
        try:
            event = decode(line)
        except ValueError as error:
            if line.isspace():
                continue
            if not is_fragment(line):
                raise damage(file, start, what_is_wrong(line, error)) from None
            fragment = start if fragment is None else fragment
            continue
        if fragment is not None:
            if event.prev not in ("", GENESIS, line_hash(previous) if previous else last_hash):
                raise damage(file, fragment, "the record is cut short or garbled")
            fragment = None
        previous = line
        yield start, line, event
    if len(line) > MAX_LINE:
        raise damage(file, offset, f"the line is longer than {MAX_LINE >> 20} MiB")


def last_events(path: Path, end: int, count: int) -> list[Event]:
    """The `count` records before the offset `end`, which `scan` has reached."""
    found: list[Event] = []
    if end:
        with path.open("rb") as file, mmap(file.fileno(), 0, prot=PROT_READ) as data:
            while end and len(found) < count:
                start = data.rfind(b"\n", 0, end - 1) + 1
                with suppress(ValueError):  # a fragment
                    found.append(decode(data[start:end]))
                end = start
    return found[::-1]


def what_is_wrong(line: bytes, error: Exception) -> str:
    is_marker = line.startswith(_CONFLICT_MARKERS)
    return "a git conflict marker" if is_marker else f"not a record ({error})"


def is_json(line: bytes) -> bool:
    try:
        msgspec.json.decode(line, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def damage(file: BinaryIO, offset: int, why: str) -> DamagedLedger:
    file.seek(0)
    number = 1
    while (left := offset - file.tell()) > 0:
        number += file.read(min(left, 1 << 20)).count(b"\n")
    return DamagedLedger(f"{file.name} line {number}: {why}", fix=REPAIR)
