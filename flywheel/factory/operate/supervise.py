"""`flywheel supervise`: adopt, measure what has finished, and resume what was cut off."""

from collections.abc import Awaitable, Callable

import anyio
from msgspec import Struct

from flywheel.concurrency import task_group
from flywheel.errors import FlywheelError
from flywheel.factory.attempts.orphans import taking_over
from flywheel.factory.context import Factory
from flywheel.factory.gauges.validate import validate
from flywheel.factory.operate.advice import read_tree, reading_of
from flywheel.factory.operate.attendants import Attendants
from flywheel.factory.operate.resumes import Resumption, resume_the_dead, resume_the_limited
from flywheel.protocol import history as past
from flywheel.protocol.steps import exit_code


class Pass(Struct):
    adopted: list[str]
    resumed: list[Resumption]
    measured: dict[str, bool]  # task -> whether it is green


async def supervise(attendants: Attendants, *, resume_limited: bool = False) -> Pass:
    factory = attendants.factory
    factory.require_lead("supervise")
    endings, running = await attendants.adopt()
    done = Pass([e.task for e in endings] + running, await resume_the_dead(attendants), {})
    if resume_limited:
        done.resumed += await resume_the_limited(attendants)
    for task in [unit.id for unit in factory.state.open_units() if unit.status == "finished"]:
        try:
            with taking_over(factory, task) as ours:
                if ours and await _needs_measuring(factory, task):
                    done.measured[task] = not (await validate(factory, task)).shortfalls
        except FlywheelError as error:
            factory.warn(f"{task}: {error}")
    return done


async def _needs_measuring(factory: Factory, task: str) -> bool:
    unit, history = factory.state.unit(task), factory.history(task)
    finished = past.last(history, "finished")
    if not (unit and unit.status == "finished" and finished and past.plan(history)):
        return False
    if exit_code(finished):
        return False  # half-done work is for its agent to continue
    return not reading_of(history, (await read_tree(factory, task)).hash)


async def keep_doing(
    factory: Factory, one_pass: Callable[[Attendants], Awaitable[object]], interval: float
) -> None:
    """Until cancelled. A pass that fails stops neither the next one nor the agents."""
    async with task_group() as group:
        while True:
            try:
                await one_pass(Attendants(factory, group))
            except (FlywheelError, OSError) as error:
                factory.warn(str(error))
            await anyio.sleep(interval)
