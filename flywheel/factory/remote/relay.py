"""An attempt on a host, made to look like one here: its run file grows here as it is read."""

import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import anyio

from flywheel import files
from flywheel.concurrency import task_group
from flywheel.errors import FlywheelError
from flywheel.factory.attempts.git_writes import GitChanges
from flywheel.factory.attempts.manifest import Manifest
from flywheel.factory.context import Factory
from flywheel.factory.remote.hosts import hosts_of
from flywheel.factory.remote.link import CHUNK, one_try, patient_until_cancelled, sh
from flywheel.factory.remote.mirror import Mirror
from flywheel.factory.remote.seats import far_job
from flywheel.protocol.lost import HOST_LEFT
from flywheel.protocol.phrases import some
from flywheel.runtime import FULL_READ, Host, HostGone, Job, Status, Stop, Unreachable, decided

_DEAD = Status(started=True, alive=False)
_DECISIONS_EVERY = 2  # seconds

T = TypeVar("T")


class Relay:
    """A `Runner` for one job. Once its host is given up the job counts as dead, for good."""

    def __init__(self, factory: Factory, manifest: Manifest, *, is_patient: bool = True) -> None:
        assert manifest.away
        self._patience = nullcontext if is_patient else one_try
        self._factory, self._manifest, self._away = factory, manifest, manifest.away
        self._job, self._copy = far_job(manifest), Path(manifest.job.output)
        self._mirror: Mirror | None = None
        self._gone: HostGone | None = None
        self._final: Status | None = None
        self._is_drained = False  # of the output that there was at the last status
        self.git = GitChanges()
        self.utc_offset: int | None = None

    def back_at(self) -> float:
        return self._mirror.machine.link.back_at if self._mirror else 0

    async def _reach(self) -> Mirror:
        if self._gone:
            raise self._gone
        if not self._mirror:
            context = self._manifest.context
            self._mirror = await hosts_of(self._factory).mirror(context.task, self._away)
            self._mirror.expect_changes(await self._factory.repo.tree_of(self._manifest.before))
        return self._mirror

    async def _call(self, method: Callable[[Host], Awaitable[T]], otherwise: T) -> T:
        try:
            with self._patience():
                link = (await self._reach()).machine.link
                return await link.call(partial(method, link.host))
        except HostGone as gone:
            self._gone = gone
            return otherwise

    async def start(self, job: Job) -> None:
        async def start(host: Host) -> None:
            mirror = await self._reach()
            try:
                await host.start(self._job, mirror.secrets)
            except Unreachable:
                raise
            except (FlywheelError, OSError):
                await mirror.ask("")  # raises if the cause is that the tree is gone
                raise

        if not self._copied:  # or else it has run, whatever the host remembers
            await self._call(start, None)

    async def status(self, job: Job) -> Status:
        status = await self._status()
        if status.alive and decided(job).reason:  # by a command that could not reach the host
            await self.end(job)
            return await self._status()
        return status

    async def _status(self) -> Status:
        if self._final:
            return self._final
        status = await self._call(lambda host: host.status(self._job), _DEAD)
        self._is_drained = False
        if not status.started and self._copied:
            status = _DEAD
        if status.started and not status.alive:
            self._final = status
        return status

    @property
    def _copied(self) -> int:
        return self._copy.stat().st_size if self._copy.exists() else 0

    async def read(self, job: Job, offset: int) -> bytes:
        if offset >= (copied := self._copied) and not self._is_drained:
            chunk = await self._call(lambda host: host.read(self._job, copied), b"")
            self._is_drained = len(chunk) < FULL_READ
            with open(self._copy, "ab", opener=files.create_private) as file:
                file.write(chunk)
        with suppress(FileNotFoundError), self._copy.open("rb", buffering=0) as file:
            return os.pread(file.fileno(), min(max(self._copied - offset, 0), CHUNK), offset)
        return b""

    async def wait(self, job: Job, offset: int | None = None) -> None:
        """Also returns for a stop that another command decided on, but could not deliver."""

        async def await_a_decision() -> None:
            await anyio.sleep(_DECISIONS_EVERY)
            while not decided(job).reason:
                await anyio.sleep(_DECISIONS_EVERY)
            either.cancel_scope.cancel()

        async with task_group() as either:
            either.start_soon(await_a_decision)
            await self._wait(job, offset)
            either.cancel_scope.cancel()

    async def _wait(self, job: Job, offset: int | None) -> None:
        # Only a call that returns shows that an outage is over, and a wait may not for hours.
        while not self._final:
            with suppress(Unreachable, HostGone):
                await (await self._reach()).machine.link.host.wait(self._job, offset)
                return
            await self.status(job)

    async def files_changed(self, job: Job, *, within: float) -> bool:
        return await self._call(lambda host: host.files_changed(self._job, within=within), True)

    async def runs_a_command(self, job: Job) -> bool:
        return await self._call(lambda host: host.runs_a_command(self._job), True)

    async def end(self, job: Job) -> None:
        with anyio.CancelScope(shield=True):
            await self._call(lambda host: host.end(self._job), None)

    async def forget(self, job: Job) -> None:
        await self._call(lambda host: host.forget(self._job), None)
        self._final, self._is_drained = None, False

    async def refresh(self) -> None:
        """Bring the work so far into our tree, if that can be done now."""
        with one_try():
            await (await self._reach()).pull()

    async def bring_back(self, stop: Stop) -> Stop:
        """Fetch what the ended agent left. If that is out of reach, the attempt was cut off."""
        script = sh("git_writes", self._manifest.git.head) + sh("last_words", self._job.stem)
        try:
            mirror = await self._reach()
            writes, clock, errors = await mirror.pull(script, fields=3)
        except HostGone as gone:
            return Stop("interrupted", f"{HOST_LEFT}: {gone.problem}")
        mirror.note_rest()
        if errors:
            files.replace(Path(self._manifest.job.errors), errors, mode=0o600)
        if lines := writes.decode(errors="backslashreplace").splitlines():
            self.git = GitChanges(f"{some(lines)} (the worker's: the tree is its own)", True)
        with suppress(ValueError, OSError):
            spoke, zone = map(int, clock.split())
            hours, minutes = divmod(abs(zone), 100)
            self.utc_offset = (hours * 60 + minutes) * (-60 if zone < 0 else 60)
            os.utime(self._copy, (min(spoke, time.time()),) * 2)
        return stop


@asynccontextmanager
async def relayed(factory: Factory, manifest: Manifest) -> AsyncIterator[Relay]:
    """For attending an attempt. It holds a slot of its host until the block ends."""
    assert manifest.away
    hosts, task, host = hosts_of(factory), manifest.context.task, manifest.away.host

    async def hold_its_slot() -> None:
        with suppress(FlywheelError):  # an adopted agent runs whether or not there is room for it
            await hosts.reserve_again(task, host)

    try:
        async with patient_until_cancelled(), task_group() as meanwhile:
            meanwhile.start_soon(hold_its_slot)
            yield Relay(factory, manifest)
            meanwhile.cancel_scope.cancel()
    finally:
        await hosts.release(task)
