"""Who is working on what, among all processes that share a ledger.

A claim is a lock on one byte of one file: any number cost a single descriptor, and the system
frees them when their process dies. So "its supervisor is dead" is "its claim can be had".
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import ClassVar

import anyio


class Claims:
    # Such locks belong to the process, and closing any descriptor of the file drops them all.
    # So a process keeps one table and one descriptor per file, however many factories it opens.
    _open: ClassVar[dict[Path, "Claims"]] = {}

    def __init__(self, path: Path) -> None:
        self._path = path
        self._fd = -1
        self._holders: dict[str, int] = {}

    @classmethod
    def at(cls, path: Path) -> "Claims":
        return cls._open.setdefault(path, cls(path))

    @contextmanager
    def claim(self, name: str) -> Iterator[bool]:
        """Try to hold `name` for the block, and say whether we do. A task may nest its claims."""
        me = anyio.get_current_task().id
        if name in self._holders:
            yield self._holders[name] == me
            return
        with self._opened():
            byte = _byte(name)
            held = self._lock(byte, fcntl.LOCK_EX)
            while not held and self._is_free(byte):  # someone was only looking
                held = self._lock(byte, fcntl.LOCK_EX)
            self._holders[name] = me if held else 0
            try:
                yield held
            finally:
                del self._holders[name]
                fcntl.lockf(self._fd, fcntl.LOCK_UN, 1, byte)

    def is_taken(self, name: str) -> bool:
        """Whether anyone holds `name`, this process included. Asking gets in nobody's way."""
        if self._holders.get(name):
            return True
        with self._opened():
            return not self._is_free(_byte(name))

    @contextmanager
    def _opened(self) -> Iterator[None]:
        if not self._holders:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._fd = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            yield
        finally:
            if not self._holders:
                os.close(self._fd)

    def _is_free(self, byte: int) -> bool:
        is_free = self._lock(byte, fcntl.LOCK_SH)
        fcntl.lockf(self._fd, fcntl.LOCK_UN, 1, byte)
        return is_free

    def _lock(self, byte: int, mode: int) -> bool:
        try:
            fcntl.lockf(self._fd, mode | fcntl.LOCK_NB, 1, byte)
        except (BlockingIOError, PermissionError):
            return False
        return True


def _byte(name: str) -> int:
    return int.from_bytes(sha256(name.encode()).digest()[:7])
