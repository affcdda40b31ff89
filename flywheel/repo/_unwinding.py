"""Taking back a fast-forward that stopped half way.

git writes the files, then the index, then the ref, and undoes none of it when the disk fills.
"""

import os
from contextlib import suppress
from pathlib import Path

from flywheel.repo._repository import Change
from flywheel.repo._worktree import Worktree

_ABSENT, _LINK, _SUBMODULE = "000000", "120000", "160000"


async def unwind(tree: Worktree, old: str, new: str, *, began_ns: int) -> bool:
    """Put back what git changed on its way from `old` to `new`, and say if there was any.

    The tree is a person's. So a file is taken for git's only if it was written after `began_ns`,
    and holds nothing but the start of one of its two versions. This may itself fail half way, and
    be called again.
    """
    paths = {
        change: tree.path / os.fsdecode(change.name)
        for change in await tree.repository.diff(old, new)
        if _SUBMODULE not in (change.old_mode, change.new_mode)
    }
    for change, path in paths.items():
        if _nearest(path) == path and path.lstat().st_ctime_ns >= began_ns:
            versions = ((old, change.old_mode), (new, change.new_mode))
            if any([await _is_start_of(tree, change, path, *version) for version in versions]):
                path.unlink()
                with suppress(OSError):
                    os.removedirs(path.parent)
    gone = [change for change, path in paths.items() if _went_after(path, began_ns)]
    if gone:
        await tree.unstage(gone)
        await tree.restore([change.name for change in gone if change.old_mode != _ABSENT])
    return bool(gone)


async def _is_start_of(tree: Worktree, change: Change, path: Path, commit: str, mode: str) -> bool:
    if mode == _ABSENT or (mode == _LINK) != path.is_symlink():
        return False
    if mode != _LINK and not path.is_file():
        return False
    whole = await tree.git.run("cat-file", "--filters", f"{commit}:{os.fsdecode(change.name)}")
    if mode == _LINK:
        return whole.stdout == os.readlink(os.fsencode(path))
    return path.stat().st_size <= len(whole.stdout) and whole.stdout.startswith(path.read_bytes())


def _went_after(path: Path, moment_ns: int) -> bool:
    folder = _nearest(path)
    is_folder = folder.is_dir() and not folder.is_symlink()
    return folder != path and is_folder and folder.stat().st_ctime_ns >= moment_ns


def _nearest(path: Path) -> Path:
    return next(filter(os.path.lexists, (path, *path.parents)))
