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
        if not self._holders:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._fd = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
        byte = int.from_bytes(sha256(name.encode()).digest()[:7])
        try:
            try:
                fcntl.lockf(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
            except (BlockingIOError, PermissionError):
                held = False
            else:
                held = True
            self._holders[name] = me if held else 0
            yield held
        finally:
            self._holders.pop(name, None)
            fcntl.lockf(self._fd, fcntl.LOCK_UN, 1, byte)
            if not self._holders:
                os.close(self._fd)
