"""The part that runs inside a Dask worker: a `LocalHost`, and the slots that are held there."""

import asyncio
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from threading import get_ident
from time import monotonic
from typing import Any

import msgspec
from distributed import Worker, get_worker, secede

from flywheel._version import __version__
from flywheel.errors import FlywheelError
from flywheel.runtime._jobs import Job
from flywheel.runtime._local import LocalHost

TOPIC = "flywheel"
"""Where workers announce, by a word that the lead chose, that something it waits for happened."""

LEASE = 60.0
_UNCLAIMED_LEASE = 5.0  # as when Dask runs a dead worker's tasks again

# Its input is a pipe from the worker, which closes however the worker ends.
_WATCHDOG = 'read -r _; exec "$0" -P -m flywheel.runtime._dask._watchdog "$1"'


@dataclass
class _Hold:
    until: float
    claimed: bool = False
    released: asyncio.Event = field(default_factory=asyncio.Event)


class Station(LocalHost):
    """A worker's host. Every method runs on the worker's event loop."""

    def __init__(self, worker: Worker) -> None:
        tether = os.urandom(8).hex()
        super().__init__(tether)
        self._worker = worker
        self._holds: dict[str, _Hold] = {}
        self._jobs: dict[str, Job] = {}
        self._tasks = {asyncio.create_task(self.serve())}
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, sys.executable, tether],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )

    async def start(self, job: Job, secrets: Mapping[str, str] = {}) -> None:
        await super().start(msgspec.structs.replace(job, tethered=True), secrets)
        self._jobs[job.stem] = job

    async def end(self, job: Job) -> None:
        await super().end(job)
        self._jobs.pop(job.stem, None)

    async def watch(self, job: Job, offset: int | None, word: str, seconds: float) -> None:
        """Return at once, and announce `word` if `wait` returns within `seconds`."""

        async def announce() -> None:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.wait(job, offset), seconds)
                self._worker.log_event(TOPIC, word)

        self._tasks.add(task := asyncio.create_task(announce()))
        task.add_done_callback(self._tasks.discard)

    async def hold(self, slot: str) -> None:
        """Announce `slot`, and return once it is released or of no more use to anyone."""
        self._worker.log_event(TOPIC, slot)
        if slot in self._holds:
            return
        hold = self._holds[slot] = _Hold(monotonic() + _UNCLAIMED_LEASE)
        while not hold.released.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(hold.released.wait(), 1)
            if monotonic() > hold.until and not (hold.claimed and await self._needs_every_slot()):
                await self.release(slot)

    async def renew(self, slots: list[str], seconds: float) -> bool:
        """Keep `slots` for `seconds` from now, and say whether all of them are held here."""
        for slot in self._holds.keys() & slots:
            self._holds[slot].until, self._holds[slot].claimed = monotonic() + seconds, True
        return self._holds.keys() >= set(slots)

    async def release(self, slot: str) -> None:
        if hold := self._holds.pop(slot, None):
            hold.released.set()

    async def _needs_every_slot(self) -> bool:
        alive = [(await self.status(job)).alive for job in self._jobs.values()]
        return sum(alive) >= len(self._holds)


def _station(worker: Worker) -> Station:
    if TOPIC not in worker.extensions:
        worker.extensions[TOPIC] = Station(worker)
    station: Station = worker.extensions[TOPIC]
    return station


async def answer(
    version: str, method: str, args: tuple[Any, ...], keywords: dict[str, Any], dask_worker: Worker
) -> tuple[Any, Exception | None]:
    """Call the station. An error is returned: Dask would log a raised one with its secrets."""
    try:
        if version != __version__:
            raise FlywheelError(
                f"Dask worker {dask_worker.name} has flywheel {__version__}, and this is {version}",
                fix=f"install flywheel {version} there, and restart the worker",
            )
        return await getattr(_station(dask_worker), method)(*args, **keywords), None
    except Exception as error:
        return None, error


def hold_slot(slot: str) -> None:
    """The only task that Dask is given. Running it twice does no harm."""
    worker = get_worker()
    secede()  # so that slots are not limited by threads

    async def hold() -> None:
        await _station(worker).hold(slot)

    with _unprofiled(worker):
        asyncio.run_coroutine_threadsafe(hold(), worker.loop.asyncio_loop).result()  # type: ignore[attr-defined]


@contextmanager
def _unprofiled(worker: Worker) -> Iterator[None]:
    """Dask samples each task's stack a hundred times a second, and ours only sleeps."""
    with worker.active_threads_lock:
        key = worker.active_threads.pop(get_ident())
    try:
        yield
    finally:
        with worker.active_threads_lock:
            worker.active_threads[get_ident()] = key
