"""A unit's change as a patch, wherever that change is now."""

import os
from typing import NamedTuple

from msgspec import Struct

from flywheel.errors import FlywheelError
from flywheel.factory.context import Factory
from flywheel.factory.trees.pool import ref_of
from flywheel.factory.trees.work import survey
from flywheel.protocol import history as past
from flywheel.protocol.owns import covers
from flywheel.views.story import require_task
from flywheel.views.stream import dispatch_of

_PATHS_AT_ONCE = 500  # on one command line


class Diff(Struct, kw_only=True):
    """The patch is the files' own text: neither masked nor escaped."""

    task: str
    source: str  # landed, tree or branch
    base: str
    paths: list[str]
    outside: list[str]  # changed, but not the unit's to change
    patch: str


class _Sides(NamedTuple):
    source: str
    old: str
    new: str
    names: list[bytes] | None = None  # None is all that differ
    outside: tuple[str, ...] = ()


async def unit_diff(factory: Factory, task: str) -> Diff:
    """Safe while its agent runs. Raises `FlywheelError` if it has not run, or its work is gone."""
    sides, repo = await _sides(factory, task), factory.repo
    changes = await repo.diff(sides.old, sides.new)
    chosen = None if sides.names is None else set(sides.names)
    shown = [change for change in changes if chosen is None or change.name in chosen]
    patch = bytearray()
    for start in range(0, len(shown), _PATHS_AT_ONCE):
        names = (os.fsdecode(change.name) for change in shown[start : start + _PATHS_AT_ONCE])
        patch += (await repo.git.run("diff-tree", "-p", sides.old, sides.new, "--", *names)).stdout
    return Diff(
        task=task,
        source=sides.source,
        base=sides.old,
        paths=[change.path for change in shown],
        outside=list(sides.outside),
        patch=patch.decode(errors="backslashreplace"),
    )


async def _sides(factory: Factory, task: str) -> _Sides:
    history = past.since(require_task(factory.state, task), "planned")
    if landed := past.last(history, "landed", "land_corrected"):
        return await _landed(factory, task, landed.commit, is_whole=bool(landed.batch))
    dispatch_of(history)
    site, base = factory.trees.site_of(task), await factory.repo.commit_of(past.base(history))
    if site.tree.exists and (not site.is_ours or factory.trees.holds_tree(task)):
        work = await survey(factory, task, site)
        # In a person's tree, what the unit does not own may be anybody's.
        names = [change.name for change in work.own + work.strays * site.is_ours]
        return _Sides("tree", work.base, work.snapshot.tree, names, tuple(work.outside))
    if base and (tip := await factory.repo.commit_of(ref_of(task))):
        return _Sides("branch", base, tip)
    raise FlywheelError(
        f"this repository has neither a tree nor a branch of {task}",
        fix=f"look for its work with `flywheel checkpoint list {task}`",
    )


async def _landed(factory: Factory, task: str, name: str, *, is_whole: bool) -> _Sides:
    """A unit that was landed by hand may be several commits, with those of others between."""
    repo = factory.repo
    commit, parent = await repo.commit_of(name), await repo.commit_of(f"{name}^")
    if not parent:
        raise FlywheelError(
            f"{task} landed as {name[:12]}, which this repository lacks, or its parent",
            fix="git fetch",
        )
    if is_whole or not (base := await repo.commit_of(past.base(factory.history(task)))):
        return _Sides("landed", parent, commit)
    owns = factory.header(task).owns
    names = [change.name for change in await repo.diff(base, commit) if covers(owns, change.path)]
    return _Sides("landed", base, commit, names)
