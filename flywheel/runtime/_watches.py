"""One timer for all the jobs of a host: the longer one has been quiet, the less it is looked at."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import anyio

from flywheel.concurrency import Bell
from flywheel.errors import FlywheelError
from flywheel.runtime._jobs import Job


class Pace(NamedTuple):
    """Seconds between looks: `share` of the time that a job has been quiet, within bounds."""

    fastest: float
    slowest: float
    share: float

    def next_look(self, now: float, *, quiet: float) -> float:
        """Powers of two, on a common grid, so that many quiet jobs share one look."""
        interval = self.fastest
        while interval < quiet * self.share and interval < self.slowest:
            interval *= 2
        return (now // interval + 1) * interval


@dataclass(eq=False, slots=True)
class Watch:
    job: Job
    offset: int | None
    since: float
    due: float
    woken: anyio.Event = field(default_factory=anyio.Event)
    error: FlywheelError | None = None


class Watches:
    """`look` says of each watch whether its job has ended, or has output past the offset."""

    def __init__(self, look: Callable[[list[Watch]], Awaitable[list[bool]]], pace: Pace) -> None:
        self._look, self._pace = look, pace
        self._watches: set[Watch] = set()
        self._added = Bell()

    async def wait(self, job: Job, offset: int | None) -> None:
        now = anyio.current_time()
        watch = Watch(job, offset, since=now, due=self._pace.next_look(now, quiet=0))
        self._watches.add(watch)
        self._added.ring()
        try:
            await watch.woken.wait()
        finally:
            self._watches.discard(watch)
        if error := watch.error:
            raise type(error)(error.problem, fix=error.fix) from error

    async def serve(self) -> None:
        while True:
            now = anyio.current_time()
            if due := [watch for watch in self._watches if watch.due <= now]:
                await self._look_at(due)
            with anyio.move_on_at(min((watch.due for watch in self._watches), default=None)):
                await self._added.wait()

    async def _look_at(self, due: list[Watch]) -> None:
        try:
            found = await self._look(due)
        except FlywheelError as error:
            for watch in list(self._watches):
                self._wake(watch, error)
            return
        now = anyio.current_time()
        for watch, ready in zip(due, found, strict=True):
            if ready:
                self._wake(watch)
            else:
                watch.due = self._pace.next_look(now, quiet=now - watch.since)

    def _wake(self, watch: Watch, error: FlywheelError | None = None) -> None:
        self._watches.discard(watch)
        watch.error = error
        watch.woken.set()
