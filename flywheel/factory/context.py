"""The open factory: everything that verbs share for the length of a command."""

import os
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup
from msgspec.structs import replace

from flywheel import config as configuration
from flywheel.concurrency import background
from flywheel.config import Config
from flywheel.errors import Refusal
from flywheel.factory.facts import Facts
from flywheel.factory.trees.pool import Pool
from flywheel.ledger import Event, Header, State, WaveRecord, is_sharded, write_projections
from flywheel.ledger.writer import Ledger, open_ledger
from flywheel.paths import Paths
from flywheel.protocol import rules
from flywheel.protocol.groups import groups
from flywheel.protocol.history import History
from flywheel.repo import Repository, held_by_git
from flywheel.runtime import MARK, Claims, Leases, LocalHost, Tether, tethered

if TYPE_CHECKING:
    from flywheel.factory.remote.hosts import Hosts

_PROJECT_EVERY = 10  # seconds between refreshes of state.json in a long command


@dataclass
class Activity:
    """What a unit is doing right now, for a live view."""

    stage: str
    attempt: str = ""
    steps: int = 0
    cost: float = 0.0  # of the running attempt, which the ledger does not hold yet
    tokens: int = 0  # likewise
    action: str = ""


def _ignore(line: str) -> None:
    pass


@dataclass
class Factory:
    """An open repository with its config and ledger, which every verb takes first."""

    paths: Paths
    config: Config
    ledger: Ledger
    repo: Repository
    host: LocalHost
    leases: Leases
    claims: Claims
    tether: Tether
    trees: Pool
    services: TaskGroup  # for tasks that last as long as the factory is open
    session: str  # the lead's; may be empty
    say: Callable[[str], None] = _ignore  # the protocol's progress lines
    warn: Callable[[str], None] = _ignore
    activity: dict[str, Activity] = field(default_factory=dict)
    new_waves: list[WaveRecord] = field(default_factory=list)  # yet to record a step
    hosts: "Hosts | None" = None  # once a command needs other machines
    _headers: dict[str, tuple[int, Header]] = field(default_factory=dict)

    @property
    def state(self) -> State:
        return self.ledger.state

    @property
    def facts(self) -> Facts:
        return Facts(self.paths, self.state)

    def history(self, task: str) -> History:
        return self.state.history(task)

    def header(self, task: str) -> Header:
        """What the unit's current attempt is measured against."""
        history = self.state.history(task)
        known, header = self._headers.get(task, (0, None))
        if not header or known != len(history):
            header = self.facts.effective_header(task)
            # Each dispatch asks about every running unit. Any other's brief may yet be edited.
            self._headers.pop(task, None)
            if (unit := self.state.unit(task)) and unit.in_flight:
                self._headers[task] = len(history), header
        return header

    async def record(self, *events: Event) -> None:
        """Append `events` if the rules allow them, judged on the ledger's very tail."""
        wave = next((w for w in self.new_waves if events and events[0].task in w.units), None)
        if wave:
            events = (replace(events[0], wave=wave), *events[1:])

        def guard(state: State) -> None:
            earlier: dict[str, list[Event]] = {}
            for event in events:
                history = earlier.setdefault(event.task, list(state.history(event.task)))
                rules.enforce(history, event, Facts(self.paths, state))
                history.append(event)

        await self.ledger.append(*events, guard=guard)
        if wave in self.new_waves:
            self.new_waves.remove(wave)

    async def record_by_task(self, events: Iterable[Event]) -> None:
        """Record several tasks' events: in one write, or with shards one write for each task."""
        sharded = is_sharded(self.paths.home)
        for _, own in groupby(events, lambda event: sharded and event.task):
            await self.record(*own)

    @contextmanager
    def working_on(self, task: str) -> Iterator[None]:
        """Keep every other process and task away from this unit and its tree."""
        with self.claims.claim(f"unit {task}") as ours:
            if not ours:
                raise Refusal(
                    "in-flight",
                    f"another flywheel command is working on {task}",
                    fix="wait for it to end",
                )
            self.ledger.refresh()
            yield

    def require_lead(self, action: str) -> None:
        """Refuse a process that this ledger's own agent or gate started."""
        if os.environ.get(MARK, "").startswith(f"{self.paths.runs}/"):
            raise Refusal("T4", f"a worker cannot {action}", fix="leave that to the lead")


@asynccontextmanager
async def open_factory(
    directory: str | os.PathLike[str] = ".",
    *,
    session: str = "",
    say: Callable[[str], None] = _ignore,
    warn: Callable[[str], None] = _ignore,
    project: bool = True,
) -> AsyncIterator[Factory]:
    """Open the factory that `directory` lies in.

    With `project`, `state.json` and `flywheel.md` follow whatever the block appends.
    """
    paths = Paths.find(directory)
    config = configuration.load(paths.config)
    claims = Claims.at(paths.locks / "@claims")
    with (
        tethered(paths.locks / "@tethers", claims) as tether,
        held_by_git(tether.fd),
        closing(Repository(paths.root)) as repo,
    ):
        await tether.clear_up_after_the_dead()
        async with open_ledger(paths.home) as ledger, background() as services:
            factory = Factory(
                paths=paths,
                config=config,
                ledger=ledger,
                repo=repo,
                host=LocalHost(tether.name),
                leases=Leases(
                    paths.leases, renew=config.lease.renew_interval, ttl=config.lease.ttl
                ),
                claims=claims,
                tether=tether,
                trees=Pool(paths, config, repo, ledger, claims),
                services=services,
                session=session or os.environ.get("FLYWHEEL_SESSION", ""),
                say=say,
                warn=warn,
            )
            services.start_soon(factory.host.serve)
            services.start_soon(factory.leases.serve)
            if project:
                await services.start(_keep_projections, factory)
            landed = config.hosts and _landed(factory)
            yield factory
            if config.hosts and ledger.appends and (factory.hosts or landed != _landed(factory)):
                from flywheel.factory.remote.hosts import hosts_of

                await hosts_of(factory).tidy()


def _landed(factory: Factory) -> int:
    return factory.state.counts().get("landed", 0)


async def _keep_projections(factory: Factory, *, task_status: anyio.abc.TaskStatus[None]) -> None:
    projected = 0

    def project() -> None:
        nonlocal projected
        if factory.ledger.appends > projected:
            projected = factory.ledger.appends
            with suppress(OSError):  # they are only copies
                write_projections(factory.paths, factory.state, groups(factory.state))

    task_status.started()
    try:
        while True:
            await anyio.sleep(_PROJECT_EVERY)
            project()
    finally:
        project()
