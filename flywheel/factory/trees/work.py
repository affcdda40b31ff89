"""What a unit has changed in its tree, and keeping it in git."""

import os
from dataclasses import dataclass
from hashlib import file_digest, sha256
from pathlib import Path

import anyio

from flywheel.factory.context import Factory
from flywheel.factory.trees.pool import Site, branch_of, ref_of
from flywheel.protocol import history as past
from flywheel.protocol.owns import covers, is_bookkeeping
from flywheel.repo import Change, Snapshot

CHECKPOINTS = "refs/flywheel/checkpoints"


@dataclass(frozen=True)
class Work:
    """A tree's difference from its unit's base, sorted by whose it is."""

    site: Site
    snapshot: Snapshot
    tree: str  # the hash that readings record
    base: str
    own: list[Change]
    strays: list[Change]
    baselined: list[Change]  # dirty before the unit came, and the same now
    bookkeeping: list[Change]

    @property
    def others(self) -> list[Change]:
        return [*self.strays, *self.baselined, *self.bookkeeping]

    @property
    def outside(self) -> list[str]:
        return sorted([*(change.path for change in self.strays), *self.snapshot.unreadable])


async def survey(factory: Factory, task: str, site: Site) -> Work:
    history, owns = factory.history(task), factory.header(task).owns
    base = past.base(history) or await site.tree.head()
    baseline, todo = past.baseline(history), past.list_to_spare(history, owns)
    snapshot = await site.tree.snapshot()
    work = Work(
        site, snapshot, await factory.repo.measured_tree(snapshot.tree), base, [], [], [], []
    )
    changes = await factory.repo.diff(base, snapshot.tree)
    declares_submodules = any(change.path == ".gitmodules" for change in changes)
    for change in changes:
        path = change.path
        if is_bookkeeping(path) or path == todo:
            work.bookkeeping.append(change)
        elif path in baseline and baseline[path] == fingerprint(_file(site, change)):
            work.baselined.append(change)
        # A repository that is not a submodule would land as a link to nowhere.
        elif covers(owns, path) and (declares_submodules or not change.adds_repository):
            work.own.append(change)
        else:
            work.strays.append(change)
    return work


async def dirt(factory: Factory, site: Site) -> tuple[str, dict[str, str]]:
    """The tree as it is now, and the fingerprint of each path in which it differs from its HEAD."""
    tree = (await site.tree.snapshot()).tree
    changes = await factory.repo.diff(await site.tree.head(), tree)
    dirty = [change for change in changes if not is_bookkeeping(change.path)]
    return tree, await anyio.to_thread.run_sync(
        lambda: {change.path: fingerprint(_file(site, change)) for change in dirty}
    )


def fingerprint(path: Path) -> str:
    if path.is_symlink():
        return sha256(os.fsencode(path.readlink())).hexdigest()
    if not path.is_file():
        return "deleted"
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


async def commit_work(factory: Factory, task: str, attempt: str, work: Work) -> str:
    """Bring the unit's branch up to its own changes and no others. Returns the branch's tip."""
    repo, ref = factory.repo, ref_of(task)
    own = await work.site.tree.without(work.snapshot, work.others)
    tip, tip_tree, head = await repo.resolve(ref, f"{ref}^{{tree}}", work.site.tree.head_ref)
    if head not in ("", tip):  # someone left the branch, and may have committed since
        await repo.keep(task, head)
    if own.tree != tip_tree:
        message = f"{task} {attempt}\n\nFlywheel-Task: {task}\n"
        parent, tip = tip, await repo.commit(own.tree, tip or work.base, message)
        await repo.update_refs({ref: tip}, expect={ref: parent})
    await work.site.tree.stand_on(branch_of(task), own)
    return tip


async def checkpoint(factory: Factory, task: str, attempt: str, work: Work) -> str:
    """Keep the unit's own changes under a ref, leaving its branch, index and files alone."""
    head = await work.site.tree.head() or work.base
    # Against HEAD, not the base: what others have committed since is no part of it.
    owns, foreign = factory.header(task).owns, {change.name for change in work.others}
    others = [
        change
        for change in await factory.repo.diff(head, work.snapshot.tree)
        if change.name in foreign or not covers(owns, change.path)
    ]
    own = await work.site.tree.without(work.snapshot, others)
    commit = await factory.repo.commit(own.tree, head, f"checkpoint {task} {attempt}\n")
    await factory.repo.update_refs({checkpoint_ref(task, attempt): commit})
    return commit


def checkpoint_ref(task: str, attempt: str) -> str:
    return f"{CHECKPOINTS}/{task}/{attempt}"


def _file(site: Site, change: Change) -> Path:
    return site.path / os.fsdecode(change.name)
