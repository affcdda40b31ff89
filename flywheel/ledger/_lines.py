"""Reading one file of the ledger, line by line, from where the last read ended."""

from collections.abc import Iterator
from hashlib import sha256
from typing import BinaryIO

import msgspec

from flywheel.errors import FlywheelError
from flywheel.ledger._codec import MAX_LINE, decode
from flywheel.ledger._events import Event

GENESIS = sha256(b"flywheel shard v1").hexdigest()
_OPENING = b'{"ts":"'
_CONFLICT_MARKERS = (b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")


class DamagedLedger(FlywheelError):
    """A line of the ledger cannot be read, so no state can be derived from it."""


def content(line: bytes) -> bytes:
    """What the chain hashes: the line without its LF and one CR."""
    return line.removesuffix(b"\n").removesuffix(b"\r")


def line_hash(line: bytes) -> str:
    return sha256(content(line)).hexdigest()


def is_fragment(line: bytes) -> bool:
    """Whether an undecodable line looks like the start of a record that a crash cut short."""
    start = content(line).rstrip(b"\0")[: len(_OPENING)]
    return _OPENING.startswith(start)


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
            if not is_fragment(line) or _is_json(line):
                marker = line.startswith(_CONFLICT_MARKERS)
                raise _damage(file, start, "a git conflict marker" if marker else error) from None
            fragment = start if fragment is None else fragment
            continue
        if fragment is not None:
            if event.prev not in ("", GENESIS, line_hash(previous) if previous else last_hash):
                raise _damage(file, fragment, "the record is cut short or garbled")
            fragment = None
        previous = line
        yield start, line, event
    if len(line) > MAX_LINE:
        raise _damage(file, offset, f"the line is longer than {MAX_LINE >> 20} MiB")


def _is_json(line: bytes) -> bool:
    try:
        msgspec.json.decode(line, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _damage(file: BinaryIO, offset: int, why: object) -> DamagedLedger:
    file.seek(0)
    number = 1
    while (left := offset - file.tell()) > 0:
        number += file.read(min(left, 1 << 20)).count(b"\n")
    return DamagedLedger(
        f"{file.name} line {number}: {why}",
        fix="restore that line from git or a backup, or delete it (after a merge, delete only"
        " the markers and keep both sides); then run `flywheel verify --log`",
    )
