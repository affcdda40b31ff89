"""Files that a tree takes from the root checkout, outside git: links and copies."""

import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from flywheel import files
from flywheel.errors import FlywheelError
from flywheel.paths import BOARD, HOME
from flywheel.repo import Repository, Worktree

_RECORD = "flywheel-borrowed"
_NEVER_OFFERED = {
    *(HOME, BOARD, "node_modules", "target", "__pycache__", "htmlcov", ".coverage", ".DS_Store"),
    *(".tox", ".nox", ".hypothesis", ".idea", ".vscode", ".claude"),
}


def link(root: Path, tree: Worktree, name: str) -> None:
    """Whatever the tree already has at `name` is left alone."""
    source, target = ends(root, tree, name)
    if not os.path.lexists(target):
        _note(tree, name)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.symlink_to(source)


async def copy(root: Path, tree: Worktree, name: str) -> None:
    source, target = ends(root, tree, name)
    await require_untracked(tree, name)
    _note(tree, name)
    tree.remove([os.fsencode(name)])
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True)
    else:
        shutil.copy2(source, target)


async def require_untracked(tree: Worktree, name: str) -> None:
    if await tree.git.fields("ls-files", "-z", "--", name):
        raise FlywheelError(
            f"git tracks {name}, so a copy would overwrite committed content",
            fix="commit your change to it, or name only the ignored files",
        )


def give_back(tree: Worktree) -> None:
    """Remove every link and copy, so that the tree's next user gets only what it asks for."""
    record = tree.git_dir / _RECORD
    if record.exists():
        names = record.read_bytes().split(b"\0")
        tree.remove(name for name in names if name and _is_inside(tree, os.fsdecode(name)))
        record.unlink()


def escapes(root: Path, tree: Worktree, name: str) -> Iterator[str]:
    """The entries of a linked folder that lead back to the root's own code."""
    if not (tree.path / name).is_symlink():
        return
    folder = root / name
    for entry in sorted([*folder.glob("*"), *folder.glob("@*/*")]):
        if entry.is_symlink() and entry.exists() and entry.name != ".pnpm":
            end = entry.resolve()
            if end.is_relative_to(root) and not end.is_relative_to(folder.resolve()):
                yield str(entry.relative_to(root))


async def worth_carrying(repo: Repository, tree: Path, carried: Iterable[str]) -> list[str]:
    """The root's ignored files that `tree` lacks, without caches and environments."""
    offered: list[str] = []
    for name in await Worktree(repo, repo.root).ignored():
        path = Path(name)
        if not (
            _NEVER_OFFERED.intersection(path.parts)
            or path.name.endswith(("_cache", ".pyc", ".egg-info", ".log", ".swp"))
            or (repo.root / path / "pyvenv.cfg").exists()
            or any(map(path.is_relative_to, [*carried, *offered[-1:]]))
            or (tree / path).exists()
        ):
            offered.append(name)
    return offered


def ends(root: Path, tree: Worktree, name: str) -> tuple[Path, Path]:
    """Where `name` comes from and goes to. Raises if it cannot."""
    if not _is_inside(tree, name):
        raise FlywheelError(
            f"{name} is not a path inside the tree",
            fix="name a path from the repository's root, and none within a linked folder",
        )
    if not (root / name).exists():
        raise FlywheelError(
            f"{name} is missing from {root}",
            fix="make it there, or drop it from `needs-state` or `worktree.carry`",
        )
    return root / name, tree.path / name


def _is_inside(tree: Worktree, name: str) -> bool:
    """Writing through a link would change the root's own files."""
    path = Path(name)
    return (
        bool(path.parts)
        and not {"..", ".git"}.intersection(path.parts)
        and (tree.path / path).parent.resolve().is_relative_to(tree.path)
    )


def _note(tree: Worktree, name: str) -> None:
    record = tree.git_dir / _RECORD
    names = record.read_bytes().split(b"\0") if record.exists() else []
    files.replace(record, b"\0".join({*names, os.fsencode(name)}))
