"""The configured hosts for the length of a command: their connections, slots and trees."""

import os
import re
from collections import defaultdict
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskStatus

from flywheel import config, files
from flywheel.concurrency import task_group
from flywheel.errors import FlywheelError
from flywheel.factory.attempts.manifest import Away
from flywheel.factory.context import Factory
from flywheel.factory.remote.link import one_try, sh
from flywheel.factory.remote.machine import Machine
from flywheel.factory.remote.mirror import Mirror
from flywheel.factory.remote.seats import Seats, folder_of, seated_machines
from flywheel.repo import Worktree
from flywheel.runtime import Host, HostGone, HostGroup, open_group

if TYPE_CHECKING:
    from flywheel.factory.remote.placement import Placement

LOCAL = "local"
_TIDYING = 60  # seconds that the end of a command may wait for a host


def hosts_of(factory: Factory) -> "Hosts":
    factory.hosts = factory.hosts or Hosts(factory)
    return factory.hosts


def entry_of(machine: str) -> str:
    """The name in the config's `hosts` that a machine of the ledger belongs to."""
    return machine.partition("/")[0] or LOCAL


class Hosts:
    def __init__(self, factory: Factory) -> None:
        self._factory = factory
        self.entries = {host.name or LOCAL: host for host in factory.config.hosts}
        self._groups: dict[str, HostGroup] = {}
        self._opening: dict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._machines: dict[str, Machine] = {}
        self._mirrors: dict[tuple[str, int], Mirror] = {}
        self._reserved: dict[str, HostGroup] = {}  # by task
        self._checked_after: dict[str, int] = {}  # machine -> its losses when it was last greeted

    @cached_property
    def _clone(self) -> str:
        """Tells our folder and slots from those of other clones that use the same hosts."""
        path = folder_of(self._factory) / "clone"
        if not path.exists():
            files.replace(draft := path.with_suffix(f".{os.getpid()}"), os.urandom(4).hex())
            with suppress(FileExistsError):
                os.link(draft, path)
            draft.unlink()
        return f"{_plain(self._factory.paths.root.name)}-{path.read_text()}"

    @cached_property
    def placement(self) -> "Placement":
        from flywheel.factory.remote.placement import Placement

        return Placement(self._factory, self)

    async def group(self, name: str) -> HostGroup:
        if name not in self.entries:
            raise HostGone(f"host {name} is no longer among the config's hosts")
        async with self._opening[name]:
            if name not in self._groups:
                self._groups[name] = await self._factory.services.start(_keep, self.entries[name])
        return self._groups[name]

    async def slots(self, name: str) -> int:
        if name == LOCAL:
            return self.entries[name].slots or self._factory.config.worker("").max_parallel
        return self.entries[name].slots or await (await self.group(name)).slots()

    def machine(self, host: Host) -> Machine:
        if host.name not in self._machines:
            settings, folder = (
                self.entries[entry_of(host.name)],
                f"{self._clone}-{_plain(host.name)}",
            )
            self._machines[host.name] = Machine(self._factory, settings, host, folder)
        return self._machines[host.name]

    async def named(self, name: str) -> Machine:
        return self.machine((await self.group(entry_of(name))).machine(name))

    async def greet(self, machine: Machine) -> None:
        """Get it ready for trees, and end the agents that it ran on after it was given up."""
        await machine.open()
        link, seats = machine.link, Seats(self._factory, machine.name)
        if self._checked_after.get(machine.name) != (losses := link.losses):
            for job in filter(None, map(seats.late_job, seats.holders())):
                await link.call(partial(link.host.end, job))
            self._checked_after[machine.name] = losses

    async def mirror(self, task: str, away: Away) -> Mirror:
        """The mirror that the unit's latest attempt was dispatched to."""
        await self.greet(machine := await self.named(away.host))
        tree, key = (await self._factory.trees.kept_by(task)).tree, (machine.name, away.seat)
        if key in self._mirrors and self._mirrors[key].stem != away.stem:
            del self._mirrors[key]  # another command has used it since
        mirror = self.mirror_at(machine, away.seat, tree, task)
        mirror.stem = away.stem
        return mirror

    def mirror_at(self, machine: Machine, seat: int, tree: Worktree, task: str) -> Mirror:
        mirror = self._mirrors.get((machine.name, seat))
        if not mirror:
            mirror = self._mirrors[machine.name, seat] = Mirror(self._factory, machine, seat, tree)
        mirror.tree, mirror.needs_env = tree, self._factory.header(task).needs_env
        return mirror

    async def reserve(self, task: str, entry: str, machine: str = "") -> Machine:
        group = self._reserved[task] = await self.group(entry)
        return self.machine(await group.reserve(f"{self._clone}-{task}", machine))

    async def reserve_again(self, task: str, machine: str) -> None:
        if task not in self._reserved:
            await self.reserve(task, entry_of(machine), machine)

    async def release(self, task: str) -> None:
        if group := self._reserved.pop(task, None):
            with anyio.CancelScope(shield=True):
                await group.release(f"{self._clone}-{task}")

    async def tidy(self) -> None:
        """Remove the trees that no unit holds. What a host misses now is removed another time."""
        with one_try(), anyio.move_on_after(_TIDYING):
            async with task_group() as machines:
                for name in seated_machines(self._factory):
                    machines.start_soon(self._tidy, name)

    async def _tidy(self, name: str) -> None:
        seats = Seats(self._factory, name)
        with ExitStack() as held, suppress(FlywheelError):
            free = [number for number in seats.holders() if held.enter_context(seats.claim(number))]
            try:
                if not free or (machine := await self.named(name)).link.is_away:
                    return
                await self.greet(machine)
                await machine.link.run(sh("remove_trees", *free))
            except HostGone:  # so only an agent that may yet come back is worth remembering
                free = [number for number in free if not seats.late_job(number)]
            for number in free:
                seats.vacate(number)
                self._mirrors.pop((name, number), None)


async def _keep(settings: config.Host, *, task_status: TaskStatus[HostGroup]) -> None:
    async with open_group(settings) as group:
        task_status.started(group)
        await anyio.sleep_forever()


def _plain(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name)
