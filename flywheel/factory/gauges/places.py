"""The tree that a gauge looks at: the unit's own, or one that the lead names."""

import os
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from pathlib import Path

import anyio

from flywheel.errors import FlywheelError, Refusal, UsageError
from flywheel.factory.context import Factory
from flywheel.factory.facts import require_at_rest
from flywheel.factory.landing.moves import settled_site
from flywheel.factory.trees.pool import Site
from flywheel.protocol import history as past
from flywheel.protocol.owns import is_bookkeeping
from flywheel.protocol.phrases import some
from flywheel.repo import Repository, Worktree


@asynccontextmanager
async def visit(
    factory: Factory, task: str, workdir: Path | None
) -> AsyncIterator[tuple[Factory, Site]]:
    """The tree, and the factory with that tree's repository, as it may be a separate clone."""
    site = factory.trees.site_of(task)
    has_run = bool(past.dispatches(factory.history(task)) or factory.trees.holds_tree(task))
    path = checkout_at(workdir) if workdir else site.path if has_run else factory.paths.root
    if has_run and path == site.path:
        site = await settled_site(factory, task)
    else:
        site = factory.trees.at(path)
    if site.is_ours or path == factory.paths.root:
        yield factory, site
    else:
        with closing(Repository(path)) as repo:
            yield replace(factory, repo=repo), Site(Worktree(repo, path))


def checkout_at(folder: Path) -> Path:
    if not (folder / ".git").exists():
        raise UsageError(
            f"{folder} is not the top of a git checkout", fix="name a clone or a worktree"
        )
    return folder.resolve()


def recorded(factory: Factory, tree: Path) -> str:
    """A tree as the `workdir` of an event."""
    return "" if tree == factory.paths.root else str(tree)


def inside(tree: Path, name: str) -> str:
    """`name` as git spells it in `tree`. Raises `UsageError` if it leads out of the tree."""
    full = Path(os.path.normpath(tree / name))
    full = full.parent.resolve() / full.name
    if tree not in full.parents or ".git" in full.relative_to(tree).parts:
        raise UsageError(f"{name} is not a path of {tree}", fix="give it relative to that tree")
    return str(full.relative_to(tree))


def require_no_agent(factory: Factory, task: str) -> None:
    """An attempt that was logged by hand has no agent that flywheel could wait for."""
    unit = factory.state.unit(task)
    if unit and factory.paths.run(task, unit.current, ".json").exists():
        require_at_rest(unit)


async def require_commit(factory: Factory, name: str) -> str:
    if commit := await factory.repo.commit_of(name):
        return commit
    raise Refusal(
        "T3",
        f"{name} names no commit in {factory.repo.root}",
        fix="check the name, or run `git fetch` there",
    )


async def furnish(factory: Factory, task: str, site: Site, carry: Sequence[str]) -> None:
    """Make a tree of the lead's fit to measure the unit, with copies of the root's `carry`."""
    root = factory.paths.root
    if site.path == root:
        return
    names = [inside(site.path, name) for name in carry]
    if absent := [n for n in names if is_bookkeeping(n) or not (root / n).exists()]:
        raise FlywheelError(
            f"cannot carry {some(absent)}", fix=f"name files of your own that exist in {root}"
        )
    if names and (tracked := await site.tree.git.fields("ls-files", "-z", "--", *names)):
        raise UsageError(
            f"a copy would overwrite {some([os.fsdecode(name) for name in tracked])}",
            fix="carry only what git does not track",
        )
    for name in names:
        await anyio.to_thread.run_sync(_copy, root / name, site.path / name)
    needed = factory.header(task).needs_state
    if missing := [n for n in needed if (root / n).exists() and not (site.path / n).exists()]:
        raise Refusal(
            "needs-state",
            f"the gates of {task} need {some(missing)}, which {site.path} lacks",
            fix="add " + " ".join(f"--carry {name}" for name in missing),
        )


def _copy(source: Path, target: Path) -> None:
    if target.exists() and target.samefile(source):
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.is_symlink():
        target.unlink()
    if source.is_dir() and not source.is_symlink():
        target.mkdir(exist_ok=True)
        for entry in source.iterdir():
            _copy(entry, target / entry.name)
    elif source.is_symlink() and not target.exists():
        target.symlink_to(source.readlink())
    else:
        shutil.copy2(source, target)
