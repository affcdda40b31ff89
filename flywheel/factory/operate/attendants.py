"""Who follows the attempts that a pass adopts or resumes: this process, or one left behind."""

import subprocess
import sys
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import anyio
from anyio.abc import TaskGroup

from flywheel.concurrency import task_group
from flywheel.errors import FlywheelError, Refusal
from flywheel.factory.attempts.attend import attend
from flywheel.factory.attempts.orphans import after_caretakers, close_if_over, job_of, unwatched
from flywheel.factory.context import Factory
from flywheel.ledger import Event
from flywheel.protocol.lost import LEFT


@dataclass(frozen=True)
class Attendants:
    factory: Factory
    group: TaskGroup | None = None  # of a command that keeps running

    async def take(self, tasks: Sequence[str], *, log: str = "@adopted.log") -> str:
        """Have the attempts followed. Returns the file that tells of them, if not our output."""
        if self.group:
            for task in tasks:
                self.group.start_soon(_follow, self.factory, task)
            await anyio.lowlevel.checkpoint()
            return ""
        paths = self.factory.paths
        with (
            (paths.runs / log).open("ab") as output,
            warnings.catch_warnings(action="ignore", category=ResourceWarning),  # it outlives us
        ):
            subprocess.Popen(
                [sys.executable, "-P", "-m", "flywheel", "supervise", "--follow", *tasks],
                cwd=paths.root,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        return paths.relative(paths.runs / log)

    async def adopt(self, *, sparing: Collection[str] = ()) -> tuple[list[Event], list[str]]:
        """Take over every unwatched attempt. Returns the ends recorded, and what still runs."""
        factory = self.factory
        factory.ledger.refresh()
        endings, running = [], []
        for task in unwatched(factory):
            if task in sparing:
                continue
            if ending := await close_if_over(factory, task):
                endings.append(ending)
            elif job_of(factory, task):
                running.append(task)
        if running:
            await factory.tether.clear_up_after_the_dead()
            await self.take(running)
        return endings, running


async def follow(factory: Factory, tasks: Sequence[str]) -> None:
    """See these units' attempts to their end, unless someone else is doing so."""
    factory.require_lead("supervise")
    for task in tasks:
        factory.header(task)  # it must be planned
    async with task_group() as group:
        await Attendants(factory, group).take(tasks)


async def _follow(factory: Factory, task: str) -> None:
    try:
        # Another caretaker may only be looking: giving way would leave the agent unwatched.
        async with after_caretakers(factory, task, as_one=True):
            if job_of(factory, task):
                factory.say(f"{task} adopted")
                await attend(factory, task, restart_silent=True, if_cancelled=LEFT)
    except Refusal:
        pass  # the unit's own command has come back for it
    except (FlywheelError, OSError) as error:
        factory.warn(f"{task}: {error}")
    finally:
        factory.activity.pop(task, None)
