"""The merge queue. It measures the very commit that the target will move to.

Units that are ready together are measured together. A red batch is halved until the unit at fault
stands alone; that unit is moved onto the target's tip, where its agent can see the failure.
"""

import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

import anyio

from flywheel.concurrency import Bell, task_group
from flywheel.diagnostics import note_end
from flywheel.errors import FlywheelError, Refusal
from flywheel.factory.context import Factory
from flywheel.factory.landing.candidates import Candidate, Stack
from flywheel.factory.landing.moves import move_onto
from flywheel.factory.landing.target import Target, TargetMoved, finish_interrupted_landing
from flywheel.factory.landing.trial import Trials, landing_lock, stand_ins
from flywheel.factory.landing.turns import Turns
from flywheel.ledger import Event
from flywheel.protocol.landing import Landing, check_landing, landing_events
from flywheel.protocol.passes import INCONCLUSIVE
from flywheel.protocol.phrases import some
from flywheel.protocol.readings import describe, passed


@dataclass(eq=False)
class _Entry:
    candidate: Candidate
    settled: anyio.Event = field(default_factory=anyio.Event)
    error: FlywheelError | None = None
    behind: anyio.Event | None = None  # another unit's turn, after which it can try again

    def settle(self, error: FlywheelError | None = None) -> None:
        if not self.settled.is_set():
            self.error = error
            self.settled.set()


@asynccontextmanager
async def open_queue(factory: Factory, target: Target) -> AsyncIterator["MergeQueue"]:
    async with landing_lock(factory):
        await finish_interrupted_landing(factory)
    queue = MergeQueue(factory, target)
    async with task_group() as group:
        group.start_soon(queue._serve)
        yield queue
        async with queue._busy:
            group.cancel_scope.cancel()


class MergeQueue:
    def __init__(self, factory: Factory, target: Target) -> None:
        self.trials = Trials(factory)
        self.turns = Turns(factory.repo)
        self.project_gates = list(factory.config.review.group_gates)
        self._factory, self._target = factory, target
        self._waiting: list[_Entry] = []
        self._expected = 0
        self._changed = Bell()
        self._busy = anyio.Lock()

    async def land(self, candidate: Candidate) -> None:
        """Return once the unit has `landed`, or has been `rebased` because it cannot.

        Raises `Refusal` if a rule holds it back, with the unit unchanged.
        """
        while True:
            entry = _Entry(candidate)
            self._waiting.append(entry)
            self._changed.ring()
            await entry.settled.wait()
            if not entry.behind:
                break
            await entry.behind.wait()
        if entry.error:
            raise entry.error

    @contextmanager
    def expecting(self) -> Iterator[None]:
        """While a unit is in its last steps before `land`, a batch may wait for it."""
        self._expected += 1
        try:
            yield
        finally:
            self._expected -= 1
            self._changed.ring()

    async def _serve(self) -> None:
        while True:
            while not self._waiting:
                await self._changed.wait()
            with anyio.move_on_after(self.trials.seconds):
                while self._expected:
                    await self._changed.wait()
            async with self._busy, landing_lock(self._factory):
                batch, self._waiting = self._waiting, []
                try:
                    await finish_interrupted_landing(self._factory)
                    await self._settle(batch, [])
                except (FlywheelError, OSError) as error:
                    problem = (
                        error if isinstance(error, FlywheelError) else FlywheelError(str(error))
                    )
                    for entry in batch:
                        entry.settle(problem)

    async def _settle(self, entries: list[_Entry], landed: list[str]) -> None:
        """Land, send back or refuse each entry. `landed` collects the batch's successes."""
        while entries := [entry for entry in entries if not entry.settled.is_set()]:
            stack = Stack(self._factory, await self._target.tip())
            if not (stacked := await self._stack_up(stack, entries)):
                continue
            try:
                objection = await self._try(stack, stacked, landed)
            except TargetMoved:
                continue
            if objection is None:
                continue
            if len(stacked) > 1:
                half = len(stacked) // 2
                await self._settle(stacked[:half], landed)
                await self._settle(stacked[half:], landed)
            elif isinstance(objection, Refusal):
                stacked[0].settle(objection)
            else:
                await self._turn_down(stacked[0], stack.tip, objection)

    async def _stack_up(self, stack: Stack, entries: list[_Entry]) -> list[_Entry]:
        """The entries that fit. One that conflicts with another waits for that one's fate."""
        self._factory.ledger.refresh()
        stacked: list[_Entry] = []
        for entry in entries:
            try:
                self._check(entry.candidate, stack)
                entry.behind = await self.turns.ahead_of(entry.candidate)
                if entry.behind:
                    entry.settle()
                elif not (conflicts := await stack.add(entry.candidate, as_user=True)):
                    stacked.append(entry)
                elif not stacked:
                    await self.turns.give(entry.candidate, conflicts)
                    await self._send_back(entry, stack.tip, f"it conflicts in {some(conflicts)}")
            except FlywheelError as error:
                entry.settle(error)
        return stacked

    def _check(self, candidate: Candidate, stack: Stack) -> None:
        state = self._factory.state
        unit = state.unit(candidate.task)
        assert unit
        check_landing(
            Landing(unit, state, self._factory.config, candidate.allowed_signals, stack.commits)
        )

    async def _try(
        self, stack: Stack, entries: list[_Entry], landed: list[str]
    ) -> Event | Refusal | None:
        """Land the stack, or return what stands in its way: a red reading, or a refusal."""
        factory, candidates = self._factory, [entry.candidate for entry in entries]
        leaving = [(candidate.task, candidate.commit) for candidate in candidates]
        began, tasks = time.monotonic(), list(stack.commits)
        try:
            readings = await self.measure(stack, candidates, landed)
            batch, green = await self.trials.record(readings), passed(readings[-1])
            note_end("queue.batch", began, batch=batch, tasks=tasks, head=stack.head, green=green)
            if not green:
                return factory.history(batch)[-1]
            async with factory.trees.giving_up(leaving), factory.ledger.exclusive():
                events = []
                for candidate in candidates:
                    self._check(candidate, stack)
                    events += await self._landing_events(candidate, stack, batch)
                await self._target.advance(stack.tip, stack.head, events)
        except Refusal as refusal:
            return refusal
        landed += stack.commits
        for task, commit in stack.commits.items():
            factory.say(f"{task} landed {commit[:7]} on {self._target.branch}")
        for entry in entries:
            entry.settle()
        return None

    async def measure(
        self, stack: Stack, candidates: list[Candidate], landed: list[str]
    ) -> list[Event]:
        """The readings that decide: all green, or ending in a red. Hold the landing lock.

        Raises `Refusal` if a quiet gate got no turn, which no agent could correct.
        """
        headers = [candidate.header for candidate in candidates]
        required = [*self.project_gates, *(gate for header in headers for gate in header.gates)]
        guards = stand_ins(self._factory, landed if self.project_gates else None)
        commands = list(dict.fromkeys([*required, *guards]))
        while True:
            readings = await self.trials.run(stack.head, commands, base=stack.tip, headers=headers)
            last = readings[-1]
            if last.reason == INCONCLUSIVE:
                raise Refusal(
                    "quiet",
                    f"`{last.command}` could not be measured ({last.note})",
                    fix="run the same command once the host is idle, or raise limits.quiet_wait",
                )
            if passed(last) or last.command in required or last.command not in commands:
                return readings
            if await self._passes_on(stack.tip, last.command):
                return readings
            commands.remove(last.command)  # it was red before these units came

    async def is_red_itself(self, tip: str, red: Event) -> bool:
        """Whether `red` is of one of the project's commands, which fails with no unit on top."""
        is_the_projects = red.command in (*self.project_gates, self._factory.config.worktree.setup)
        return is_the_projects and not await self._passes_on(tip, red.command)

    async def _passes_on(self, tip: str, command: str) -> bool:
        return passed((await self.trials.run(tip, [command], base=tip))[-1])

    async def _landing_events(self, candidate: Candidate, stack: Stack, batch: str) -> list[Event]:
        task, commit = candidate.task, stack.commits[candidate.task]
        landed = Event(
            task=task,
            kind="landed",
            commit=commit,
            tree=await self._factory.repo.measured_tree(commit),
            note=candidate.note,
            lead_implemented=candidate.by_lead,
            batch=batch,
            head=stack.head,
        )
        return landing_events(self._factory.history(task), landed, candidate.allowed_because)

    async def _turn_down(self, entry: _Entry, tip: str, red: Event) -> None:
        branch = self._target.branch
        if await self.is_red_itself(tip, red):
            problem = f"{branch} is itself red: `{red.command}` fails at {tip[:7]}"
            entry.settle(Refusal("land", problem, fix=f"repair {branch}, then run this again"))
        else:
            why = f"merged into {branch}, `{red.command}` fails ({describe(red)})"
            await self._send_back(entry, tip, why, red.task)

    async def _send_back(self, entry: _Entry, tip: str, why: str, batch: str = "") -> None:
        unit = entry.candidate
        await move_onto(
            self._factory,
            unit.task,
            base=unit.base,
            commit=unit.commit,
            onto=tip,
            why=why,
            batch=batch,
        )
        self._factory.say(f"{unit.task} sent back: {why}")
        entry.settle()
