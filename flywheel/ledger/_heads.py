"""The last record written to each file, noted outside it. No chain can vouch for its own end."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from flywheel import files
from flywheel.ledger._layout import HEADS, SHARDS, SINGLE, stem_of

_HEAD = re.compile(r"^([0-9a-f]{64}) ([0-9a-f]{64}|)$", re.MULTILINE)


class Head(NamedTuple):
    hash: str
    prev: str


def heads_of(home: Path, file: str) -> list[Head]:
    """The records that `file` must hold. A missing or damaged note demands nothing."""
    try:
        with open(f"{home}/{HEADS}/{stem_of(file)}.head", "rb") as note:
            return [Head(*found) for found in _HEAD.findall(files.text_of(note.read()))]
    except OSError:
        return []


def files_with_heads(home: Path) -> list[str]:
    stems = (path.stem for path in (home / HEADS).glob("*.head"))
    return [SINGLE if stem == stem_of(SINGLE) else f"{SHARDS}/{stem}.jsonl" for stem in stems]


def move_head(home: Path, file: str, *, tail: str, to: Head) -> None:
    """Note `to`, which was appended after the record `tail`. Hold the file's lock.

    Only a head that the new records chain to is dropped, so appending never hides a cut. Call it
    once they are durable, or a power cut could leave the head ahead of the file.
    """
    heads = [*(head for head in heads_of(home, file) if head.hash != tail), to]
    data = "".join(f"{head.hash} {head.prev}\n" for head in heads).encode()
    with suppress(OSError):  # a head that lags is no fault
        if not os.path.exists(ignore := f"{home}/{HEADS}/.gitignore"):
            files.replace(Path(ignore), "*\n")
        # In place: that is cheap, and needs no new block on a full disk.
        fd = os.open(f"{home}/{HEADS}/{stem_of(file)}.head", os.O_WRONLY | os.O_CREAT, 0o644)
        with open(fd, "wb") as note:
            note.write(data)
            note.truncate()
