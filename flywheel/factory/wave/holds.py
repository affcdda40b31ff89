"""Units that a wave does not start, each for a reason of its own."""

import os
from collections.abc import Mapping

from flywheel.errors import Exit
from flywheel.factory.context import Factory
from flywheel.ledger import Header
from flywheel.protocol import history as past
from flywheel.protocol import owns
from flywheel.protocol.phrases import some
from flywheel.protocol.readings import is_green
from flywheel.protocol.steps import End


async def holds(factory: Factory, headers: Mapping[str, Header], *, land: bool) -> dict[str, End]:
    dirty = await _uncommitted(factory)
    found = {}
    for task in headers:
        unit = factory.state.unit(task)
        if unit and not unit.in_flight:
            end = _unmet_need(factory, task, headers, land)
            if not end and unit.status == "planned":
                end = _edits_in_the_way(factory, task, headers[task], dirty)
            if end:
                found[task] = end
    return found


def stranded_by(need: str) -> End:
    return End(Exit.REFUSED, f"never started: it needs {need}", f"see to {need}")


async def _uncommitted(factory: Factory) -> list[str]:
    entries = await factory.repo.git.fields(
        "status",
        "--porcelain",
        "-z",
        "--no-renames",
        "-uall",
        "--ignore-submodules=untracked",
    )
    paths = (os.fsdecode(entry[3:]) for entry in entries)
    return sorted(path for path in paths if not owns.is_bookkeeping(path))


def _edits_in_the_way(factory: Factory, task: str, header: Header, dirty: list[str]) -> End | None:
    """The agent would not see them, and its work could not land over them."""
    if owns.is_everything(header.owns):
        return None  # which says nothing about the files that it will change
    todo = past.list_to_spare(factory.history(task), header.owns)
    if not (paths := [path for path in owns.covered(header.owns, dirty) if path != todo]):
        return None
    return End(
        Exit.REFUSED,
        f"held: the checkout has uncommitted changes in {some(paths)}, which it owns",
        "commit or stash them, then run the same command again",
    )


def _unmet_need(
    factory: Factory, task: str, headers: Mapping[str, Header], land: bool
) -> End | None:
    """A need outside the wave must already be as far as the wave takes units."""
    for need in headers[task].needs:
        if need not in headers and not _is_far_enough(factory, need, land):
            unit = factory.state.unit(need)
            cause = f"never started: it needs {need}, which is {unit.status if unit else 'unknown'}"
            return End(Exit.REFUSED, cause, f"flywheel run {need} {task}{' --land' * land}")
    return None


def _is_far_enough(factory: Factory, task: str, land: bool) -> bool:
    if not (unit := factory.state.unit(task)) or unit.delivered:
        return unit is not None
    if land or unit.status not in ("finished", "passed"):
        return False
    return is_green(factory.history(task), factory.header(task))
