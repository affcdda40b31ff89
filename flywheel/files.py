"""Reading what people saved, and writing so that a crash leaves the old bytes or the new."""

import os
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from flywheel.errors import FlywheelError


def replace(path: Path, data: bytes | str, *, mode: int = 0o644, durable: bool = False) -> None:
    """Put `data` at `path` in one step, making its folder if need be.

    With `durable`, the new bytes also survive a power cut once this returns.
    """
    draft = f"{os.path.dirname(path) or '.'}/{os.urandom(6).hex()}.tmp"
    try:
        with open(create(draft, os.O_WRONLY | os.O_EXCL, mode), "wb") as file:
            file.write(data.encode() if isinstance(data, str) else data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, path)
    except BaseException:
        Path(draft).unlink(missing_ok=True)
        raise
    if durable:
        sync(path.parent)


def create(path: str | Path, flags: int, mode: int = 0o666) -> int:
    """Open a file, making it and its folder if need be. Returns its descriptor."""
    try:
        return os.open(path, flags | os.O_CREAT, mode)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return os.open(path, flags | os.O_CREAT, mode)


def create_private(path: str | Path, flags: int) -> int:
    """`create`, for a file that only its owner may read. It serves as an `opener`."""
    return create(path, flags, 0o600)


def sync(*paths: Path) -> None:
    """Flush files, or folders' lists of names, to the disk."""
    for path in paths:
        fd = os.open(path, os.O_RDONLY)
        try:
            os.fsync(fd)
        finally:
            os.close(fd)


def text_of(data: bytes) -> str:
    """The text of a file that a person saved."""
    return data.decode("utf-8-sig", errors="replace")


def is_text(data: bytes) -> bool:
    """Whether `text_of` gives what the person typed."""
    return b"\0" not in data and data.endswith(text_of(data).encode())


def read_at_most(file: BinaryIO, limit: int, *, name: object, fix: str) -> bytes:
    """All of `file`, which may be a pipe. One of over `limit` bytes is refused, and not held."""
    data, stated = BytesIO(), os.fstat(file.fileno()).st_size
    # In pieces, as `read(limit)` would reserve that much memory for the smallest file.
    while max(stated, data.tell()) <= limit:
        if not data.write(file.read(1 << 20)):
            return data.getvalue()
    raise FlywheelError(f"{name} is over {limit >> 20} MiB", fix=fix)


def require_text(data: bytes, *, name: object) -> str:
    """`text_of`, for input in which a replaced character would be a silent mistake."""
    if not is_text(data):
        raise FlywheelError(f"{name} is not UTF-8 text", fix="save it as UTF-8")
    return text_of(data)


def put_block(path: Path, start: str, end: str, body: str) -> None:
    """Put `body` between two marker lines of a user's file, and leave every other byte alone."""
    path = path.resolve()
    old = path.read_bytes() if path.exists() else b""
    block = f"{start}\n{body}\n{end}".encode()
    before, closed, after = old.partition(end.encode())
    before, opened, _ = before.rpartition(start.encode())
    if opened and closed:
        new = before + block + after
    else:
        new = old + (b"\n" if old else b"") + block + b"\n"
    if new != old:
        replace(path, new, mode=path.stat().st_mode & 0o777 if old else 0o644)
