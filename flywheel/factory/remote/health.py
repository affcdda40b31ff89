"""Whether each host could run a unit now. Nothing is sent to it, and no agent is started."""

from contextlib import suppress

from msgspec import Struct

from flywheel.concurrency import task_group
from flywheel.config import Worker
from flywheel.errors import FlywheelError
from flywheel.factory.attempts.checks import require_program
from flywheel.factory.context import Factory
from flywheel.factory.remote.hosts import LOCAL, hosts_of
from flywheel.factory.remote.launch import far_program
from flywheel.factory.remote.link import one_try
from flywheel.factory.remote.machine import Machine


class HostHealth(Struct, frozen=True):
    name: str
    is_fit: bool
    detail: str
    fix: str = ""


async def check_hosts(factory: Factory, worker: Worker) -> list[HostHealth]:
    """A row for each machine, or for an entry of `hosts` that has none within reach."""
    hosts, found = hosts_of(factory), list[HostHealth]()
    program, least_free = far_program(worker)[0], factory.config.limits.min_free_bytes

    async def check(machine: Machine) -> None:
        try:
            survey = await machine.survey(program)
        except FlywheelError as error:
            return found.append(HostHealth(machine.name, False, error.problem, error.fix))
        if problems := "; ".join(survey.problems(program, least_free)):
            fix = "put that right there, or take it out of `hosts`"
            return found.append(HostHealth(machine.name, False, problems, fix))
        detail = f"{survey.git}, {program}, {survey.free_bytes >> 30} GiB free, clock agrees"
        return found.append(HostHealth(machine.name, True, detail))

    async def check_entry(name: str) -> None:
        try:
            if name == LOCAL:
                require_program(factory, worker)
                return found.append(HostHealth(name, True, "this machine"))
            members = await (await hosts.group(name)).machines()
        except FlywheelError as error:
            return found.append(HostHealth(name, False, error.problem, error.fix))
        for host in members:
            checks.start_soon(check, hosts.machine(host))
        if not members:
            found.append(HostHealth(name, False, "it has no machine now", "start a worker"))
        return None

    with one_try():
        async with task_group() as checks:
            for name in hosts.entries:
                checks.start_soon(check_entry, name)
    return sorted(found, key=lambda health: health.name)


async def all_slots(factory: Factory) -> int:
    """Of the hosts that can say."""
    hosts, total = hosts_of(factory), 0
    for name in hosts.entries:
        with suppress(FlywheelError):
            total += await hosts.slots(name)
    return total
