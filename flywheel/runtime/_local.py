"""This machine as a host."""

import fcntl
import os
import subprocess
import time
import warnings
from collections.abc import Mapping
from contextlib import suppress

import anyio

from flywheel import files
from flywheel.concurrency import try_flock
from flywheel.diagnostics import note
from flywheel.runtime._hosts import FULL_READ, Reply
from flywheel.runtime._jobs import MARK, TETHER, Job, Status
from flywheel.runtime._processes import Census
from flywheel.runtime._watches import Pace, Watch, Watches

_PACE = Pace(fastest=1 / 256, slowest=1, share=1 / 32)


class LocalHost:
    """Runs jobs here. `serve` must be running for `wait` to return.

    A job's wrapper holds a `flock` on its status file, so whether it lives is known without being
    its parent, and neither a reused pid nor a reboot can fake it.
    """

    name = ""

    def __init__(self, tether: str = "") -> None:
        self._tether = tether
        self._inherited = dict(os.environ)
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._census = Census()
        self._watches = Watches(self._look, _PACE)

    async def start(self, job: Job, secrets: Mapping[str, str] = {}) -> None:
        status = files.create_private(job.status_file, os.O_WRONLY | os.O_APPEND)
        try:
            if not try_flock(status) or os.fstat(status).st_size:
                return
            for path in {job.output, job.errors}:
                os.close(files.create_private(path, os.O_WRONLY))
            marks = {MARK: job.stem, "PWD": job.cwd} | (
                {TETHER: self._tether} if job.tethered else {}
            )
            child = self._children[job.stem] = subprocess.Popen(
                job.wrapped,
                cwd=job.cwd,
                env=job.environment.applied_to({**self._inherited, **secrets}) | marks,
                stdin=subprocess.DEVNULL,
                stdout=status,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            note("job.start", job=job.stem, program=job.argv[0], cwd=job.cwd, pid=child.pid)
        finally:
            os.close(status)

    async def run(self, script: str, input: bytes = b"") -> Reply:
        argv, home = ["/bin/sh", "-c", script], os.path.expanduser("~")
        done = await anyio.to_thread.run_sync(
            lambda: subprocess.run(
                argv,
                input=input,
                capture_output=True,
                cwd=home,
                env=self._inherited,
                start_new_session=True,
            )
        )
        return Reply(done.returncode, done.stdout, done.stderr)

    async def status(self, job: Job) -> Status:
        return Status(True, True) if self._is_live_child(job) else _read_status(job)

    async def read(self, job: Job, offset: int) -> bytes:
        size = _size(job.output) - offset
        if size <= 0:
            return b""
        with open(job.output, "rb", buffering=0) as file:
            return os.pread(file.fileno(), min(size, FULL_READ), offset)

    async def wait(self, job: Job, offset: int | None = None) -> None:
        await self._watches.wait(job, offset)

    async def serve(self) -> None:
        try:
            await self._watches.serve()
        finally:
            with warnings.catch_warnings(action="ignore", category=ResourceWarning):
                self._children.clear()  # a job is meant to outlive us

    async def files_changed(self, job: Job, *, within: float) -> bool:
        return await anyio.to_thread.run_sync(_changed_since, job.cwd, time.time() - within)

    async def runs_a_command(self, job: Job) -> bool:
        return len(await self._census.sessions(job.stem)) > 1

    async def end(self, job: Job) -> None:
        if wrapper := _wrapper_of(job):
            self._census.vouch_for(job, wrapper)
        with anyio.CancelScope(shield=True):
            await self._census.end(job.stem)
        if child := self._children.pop(job.stem, None):
            child.kill()  # only a wrapper so young that the census could not yet read its mark
            child.wait()

    async def forget(self, job: Job) -> None:
        if os.path.exists(job.status_file):
            await self.end(job)
            os.unlink(job.status_file)

    async def _look(self, watches: list[Watch]) -> list[bool]:
        return [
            (watch.offset is not None and _size(watch.job.output) > watch.offset)
            or not (self._is_live_child(watch.job) or _read_status(watch.job).alive)
            for watch in watches
        ]

    def _is_live_child(self, job: Job) -> bool:
        child = self._children.get(job.stem)
        return child is not None and child.poll() is None


def _read_status(job: Job) -> Status:
    try:
        with open(job.status_file, errors="replace") as file:
            # The lock first: once it is free, all that will ever be written is there.
            alive = not try_flock(file.fileno(), fcntl.LOCK_SH)
            return Status.parse(file.read(4096), wrapper_alive=alive)
    except FileNotFoundError:
        return Status(started=False, alive=False)


def _wrapper_of(job: Job) -> int:
    """The pid on the status file's first line, or 0."""
    try:
        with open(job.status_file, "rb") as file:
            return max(0, int(file.readline(64).removeprefix(b"pid ")))
    except (OSError, ValueError):
        return 0


def _size(path: str) -> int:
    try:
        return os.stat(path).st_size
    except OSError:
        return 0


def _changed_since(root: str, moment: float) -> bool:
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in (".git", ".flywheel")]
        for name in names:
            with suppress(OSError):
                if name != "flywheel.md" and os.lstat(f"{folder}/{name}").st_mtime > moment:
                    return True
    return False
