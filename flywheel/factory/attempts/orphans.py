"""Attempts in flight whose supervisor is dead."""

from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress

import anyio

from flywheel.errors import FlywheelError
from flywheel.factory.attempts.attend import attend
from flywheel.factory.attempts.lost import mark_lost
from flywheel.factory.attempts.manifest import load_manifest
from flywheel.factory.context import Factory
from flywheel.ledger import Event
from flywheel.runtime import Job, Runner, Stop, stop

_LOOK_EVERY = 0.2  # seconds


def unwatched(factory: Factory) -> list[str]:
    """The units in flight that no command is working on."""
    return [
        unit.id
        for unit in factory.state.running()
        if not factory.claims.is_taken(f"unit {unit.id}")
    ]


def job_of(factory: Factory, task: str) -> Job | None:
    """The job of the unit's attempt in flight, if that was dispatched here."""
    unit = factory.state.unit(task)
    manifest = unit and unit.in_flight and load_manifest(factory.paths, task, unit.current)
    return manifest.job if manifest else None


def _runner_of(factory: Factory, task: str) -> Runner:
    """For a look at the job in flight. A host that does not answer is not waited for."""
    unit = factory.state.unit(task)
    if unit and (manifest := load_manifest(factory.paths, task, unit.current)) and manifest.away:
        from flywheel.factory.remote.relay import Relay

        return Relay(factory, manifest, is_patient=False)
    return factory.host


@contextmanager
def taking_over(factory: Factory, task: str) -> Iterator[bool]:
    """Like `working_on`, but says whether the unit was free, and does not refuse.

    This is for a caretaker: one who does a single step in place of the unit's own command.
    """
    with factory.claims.claim(f"care of {task}") as is_first:
        if not is_first:
            yield False
            return
        with factory.claims.claim(f"unit {task}") as ours:
            if ours:
                factory.ledger.refresh()
            yield ours


@asynccontextmanager
async def after_caretakers(
    factory: Factory, task: str, *, as_one: bool = False
) -> AsyncIterator[None]:
    """`working_on`, once no caretaker is. Only the unit's own command is a cause to refuse."""
    with ExitStack() as care:
        while not care.enter_context(factory.claims.claim(f"care of {task}")):
            care.close()
            await anyio.sleep(_LOOK_EVERY)
        with factory.working_on(task):
            if not as_one:
                care.close()
            yield


async def close_if_over(factory: Factory, task: str) -> Event | None:
    """Record the end of an unwatched attempt that has ended or is lost. Never waits for one."""
    with taking_over(factory, task) as ours:
        if not ours:
            return None
        if not (job := job_of(factory, task)):
            return await mark_lost(factory, task)
        try:
            status = await _runner_of(factory, task).status(job)
        except FlywheelError:
            return None  # there is no telling; the unit's own command waits for its host
        if status.alive or not status.started:
            return None
        await factory.tether.clear_up_after_the_dead()
        return (await attend(factory, task)).ending


async def clear_the_way(factory: Factory) -> None:
    """Before a dispatch: what no longer runs must not hold paths or a place."""
    await anyio.lowlevel.checkpoint()  # a wave's own units claim their attempts first
    for task in unwatched(factory):
        await close_if_over(factory, task)


async def stop_agent(factory: Factory, task: str, decision: Stop) -> None:
    """Stop the unit's agent, whoever supervises it, and record that if nobody does."""
    if not (job := job_of(factory, task)):
        return
    host, is_over = _runner_of(factory, task), False
    with suppress(FlywheelError):
        status = await host.status(job)
        is_over = status.started and not status.alive
    try:
        if not is_over:
            await stop(host, job, decision)
    except FlywheelError as error:  # the decision is on disk, for whoever next reaches the host
        factory.warn(f"{task} is stopped when its host is next reached: {error.problem}")
        return
    with taking_over(factory, task) as ours:
        if ours and job_of(factory, task):
            await attend(factory, task)
