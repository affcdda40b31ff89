"""A point-in-time copy of `.flywheel`, which may be taken while a wave runs."""

import os
import shutil
import stat
import time
from collections.abc import Iterator
from hashlib import file_digest
from pathlib import Path

import msgspec

from flywheel import files
from flywheel.errors import FlywheelError
from flywheel.ledger._chain import check_chain
from flywheel.ledger._codec import MAX_LINE
from flywheel.ledger._layout import HEADS, log_files
from flywheel.ledger._time import format_ts
from flywheel.paths import HOME

MANIFEST = "flywheel-backup.json"
_NOT_RECORDS = ("worktrees", "locks", "cache")


class Copied(msgspec.Struct):
    path: str
    size: int
    sha256: str


class Backup(msgspec.Struct):
    """The contents of the manifest. Paths are named from `.flywheel/`."""

    created_at: str
    source: str
    files: list[Copied] = []
    skipped: list[str] = []
    partial_tail_bytes: int = 0
    chain: dict[str, object] = {}


def back_up(home: Path, destination: Path) -> Backup:
    """Copy `home` into `destination`, which appears whole or not at all."""
    destination = destination.resolve()
    if destination.is_relative_to(home.resolve()):
        raise FlywheelError(f"{destination} is inside {home}", fix="name a folder outside it")
    if destination.exists() and not (destination.is_dir() and not os.listdir(destination)):
        raise FlywheelError(f"{destination} is not empty", fix="name a new or empty folder")
    draft = destination.with_name(f".flywheel-backup-{os.urandom(6).hex()}.tmp")
    draft.mkdir(mode=0o700, parents=True)  # run files hold agents' unmasked output
    try:
        backup = _copy_all(home, draft / HOME)
        backup.chain = check_chain(draft / HOME, checkout=home).document()
        manifest = msgspec.json.format(msgspec.json.encode(backup)) + b"\n"
        files.replace(draft / MANIFEST, manifest, durable=True)
        draft.rename(destination)
    except BaseException:
        shutil.rmtree(draft)
        raise
    files.sync(destination.parent)
    return backup


def _copy_all(home: Path, copy: Path) -> Backup:
    backup = Backup(format_ts(time.time_ns()), str(home))
    # Heads first: one copied after its file could name a record that the copy lacks.
    tops = sorted(os.listdir(home), key=lambda name: (name != HEADS, name))
    copy.mkdir()
    names = [name for top in tops for name in _copy(home, copy, top, backup.skipped)]
    logs = set(log_files(copy))
    for name in names:
        if name in logs:
            backup.partial_tail_bytes += _drop_partial_line(copy / name)
        with (copy / name).open("rb") as file:
            digest = file_digest(file, "sha256").hexdigest()
            backup.files.append(Copied(_readable(name), file.tell(), digest))
    files.sync(*(copy / name for name in names))
    return backup


def _copy(home: Path, copy: Path, name: str, skipped: list[str]) -> Iterator[str]:
    try:
        mode = (home / name).lstat().st_mode
        is_plain = stat.S_ISDIR(mode) or stat.S_ISREG(mode)
        if name in _NOT_RECORDS or name.endswith(".tmp") or not is_plain:
            skipped.append(_readable(name))
        elif stat.S_ISDIR(mode):
            (copy / name).mkdir()
            for child in sorted(os.listdir(home / name)):
                yield from _copy(home, copy, f"{name}/{child}", skipped)
        else:
            shutil.copy(home / name, copy / name)
            yield name
    except FileNotFoundError:  # a running wave removed it
        skipped.append(_readable(name))


def _drop_partial_line(path: Path) -> int:
    with path.open("r+b") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - MAX_LINE, 0))
        partial = len(file.read().rpartition(b"\n")[2])
        file.truncate(size - partial)
    return partial


def _readable(name: str) -> str:
    return files.text_of(os.fsencode(name))
