"""Choosing the machine for an attempt: the one with its session, or the one with most room."""

import math
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import anyio

from flywheel.errors import FlywheelError, Refusal
from flywheel.factory.attempts.orphans import clear_the_way
from flywheel.factory.context import Factory
from flywheel.factory.remote.hosts import LOCAL, Hosts, entry_of
from flywheel.factory.remote.link import one_try
from flywheel.factory.remote.machine import Machine
from flywheel.protocol import history as past
from flywheel.runtime import HostGone, Unreachable

_NAP = 0.2  # seconds between looks for a free slot
_CLEAR_EVERY = 5  # seconds between looks for slots whose agents ended unwatched
_SHUNNED_FOR = 15  # seconds before a host that failed is tried again
_TRUSTED_FOR = 60  # seconds before a machine is surveyed again


@dataclass
class _Trouble:
    error: FlywheelError
    since: float
    tried_at: float


class Placement:
    def __init__(self, factory: Factory, hosts: Hosts) -> None:
        self._factory, self._hosts = factory, hosts
        self._promised: Counter[str] = Counter()  # slots of attempts on their way to dispatch
        self._awaited: Counter[str] = Counter()  # by sessions, which go before new units
        self._running: dict[tuple[str, int], str] = {}  # (task, its attempts) -> entry
        self._troubles: dict[str, _Trouble] = {}
        self._reached: set[str] = set()
        self._fit_at: dict[tuple[str, str], float] = {}
        self._cleared_at = anyio.current_time()

    @asynccontextmanager
    async def slot(
        self, task: str, program: str, home: str | None
    ) -> AsyncIterator[Machine | None]:
        """A slot, on the machine `home` unless that is gone. None stands for this machine.

        Dispatch within the block to keep it.
        """
        entry, machine = await self._at_home(task, home) or await self._anywhere(task, program)
        try:
            yield machine
        except BaseException:
            await self._hosts.release(task)
            raise
        finally:
            self._promised[entry] -= 1

    async def _at_home(self, task: str, home: str | None) -> tuple[str, Machine | None] | None:
        hosts = self._hosts
        if home is None or (entry := entry_of(home)) not in hosts.entries:
            return None
        self._awaited[entry] += 1
        try:
            with suppress(HostGone):
                machine = await hosts.named(home) if home else None
                if machine:
                    await hosts.greet(machine)
                    slots = await machine.link.call(lambda: hosts.slots(entry))
                else:
                    slots = await hosts.slots(entry)
                while self._in_use()[entry] >= slots:
                    await self._nap()
                async with self._promising(task, entry):
                    if machine:
                        await machine.link.call(lambda: hosts.reserve(task, entry, home))
                    return entry, machine
            return None
        finally:
            self._awaited[entry] -= 1

    async def _anywhere(self, task: str, program: str) -> tuple[str, Machine | None]:
        while True:
            if not (entry := await self._roomiest()):
                self._require_hope()
                await self._nap()
                continue
            try:
                async with self._promising(task, entry):
                    return entry, None if entry == LOCAL else await self._enter(
                        task, entry, program
                    )
            except FlywheelError as error:
                self._shun(entry, error)

    @asynccontextmanager
    async def _promising(self, task: str, entry: str) -> AsyncIterator[None]:
        self._promised[entry] += 1
        try:
            yield
        except BaseException:
            self._promised[entry] -= 1
            await self._hosts.release(task)
            raise

    async def _roomiest(self) -> str:
        slots = {}
        for entry in self._hosts.entries:
            trouble, patience = self._troubles.get(entry), self._patience(entry)
            if not trouble or anyio.current_time() > trouble.tried_at + min(_SHUNNED_FOR, patience):
                try:
                    slots[entry] = await self._hosts.slots(entry)
                except FlywheelError as error:
                    self._shun(entry, error)
                if slots.get(entry) == 0:
                    self._reached.add(entry)
                    self._shun(entry, Unreachable(f"host {entry} has no slots"))
        taken = self._in_use() + self._awaited
        free = {entry: count - taken[entry] for entry, count in slots.items()}
        return max((e for e in free if free[e] > 0), key=free.__getitem__, default="")

    def _in_use(self) -> Counter[str]:
        factory, known, self._running = self._factory, self._running, {}
        for unit in factory.state.open_units():
            if unit.in_flight:
                if not (entry := known.get(key := (unit.id, unit.attempts))):
                    sent = past.last(factory.history(unit.id), "dispatched")
                    entry = entry_of(sent.host if sent else "")
                self._running[key] = entry
        return Counter(self._running.values()) + self._promised

    async def _enter(self, task: str, entry: str, program: str) -> Machine:
        with anyio.move_on_after(self._patience(entry)) as waiting:
            machine = await self._hosts.reserve(task, entry)
        if waiting.cancelled_caught:
            raise HostGone(f"host {entry} gave no slot in {self._patience(entry):g}s")
        key, now = (machine.name, program), anyio.current_time()
        with one_try():
            is_in_doubt = machine.link.is_away or entry in self._troubles
            if is_in_doubt or now > self._fit_at.get(key, -math.inf) + _TRUSTED_FOR:
                survey = await machine.survey(program)
                least_free = self._factory.config.limits.min_free_bytes
                if problems := "; ".join(survey.problems(program, least_free)):
                    raise FlywheelError(f"host {machine.name} is not fit: {problems}")
                self._fit_at[key] = now
            self._reached.add(entry)
            await self._hosts.greet(machine)
        self._troubles.pop(entry, None)
        return machine

    def _shun(self, entry: str, error: FlywheelError) -> None:
        now, earlier = anyio.current_time(), self._troubles.get(entry)
        if not earlier:
            self._factory.warn(f"no units go to {entry} for now: {error.problem}")
        self._troubles[entry] = _Trouble(error, earlier.since if earlier else now, now)

    def _require_hope(self) -> None:
        """Wait for a host that is busy, or that was there and has not been away for too long."""
        for entry in self._hosts.entries:
            if not (trouble := self._troubles.get(entry)) or self._is_supervised(entry):
                return
            may_pass = entry in self._reached and isinstance(trouble.error, Unreachable | HostGone)
            if may_pass and anyio.current_time() < trouble.since + self._patience(entry):
                return
        errors = [trouble.error for trouble in self._troubles.values()]
        raise Refusal(
            "host",
            "no host can take a unit: " + "; ".join(error.problem for error in errors),
            fix=next((error.fix for error in errors if error.fix), "see `flywheel doctor`"),
        )

    def _is_supervised(self, entry: str) -> bool:
        """Whether a command follows an attempt there, which will end or be given up."""
        tasks = (task for (task, _), at in self._running.items() if at == entry)
        return any(self._factory.claims.is_taken(f"unit {task}") for task in tasks)

    def _patience(self, entry: str) -> float:
        return float(self._hosts.entries[entry].give_up_after)

    async def _nap(self) -> None:
        await anyio.sleep(_NAP)
        self._factory.ledger.refresh()
        if anyio.current_time() > self._cleared_at + _CLEAR_EVERY:
            self._cleared_at = anyio.current_time()
            await clear_the_way(self._factory)
