"""Planning and running, with the checks on arguments that the command line makes for itself."""

import os
from collections.abc import Iterable
from pathlib import Path

from flywheel.errors import UsageError
from flywheel.factory import plan as briefs
from flywheel.factory import todo
from flywheel.factory.context import Factory
from flywheel.factory.plan import Planned
from flywheel.factory.wave import run as waves
from flywheel.factory.wave.options import Options, Tally


async def plan(factory: Factory, *sources: str | os.PathLike[str], goal: str = "") -> Planned:
    """Lint and plan briefs, or folders of them: all, or with a `FlywheelError` none.

    Relative paths start at the repository's root. Unchanged briefs are skipped.
    """
    return await briefs.plan(factory, [Path(factory.paths.root, s) for s in sources], goal=goal)


async def plan_list(factory: Factory, file: str | os.PathLike[str], *, goal: str = "") -> Planned:
    """As `plan`, with a unit for each open item of a Markdown to-do list."""
    return await todo.plan_list(factory, Path(factory.paths.root, file), goal=goal)


async def run_wave(
    factory: Factory,
    tasks: Iterable[str] | None = None,
    options: Options = Options(),  # noqa: B008 (frozen)
    *,
    tally: Tally | None = None,
) -> Tally:
    """Take `tasks`, or with None every unit that has work left, as far as `options` says.

    A unit that fails is in the result; `FlywheelError` means that the wave could not run.
    Cancellation stops the agents and checkpoints their work, and the same call then continues.
    To see how far a cancelled wave got, pass a new `Tally` for it to fill in.
    """
    if isinstance(tasks, str):
        raise UsageError("tasks must be a list of ids", fix=f"write [{tasks!r}]")
    if min(options.jobs, options.corrections) < 0:
        raise UsageError("jobs and corrections cannot be negative", fix="check the Options")
    chosen = None if tasks is None else list(tasks)
    if chosen == []:
        return tally or Tally()
    factory.ledger.refresh()  # a program may keep its factory open while others plan
    return await waves.run_wave(factory, chosen, options, tally=tally)
