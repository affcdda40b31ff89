"""Whether each host could run a unit now. Nothing is sent to it, and no agent is started."""

from contextlib import suppress

from msgspec import Struct

from flywheel.concurrency import task_group
from flywheel.config import Worker
from flywheel.errors import FlywheelError
from flywheel.factory.attempts.checks import require_program
from flywheel.factory.context import Factory
from flywheel.factory.remote.fleet import LOCAL, fleet_of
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
    fleet, found = fleet_of(factory), list[HostHealth]()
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
            hosts = await (await fleet.group(name)).machines()
        except FlywheelError as error:
            return found.append(HostHealth(name, False, error.problem, error.fix))
        for host in hosts:
            checks.start_soon(check, fleet.machine(host))
        if not hosts:
            found.append(HostHealth(name, False, "it has no machine now", "start a worker"))
        return None

    with one_try():
        async with task_group() as checks:
            for name in fleet.entries:
                checks.start_soon(check_entry, name)
    return sorted(found, key=lambda health: health.name)


async def all_slots(factory: Factory) -> int:
    """Of the hosts that can say."""
    fleet, total = fleet_of(factory), 0
    for name in fleet.entries:
        with suppress(FlywheelError):
            total += await fleet.slots(name)
    return total
