"""Quiet gates: those that a busy machine would distort, and that therefore get it to themselves.

Each side announces itself before it looks for the other, so they never both go ahead.
"""

import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import count
from pathlib import Path

import anyio
import msgspec

from flywheel import files
from flywheel.errors import Refusal
from flywheel.factory.context import Factory
from flywheel.ledger import SECOND, format_ts, instant
from flywheel.protocol.phrases import some

_POLL = 0.1
_UNTIL_LEASED = 5 * SECOND  # an attempt takes its lease just after it is dispatched
_markers = count(1)


class Holder(msgspec.Struct, kw_only=True):
    """What the quiet lock, a running gate's marker and an attempt's lease have in common."""

    task: str
    gate: str = ""
    pid: int
    host: str
    started_at: str = ""

    def __str__(self) -> str:
        return f"{self.task} gate {self.gate}" if self.gate else self.task

    @property
    def is_alive(self) -> bool:
        if self.host != os.uname().nodename:
            return True  # there is no telling
        try:
            os.kill(self.pid, 0)
        except (ProcessLookupError, OverflowError):
            return False
        except PermissionError:
            pass
        return True


class _Lease(Holder):
    expires_at: str

    @property
    def is_alive(self) -> bool:
        return self.host == os.uname().nodename and time.time_ns() <= instant(self.expires_at)


class HostBusy(Exception):
    """The machine did not go idle within `limits.quiet_wait`."""


@asynccontextmanager
async def alone(factory: Factory, task: str, gate: str) -> AsyncIterator[str]:
    """Hold off dispatches and other gates, and enter once those under way have ended."""
    lock, patience = _lock(factory), _Patience(factory, f"{task} gate {gate}")
    while True:
        async with factory.ledger.exclusive():  # so a dispatch is either recorded or refused
            if not (rival := _holder(lock)):
                files.replace(lock, _record(task, gate))
                break
        if not await patience.wait_for(str(rival)):
            raise HostBusy(f"host busy: {rival.task}")
    try:
        while busy := _busy(factory, task):
            if not await patience.wait_for(some(busy)):
                raise HostBusy(f"host busy: {some(busy)}")
        yield ""
    finally:
        lock.unlink(missing_ok=True)


@asynccontextmanager
async def among_others(factory: Factory, task: str, gate: str) -> AsyncIterator[str]:
    """Give way to a quiet gate, for a time. Yields a note for the reading if that ran out."""
    patience = _Patience(factory, f"{task} gate {gate}")
    while True:
        with _marker(factory, task, gate):
            quiet = _holder(_lock(factory))
            if not quiet or patience.is_spent:
                yield f"ran during a quiet gate ({quiet})" if quiet else ""
                return
        while _holder(_lock(factory)) and await patience.wait_for(f"a quiet gate ({quiet})"):
            pass


def require_no_quiet_gate(factory: Factory) -> None:
    if quiet := _holder(_lock(factory)):
        raise Refusal(
            "quiet",
            f"a quiet gate ({quiet}) is running on this host",
            fix=f"dispatch after it ends (process {quiet.pid} holds {_lock(factory)})",
        )


async def after_quiet_gates(factory: Factory, dispatch: Callable[[], Awaitable[None]]) -> None:
    """Dispatch, and wait where a single run would be refused."""
    limits = factory.config.limits
    while True:
        with anyio.move_on_after(limits.quiet_wait + limits.gate_timeout) as longest:
            while _holder(_lock(factory)):
                await anyio.sleep(_POLL)
        try:
            return await dispatch()
        except Refusal as refusal:
            if refusal.rule != "quiet" or longest.cancelled_caught:
                raise


class _Patience:
    def __init__(self, factory: Factory, who: str) -> None:
        self._say, self._who, self._said = factory.say, who, False
        self._deadline = anyio.current_time() + factory.config.limits.quiet_wait

    @property
    def is_spent(self) -> bool:
        return anyio.current_time() >= self._deadline

    async def wait_for(self, what: str) -> bool:
        """Wait a moment, unless the time is up."""
        if self.is_spent:
            return False
        if not self._said:
            self._said = True
            self._say(f"{self._who}: waiting for {what}")
        await anyio.sleep(_POLL)
        return True


def _lock(factory: Factory) -> Path:
    return factory.paths.locks / "quiet.lock"


@contextmanager
def _marker(factory: Factory, task: str, gate: str) -> Iterator[None]:
    path = factory.paths.locks / "gates" / f"{os.getpid()}-{next(_markers)}"
    files.replace(path, _record(task, gate))
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def _record(task: str, gate: str) -> bytes:
    now, host = format_ts(time.time_ns()), os.uname().nodename
    return msgspec.json.encode(
        Holder(task=task, gate=gate, pid=os.getpid(), host=host, started_at=now)
    )


def _holder(path: Path, kind: type[Holder] = Holder) -> Holder | None:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        if (holder := msgspec.json.decode(path.read_bytes(), type=kind)).is_alive:
            return holder
    return None


def _busy(factory: Factory, task: str) -> list[str]:
    paths = factory.paths
    gates = (_holder(path) for path in paths.locks.glob("gates/*-*"))
    agents = (_holder(path, _Lease) for path in paths.leases.glob("*.json"))
    just_now = time.time_ns() - _UNTIL_LEASED
    starting = (
        unit.id
        for unit in factory.state.running()
        if unit.status == "dispatched" and instant(unit.updated_at) > just_now
    )
    return sorted({*starting, *(holder.task for holder in (*gates, *agents) if holder)} - {task})
