"""No attempt starts on a nearly full disk, where its paid work could not be kept."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import anyio

from flywheel.errors import Refusal
from flywheel.factory.attempts.draft import Draft
from flywheel.factory.context import Activity, Factory
from flywheel.factory.trees import borrowed
from flywheel.factory.trees.installs import Installed

_STAGE = "disk"
_WILL_FREE_A_TREE = ("gates", "landing")
_POLL = 0.5
_PATIENCE = 3600  # seconds; another unit may in turn be waiting for this one


async def disk_has_room(factory: Factory, draft: Draft) -> None:
    """Reclaim what landed units left, and hold on while this process's other units may land."""
    needed = factory.config.limits.min_free_bytes
    folders = [factory.paths.home, *([factory.trees.folder] if draft.request.worktree else [])]
    if not _short_of(needed, *folders):
        return
    activity = factory.activity.get(draft.task) or Activity("")
    stage, activity.stage = activity.stage, _STAGE
    deadline, landed = anyio.current_time() + _PATIENCE, None
    while True:
        is_last_try = not _others_are_working(factory) or anyio.current_time() > deadline
        if landed != (landed := factory.state.counts().get("landed", 0)) or is_last_try:
            await _reclaim(factory, needed)
        if not (short := _short_of(needed, *folders)):
            activity.stage = stage
            return
        if is_last_try:
            raise Refusal(
                "disk",
                f"the disk of {short} has {_free(short) >> 20} MiB free, and"
                f" limits.min_free_bytes asks for {needed >> 20} MiB",
                fix="make room or lower that limit, then run the same command again",
            )
        await anyio.sleep(_POLL)


def _others_are_working(factory: Factory) -> bool:
    running = {unit.id for unit in factory.state.running()}
    return any(
        task in running or activity.stage in _WILL_FREE_A_TREE
        for task, activity in factory.activity.items()
    )


async def _reclaim(factory: Factory, needed: int) -> None:
    """Remove ignored files from idle trees. They are warm caches, so no more than need be."""
    with closing(factory.trees.idle()) as sites:
        for site in sites:
            if not _short_of(needed, site.path):
                return
            borrowed.give_back(site.tree)
            Installed(site.tree).forget()
            ignored = map(os.fsencode, await site.tree.ignored())
            await anyio.to_thread.run_sync(site.tree.remove, ignored)


def _short_of(needed: int, *folders: Path) -> Path | None:
    return next((folder for folder in folders if _free(folder) < needed), None)


def _free(folder: Path) -> int:
    return shutil.disk_usage(next(filter(Path.exists, (folder, *folder.parents)))).free
