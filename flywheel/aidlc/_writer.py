"""Appending to a shard."""

import fcntl
import os
import re
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from flywheel import files
from flywheel.aidlc import _format
from flywheel.aidlc._entries import Entry, checked_fields, checked_note
from flywheel.aidlc._registry import REGISTRY
from flywheel.aidlc._trails import FirstVersion, NotAShard, Shard, read, workspace_of
from flywheel.errors import FlywheelError, UsageError

_GLANCE = 1 << 16  # bytes read at each end of a shard, so that an append costs the same in any


class OpenShard:
    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.path, self._file = path, file

    def read(self, size: int = -1) -> Shard:
        self._file.seek(0)
        if size < 0:
            return Shard.read_from(self.path, self._file)
        return Shard(self.path, self._file.read(size))

    def write(self, text: str) -> None:
        """Append `text` durably. A new shard gets its title first, and a torn block its end."""
        self._file.seek(max(self._file.seek(0, os.SEEK_END) - _GLANCE, 0))
        self._file.write((_format.closing(files.text_of(self._file.read())) + text).encode())
        self._file.flush()
        os.fsync(self._file.fileno())


@contextmanager
def locked(path: Path) -> Iterator[OpenShard]:
    """The shard, made if need be, with every other flywheel process kept from writing to it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield OpenShard(path, file)


def now() -> str:
    return _format.whole_seconds(time.time_ns())


def row(event: str, timestamp: str, fields: Mapping[str, str]) -> str:
    return _format.render(REGISTRY[event].heading, timestamp, {"Event": event, **fields})


def append(path: Path, entries: Sequence[Entry]) -> Path:
    """Append all of `entries` or none, and return the shard."""
    checked = [(entry.event, checked_fields(entry)) for entry in entries]
    with _for_appending(path) as shard:
        timestamp = now()
        shard.write("".join(row(event, timestamp, fields) for event, fields in checked))
    return shard.path


def append_note(path: Path, heading: str, body: str) -> Path:
    """Append free text, in which backslash + n is a line break, and return the shard."""
    body = checked_note(heading, body)
    with _for_appending(path) as shard:
        shard.write(_format.render_note(heading, now(), body))
    return shard.path


@contextmanager
def _for_appending(path: Path) -> Iterator[OpenShard]:
    with locked(own_shard(path)) as shard:
        shard.read(_GLANCE)  # refuses a file that is something else
        yield shard


def own_shard(path: Path) -> Path:
    """`path` if it names a file; for a folder, the shard that this clone writes to there."""
    if not path.is_dir():
        if path.suffix != ".md" and not path.exists():
            raise UsageError(f"{path} is no folder or shard", fix="end a new shard's name in .md")
        return path
    try:
        trails = {trail.folder: [shard.path for shard in trail.shards] for trail in read(path)}
    except FirstVersion:
        raise
    except NotAShard:
        trails = {path if path.resolve().name == "audit" else path / "audit": []}
    if len(trails) > 1:
        problem = f"{path} holds {len(trails)} trails"
        raise UsageError(problem, fix=f"name one of them, such as {next(iter(trails))}")
    ((folder, shards),) = trails.items()
    if workspace := workspace_of(folder):
        host = re.sub("[^a-z0-9-]+", "-", socket.gethostname().lower()).strip("-")[:48]
        return folder / f"{host}-{_clone_id(workspace)}.md"
    if len(shards) != 1:
        problem = f"{path} is not in an AI-DLC project, and holds {len(shards)} shards"
        raise UsageError(problem, fix="name the shard to write to, a file that ends in .md")
    return shards[0]


def _clone_id(workspace: Path) -> str:
    path = workspace / ".aidlc-clone-id"
    with path.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        if not (clone := file.read().strip()):
            file.write((clone := os.urandom(6).hex()) + "\n")
    if not re.fullmatch("[0-9a-f]{12}", clone):
        raise FlywheelError(f"{path} does not hold 12 hex digits", fix="delete it for a new id")
    return clone
