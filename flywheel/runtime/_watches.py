"""One timer for all the jobs of a host: the longer one has been quiet, the less it is looked at."""

import math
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
    fastest_for_output: float = 0  # as each line of an agent's starts its quiet anew

    def next_look(self, now: float, *, quiet: float, for_output: bool = False) -> float:
        """Powers of two, on a common grid, so that many quiet jobs share one look."""
        interval = max(self.fastest, self.fastest_for_output if for_output else 0)
        while interval < quiet * self.share and interval < self.slowest:
            interval *= 2
        return (now // interval + 1) * interval


@dataclass(eq=False, slots=True)
class Watch:
    job: Job
    offset: int | None
    since: float
    due: float = 0
    woken: anyio.Event = field(default_factory=anyio.Event)
    error: FlywheelError | None = None


class Watches:
    """`look` says of each watch whether its job has ended, or has output past the offset."""

    def __init__(self, look: Callable[[list[Watch]], Awaitable[list[bool]]], pace: Pace) -> None:
        self._look, self._pace = look, pace
        self._due: dict[float, set[Watch]] = {}  # few moments, as they lie on a grid
        self._added = Bell()

    async def wait(self, job: Job, offset: int | None) -> None:
        watch = Watch(job, offset, since=anyio.current_time())
        self._plan(watch, watch.since)
        self._added.ring()
        try:
            await watch.woken.wait()
        finally:
            watch.woken.set()
            self._due.get(watch.due, set()).discard(watch)
        if error := watch.error:
            raise type(error)(error.problem, fix=error.fix) from error

    async def serve(self) -> None:
        while True:
            if due := self._take(until=anyio.current_time()):
                await self._look_at(due)
            with anyio.move_on_at(min(self._due, default=None)):
                await self._added.wait()

    def _plan(self, watch: Watch, now: float) -> None:
        watch.due = self._pace.next_look(
            now, quiet=now - watch.since, for_output=watch.offset is not None
        )
        self._due.setdefault(watch.due, set()).add(watch)

    def _take(self, *, until: float) -> list[Watch]:
        moments = [moment for moment in self._due if moment <= until]
        return [watch for moment in moments for watch in self._due.pop(moment)]

    async def _look_at(self, due: list[Watch]) -> None:
        try:
            found = await self._look(due)
        except FlywheelError as error:
            for watch in (*due, *self._take(until=math.inf)):
                watch.error = error
                watch.woken.set()
            return
        now = anyio.current_time()
        for watch, ready in zip(due, found, strict=True):
            if ready:
                watch.woken.set()
            elif not watch.woken.is_set():
                self._plan(watch, now)
