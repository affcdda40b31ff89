"""flywheel's own working trees: numbered slots outside the repository, used again and again.

The ledger says which slot is whose: a unit keeps the one that it was dispatched to until it is
delivered. Slot 0 is the merge queue's.
"""

import os
from collections.abc import AsyncIterator, Generator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from itertools import count, islice
from pathlib import Path
from shutil import disk_usage
from typing import TYPE_CHECKING

import anyio

from flywheel import files
from flywheel.concurrency import Bell, flocked
from flywheel.config import Config
from flywheel.errors import FlywheelError, Refusal
from flywheel.factory.trees import borrowed, submodules
from flywheel.ledger.writer import Ledger
from flywheel.paths import POOL_MARKER, Paths
from flywheel.protocol import history as past
from flywheel.repo import GitError, Repository, Worktree
from flywheel.runtime import Claims

if TYPE_CHECKING:
    from flywheel.factory.remote.mirror import Mirror

_MADE_AT_ONCE = max((os.cpu_count() or 1) // 2, 1)


@dataclass(frozen=True)
class Site:
    """Where a unit's work is done. With no slot it is a person's tree, and is never cleaned."""

    tree: Worktree
    slot: int | None = None
    mirror: "Mirror | None" = None  # where its commands run, if not here

    @property
    def path(self) -> Path:
        return self.tree.path

    @property
    def is_ours(self) -> bool:
        return self.slot is not None


def branch_of(task: str) -> str:
    return f"fw/{task}"


def ref_of(task: str) -> str:
    return f"refs/heads/{branch_of(task)}"


def _spent_ref(site: Site) -> str:
    """The last commit in this tree whose change is known to have landed."""
    return f"refs/flywheel/spent/{site.path.parent.name[-8:]}/{site.slot}"


class Pool:
    def __init__(
        self, paths: Paths, config: Config, repo: Repository, ledger: Ledger, claims: Claims
    ) -> None:
        self._paths, self._config = paths, config
        self._repo, self._ledger, self._claims = repo, ledger, claims
        self._trees: dict[str, Worktree] = {}
        self._spent: dict[str, str] = {}  # tree -> its HEAD when we saw all of its work land
        self._adding, self._choosing = anyio.Lock(), anyio.Lock()
        self._being_made = 0
        self._supply = Bell()  # rings when a tree has been made or given up
        self.sound_pythons: set[tuple[str, str]] = set()  # seen not to import the root's code

    @cached_property
    def folder(self) -> Path:
        root = self._paths.root
        state = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state") / "flywheel/trees"
        parent = (root / Path(self._config.worktree.root or state).expanduser()).resolve()
        if parent.is_relative_to(root):
            raise FlywheelError(
                f"trees cannot live inside the checkout ({parent}): gates would find its packages",
                fix="flywheel config set worktree.root FOLDER, with a folder outside it",
            )
        return parent / f"{root.name}-{sha256(os.fsencode(root)).hexdigest()[:8]}"

    def site_of(self, task: str) -> Site:
        """Where the unit's latest attempt ran; the root if it has had none."""
        dispatched = past.last(self._ledger.state.history(task), "dispatched")
        if not dispatched or not dispatched.workdir:
            return self.at(self._paths.root)
        path = Path(dispatched.workdir)
        # The Go tool numbers its trees too, but they are not ours to clean.
        if not dispatched.slot or path.parent == self._paths.worktrees:
            return self.at(path)
        if path.parent.name != self.folder.name:
            # The checkout was copied, cloned or moved, and that slot is another checkout's.
            path = self.folder / f"moved-{task}"
        return self.at(path, dispatched.slot)

    def at(self, path: Path, slot: int | None = None) -> Site:
        if (name := str(path)) not in self._trees:
            self._trees[name] = Worktree(self._repo, path)
        return Site(self._trees[name], slot)

    def holds_tree(self, task: str) -> bool:
        unit = self._ledger.state.unit(task)
        return bool(unit and unit.workdir and not unit.delivered and self.site_of(task).is_ours)

    async def kept_by(self, task: str) -> Site:
        """The unit's site, made again from its branch if someone deleted it."""
        site = self.site_of(task)
        if site.is_ours and not self.holds_tree(task):
            raise FlywheelError(
                f"{task} is done, and its tree has gone to other units",
                fix="plan it again to do more work on it",
            )
        if site.tree.exists:
            return site
        if not site.is_ours or not (tip := await self._repo.commit_of(ref_of(task))):
            raise FlywheelError(
                f"the working tree of {task} is gone or is not a git checkout ({site.path})",
                fix="restore it, or plan the unit again",
            )
        await self._add(site, tip)
        await site.tree.reset(tip, branch=branch_of(task))
        return site

    @asynccontextmanager
    async def fresh(self, task: str, base: str) -> AsyncIterator[Site]:
        """A tree with the unit's branch at `base`. Dispatch to it within the block to keep it."""
        with ExitStack() as held:
            async with self._choosing:
                while not (site := self._choose(task, held)):
                    await self._supply.wait()
            self._being_made += (is_new := not site.tree.exists)
            try:
                await self._free_branch(task)
                await self._recycle(site, base, branch_of(task))
            finally:
                self._being_made -= is_new
                self._supply.ring()
            yield site

    def _choose(self, task: str, held: ExitStack) -> Site | None:
        """Claim a free slot. New trees are made a few at a time: an old one may come free."""
        for slot in self._free_slots(task):
            with ExitStack() as trying:
                if not trying.enter_context(self._claims.claim(f"slot {slot}")):
                    continue
                site = self.at(self.folder / str(slot), slot)
                self._ledger.refresh()
                if str(site.path) in self._taken(task):
                    continue
                if site.tree.exists or self._being_made < _MADE_AT_ONCE:
                    held.push(trying.pop_all())
                    return site
                break
        return None

    async def stock(self, most: int, commit: str) -> None:
        """Make the first free slots' trees ahead of their units. Cancel it when those come."""
        for slot in islice(self._free_slots(""), most):
            await anyio.lowlevel.checkpoint()
            site = self.at(self.folder / str(slot), slot)
            with self._claims.claim(f"slot {slot}") as ours, anyio.CancelScope(shield=True):
                if ours and not site.path.exists():
                    await self._add(site, commit)
                    await site.tree.reset(commit)
                    await self._repo.update_refs({_spent_ref(site): commit})
                    self._spent[str(site.path)] = commit
                    if disk_usage(site.path).free < 2 * self._config.limits.min_free_bytes:
                        return

    @asynccontextmanager
    async def clean_copy(self, commit: str) -> AsyncIterator[Site]:
        """A new tree at `commit`, for the block. It borrows a free slot's number, not its files."""
        for slot in self._free_slots(""):
            with self._claims.claim(f"slot {slot}") as ours:
                self._ledger.refresh()
                if not ours or f"{self.folder}/{slot}" in self._taken(""):
                    continue
                site = Site(Worktree(self._repo, self.folder / f"copy-{slot}"), slot)
                try:
                    await self._add(site, commit)
                    await site.tree.reset(commit)
                    yield site
                finally:
                    with anyio.CancelScope(shield=True):
                        with suppress(GitError):
                            await self._remove(site, "-ff")
                return

    def idle(self) -> Generator[Site, None, None]:
        """The trees that no unit holds. Nobody can take one until the next is asked for."""
        names = os.listdir(self.folder) if self.folder.exists() else []
        for slot in sorted({int(name) for name in names if name.isdecimal()} - {0}, reverse=True):
            with self._claims.claim(f"slot {slot}") as ours:
                site = self.at(self.folder / str(slot), slot)
                self._ledger.refresh()
                if ours and str(site.path) not in self._taken("") and site.tree.exists:
                    yield site

    async def discard(self, site: Site) -> None:
        """Remove an idle tree, or the queue's. Work that only an idle one holds is kept."""
        if site.slot:
            await self._keep_work(site, await site.tree.head())
        await self._remove(site, "-f")  # not one that the user has locked

    async def for_queue(self, commit: str) -> Site:
        """The tree that no agent has touched, at `commit`. Hold the landing lock."""
        site = self.at(self.folder / "0", 0)
        if not site.tree.exists:
            await self._add(site, commit)
        borrowed.give_back(site.tree)
        await site.tree.reset(commit)
        await submodules.clean(site.tree)
        return site

    @asynccontextmanager
    async def giving_up(self, units: Sequence[tuple[str, str]]) -> AsyncIterator[None]:
        """Around the landing of (task, commit) pairs; if that succeeds, their branches go.

        The ledger frees their slots before that is done, so keep them from being taken.
        """
        with ExitStack() as held:
            held.callback(self._supply.ring)
            for task, _ in units:
                held.enter_context(self._claims.claim(f"slot {self.site_of(task).slot}"))
            yield
            with anyio.CancelScope(shield=True), suppress(GitError):  # only tidying is left
                await self._give_up(units)

    async def _give_up(self, landed: Sequence[tuple[str, str]]) -> None:
        refs: dict[str, str] = {}
        expected: dict[str, str] = {}
        for task, commit in landed:
            site = self.site_of(task)
            if site.is_ours and site.tree.exists and await site.tree.head() == commit:
                refs |= {site.tree.head_ref: commit, _spent_ref(site): commit, ref_of(task): ""}
                expected[ref_of(task)] = self._spent[str(site.path)] = commit
            self.unlink(task)
        if refs:
            await self._repo.update_refs(refs, expect=expected)

    def link(self, task: str, site: Site) -> None:
        """Leave a link where the protocol says that a task's worktree is."""
        link = self._paths.worktrees / task
        link.parent.mkdir(exist_ok=True)
        self.unlink(task)
        if not link.exists():
            link.symlink_to(site.path)

    def unlink(self, task: str) -> None:
        if (link := self._paths.worktrees / task).is_symlink():
            link.unlink()

    def _taken(self, task: str) -> set[str]:
        units = self._ledger.state.begun_units()
        return {unit.workdir for unit in units if unit.id != task and not unit.delivered}

    def _free_slots(self, task: str) -> Iterator[int]:
        taken, folder = self._taken(task), self.folder
        if own := self.site_of(task).slot:
            yield own
        yield from (slot for slot in count(1) if f"{folder}/{slot}" not in taken)

    async def _free_branch(self, task: str) -> None:
        """Keep whatever an earlier run left on the unit's branch, which is about to move."""
        if not (tip := await self._repo.commit_of(ref_of(task))):
            return
        await self._repo.keep(task, tip)
        if holder := await self._repo.checkout_of(branch_of(task)):
            # A copy of a repository still lists the trees of the original.
            tree, root = self.at(holder).tree, self.at(self._paths.root).tree
            is_in_use = tree.exists and tree.common_dir == root.common_dir
            if holder.parent != self.folder and is_in_use:
                raise Refusal(
                    "workdir",
                    f"branch {branch_of(task)} is checked out in {holder}",
                    fix="switch that tree to another branch, or give the unit another id",
                )
            await self._repo.update_refs({tree.head_ref: tip})

    async def _recycle(self, site: Site, base: str, branch: str) -> None:
        if not site.tree.exists:
            await self._add(site, base)
        else:
            borrowed.give_back(site.tree)
            if (head := await site.tree.head()) != self._spent.pop(str(site.path), None):
                await self._keep_work(site, head or base)
        await site.tree.reset(base, branch=branch)
        await submodules.clean(site.tree)

    async def _keep_work(self, site: Site, head: str) -> None:
        """We did not see this tree's last user leave, so make sure that nothing in it is lost."""
        if os.listdir(site.path) == [".git"]:
            return
        snapshot = await site.tree.snapshot()
        if snapshot.tree != await self._repo.tree_of(head):
            head = await self._repo.commit(snapshot.tree, head, f"left in {site.path}")
        elif head == await self._repo.commit_of(_spent_ref(site)):
            return
        await self._repo.keep(f"@{site.slot}", head)

    async def _remove(self, site: Site, force: str) -> None:
        async with self._adding, flocked(self._paths.locks / "@trees.lock"):
            await self._repo.git.run("worktree", "remove", force, str(site.path))

    async def _add(self, site: Site, commit: str) -> None:
        # git trips over a tree that another git is still adding.
        async with self._adding, flocked(self._paths.locks / "@trees.lock"):
            if not (self.folder / POOL_MARKER).exists():
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                files.replace(self.folder / POOL_MARKER, os.fsencode(self._paths.root))
            if site.path.exists():  # git no longer knows it, but it may hold someone's work
                site.path.rename(site.path.with_suffix(f".orphan-{os.urandom(3).hex()}"))
            await site.tree.add(commit)
