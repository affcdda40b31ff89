"""Small pieces of structured concurrency that several layers share."""

import fcntl
import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar

import anyio
from anyio.abc import TaskGroup

from flywheel.diagnostics import note, note_end

T = TypeVar("T")
_WORTH_A_THREAD = 1 << 14


@asynccontextmanager
async def task_group() -> AsyncIterator[TaskGroup]:
    """A task group that raises a lone exception as itself, so that callers can catch it."""
    try:
        async with anyio.create_task_group() as group:
            yield group
        return
    except BaseExceptionGroup as errors:
        if len(errors.exceptions) > 1:
            raise
        error = errors.exceptions[0]
    raise error


@asynccontextmanager
async def background() -> AsyncIterator[TaskGroup]:
    """A task group whose tasks serve the block, and are cancelled only once it has ended.

    A cancelled block can therefore still use them to clean up.
    """

    async def keep(*, task_status: anyio.abc.TaskStatus[TaskGroup]) -> None:
        with anyio.CancelScope(shield=True):
            async with task_group() as services:
                task_status.started(services)
                await anyio.sleep_forever()

    async with task_group() as outer:
        with anyio.CancelScope(shield=True):
            services: TaskGroup = await outer.start(keep)
        try:
            yield services
        finally:
            services.cancel_scope.cancel()


@asynccontextmanager
async def flocked(path: Path) -> AsyncIterator[None]:
    """Hold the lock at `path`. The system frees it if we die, so it is never stale."""
    try:
        fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    except FileNotFoundError:
        path.parent.mkdir(exist_ok=True)
        fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        if not try_flock(fd):
            await _wait_for_flock(fd, path)
        yield
    finally:
        os.close(fd)


async def _wait_for_flock(fd: int, path: Path) -> None:
    began, pause = time.monotonic(), 0.001
    note("lock.wait", path=path)
    while not try_flock(fd):
        await anyio.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    note_end("lock.got", began, path=path)


def try_flock(fd: int, mode: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(fd, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


async def work_through(size: int, work: Callable[[], T]) -> T:
    """Do blocking `work` on `size` bytes: in a thread, unless the trip there would take longer."""
    return await anyio.to_thread.run_sync(work) if size >= _WORTH_A_THREAD else work()


class Bell:
    """Wakes whoever waits for "something changed". Waiters then look for themselves."""

    def __init__(self) -> None:
        self._rung: anyio.Event | None = None

    def ring(self) -> None:
        if self._rung:
            self._rung.set()
            self._rung = None

    async def wait(self) -> None:
        self._rung = self._rung or anyio.Event()
        await self._rung.wait()
