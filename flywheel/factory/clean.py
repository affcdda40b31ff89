"""`flywheel clean`: giving back the disk that landed units took. It removes nobody's work."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import anyio
from msgspec import Struct

from flywheel.errors import FlywheelError
from flywheel.factory.context import Factory
from flywheel.factory.landing.trial import landing_lock
from flywheel.factory.trees import borrowed
from flywheel.factory.trees.pool import Site
from flywheel.repo import shown

_ATTEMPT = re.compile(r"[rc]\d+")
_EVIDENCE = ("plan.md", "report.md", "partial.md")  # the ledger points to these
_QUEUE_PATIENCE = 1  # seconds


class Cleaning(Struct):
    trees: list[str] = []
    run_files: int = 0
    run_file_bytes: int = 0
    kept: dict[str, str] = {}  # tree -> why


async def clean(factory: Factory, *, dry_run: bool = False) -> Cleaning:
    """Remove the trees that no unit holds, and the raw run files of landed units.

    It is safe beside a running wave, which makes a tree again when it needs one.
    """
    factory.require_lead("clean")
    done = Cleaning()
    for path in _run_files(factory):
        done.run_files += 1
        done.run_file_bytes += path.lstat().st_size
        if not dry_run:
            path.unlink(missing_ok=True)

    async def remove(site: Site) -> None:
        try:
            if not dry_run:
                borrowed.give_back(site.tree)
            await _require_committed(site)
            if not dry_run:
                await factory.trees.discard(site)
            done.trees.append(str(site.path))
        except FlywheelError as error:
            done.kept[str(site.path)] = error.problem

    with closing(factory.trees.idle()) as sites:
        for site in sites:
            await remove(site)
    if (queue := factory.trees.at(factory.trees.folder / "0", 0)).tree.exists:
        with anyio.move_on_after(_QUEUE_PATIENCE) as patience:
            async with landing_lock(factory):
                patience.deadline = math.inf
                await remove(queue)
        if patience.cancelled_caught:
            done.kept[str(queue.path)] = "the merge queue is using it"
    return done


async def _require_committed(site: Site) -> None:
    """`git status` sees into submodules, and a snapshot sees edits that the index hides."""
    tree = site.tree
    status = await tree.git.fields(
        "status", "--porcelain", "-z", "--no-renames", "-unormal", "--ignore-submodules=none"
    )
    changes = await tree.repository.diff(await tree.head(), (await tree.snapshot()).tree)
    if names := [*(entry[3:] for entry in status), *(change.name for change in changes)]:
        name = shown(names[0])
        raise FlywheelError(f"it has uncommitted changes, such as {name}")


def _run_files(factory: Factory) -> Iterator[Path]:
    runs, state = factory.paths.runs, factory.state
    for name in os.listdir(runs) if runs.is_dir() else ():
        parts = name.split(".")
        # Ids may hold dots, so the longest id that fits is the owner.
        for cut in reversed(range(1, len(parts) - 1)):
            if _ATTEMPT.fullmatch(parts[cut]) and (unit := state.unit(".".join(parts[:cut]))):
                is_raw = ".".join(parts[cut + 1 :]) not in _EVIDENCE
                if unit.status == "landed" and is_raw and _was_sent(factory, unit.id, parts[cut]):
                    yield runs / name
                break


def _was_sent(factory: Factory, task: str, attempt: str) -> bool:
    """Not so for the files of a unit that is being planned and dispatched again just now."""
    return any(e.kind == "dispatched" and e.attempt == attempt for e in factory.history(task))
