"""The protocol's lease files, which tell other tools that an attempt is being watched."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import anyio
import msgspec

from flywheel import files
from flywheel.ledger import SECOND, format_ts, parse_ts


class Lease(msgspec.Struct):
    task: str
    attempt: str
    pid: int
    host: str
    started_at: str
    renewed_at: str
    expires_at: str
    run_file: str


class _Term(msgspec.Struct):
    expires_at: str


class Leases:
    """This process's leases. `serve` renews them all on one timer."""

    def __init__(self, folder: Path, *, renew: float, ttl: float) -> None:
        self._folder, self._renew, self._ttl = folder, renew, ttl
        self._held: dict[Path, Lease] = {}

    @contextmanager
    def hold(self, task: str, attempt: str, run_file: str) -> Iterator[None]:
        path = self._path(task, attempt)
        now = format_ts(time.time_ns())
        self._held[path] = Lease(task, attempt, os.getpid(), os.uname()[1], now, now, now, run_file)
        try:
            self._write(path)
            yield
        finally:
            del self._held[path]
            path.unlink(missing_ok=True)

    def expiry(self, task: str, attempt: str) -> int | None:
        """When anyone's lease on the attempt runs out. A damaged lease counts as none."""
        try:
            lease = msgspec.json.decode(self._path(task, attempt).read_bytes(), type=_Term)
        except (OSError, ValueError):
            return None
        return parse_ts(lease.expires_at)

    async def serve(self) -> None:
        while True:
            await anyio.sleep(self._renew)
            for path in self._held:
                self._write(path)

    def _path(self, task: str, attempt: str) -> Path:
        return self._folder / f"{task}.{attempt}.json"

    def _write(self, path: Path) -> None:
        """In place, which costs a fraction of a new file. Odd times all have the same length."""
        lease, now = self._held[path], time.time_ns()
        lease.renewed_at = format_ts(now | 1)
        lease.expires_at = format_ts(now + int(self._ttl * SECOND) | 1)
        # A lease only informs; a full disk must not end the attempt.
        with suppress(OSError), open(files.create(path, os.O_WRONLY), "wb", buffering=0) as file:
            file.truncate(file.write(msgspec.json.format(msgspec.json.encode(lease)) + b"\n"))
