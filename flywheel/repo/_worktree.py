"""One working tree: what it holds, and putting it back."""

import os
import shutil
import weakref
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from flywheel.repo._git import shown
from flywheel.repo._repository import Change, Repository

# What an agent's git can leave behind to trip the tree's next user.
_LEFTOVERS = ("index.lock", "HEAD.lock", "rebase-merge", "rebase-apply", "sequencer")


class Snapshot:
    """A working tree's files at one moment, ignored ones aside, in an index of its own."""

    tree: str
    unreadable: tuple[str, ...] = ()  # what git could not take in, such as an empty repository

    def __init__(self, source: Path) -> None:
        self.index = source.with_name(f"flywheel-{os.urandom(6).hex()}.index")
        self.env = {"GIT_INDEX_FILE": str(self.index)}
        weakref.finalize(self, self.index.unlink, missing_ok=True)
        # This keeps the stat cache, so git reads only the files that changed. A link is as good as
        # a copy, since git replaces an index to change it; but not every disk has links.
        with suppress(FileNotFoundError):
            try:
                os.link(source, self.index)
            except OSError:
                shutil.copy2(source, self.index)


class Worktree:
    def __init__(self, repository: Repository, path: Path) -> None:
        self.repository = repository
        self.path = path
        self.git = repository.git.at(path)
        self._our_index: tuple[int, int, int] | None = None

    async def add(self, commit: str) -> None:
        """Register the tree, empty, for `reset` to fill. Callers must take turns."""
        await self.repository.git.run(
            "worktree", "add", "-ff", "--detach", "--no-checkout", str(self.path), commit
        )
        for outdated in ("git_dir", "head_ref"):
            vars(self).pop(outdated, None)

    @property
    def exists(self) -> bool:
        return (self.path / ".git").exists() and (self.git_dir / "HEAD").exists()

    @cached_property
    def git_dir(self) -> Path:
        link = self.path / ".git"
        if link.is_dir():
            return link
        return self.path / os.fsdecode(link.read_bytes().removeprefix(b"gitdir:").strip())

    @cached_property
    def common_dir(self) -> Path:
        """The folder that all of the repository's trees share."""
        git_dir = self.git_dir
        link = git_dir / "commondir"
        shared = os.fsdecode(link.read_bytes().strip()) if link.exists() else "."
        return (git_dir / shared).resolve()

    @cached_property
    def head_ref(self) -> str:
        """This tree's HEAD, as any tree of the repository can name it."""
        git_dir = self.git_dir
        linked = git_dir.parent.name == "worktrees"
        return f"worktrees/{git_dir.name}/HEAD" if linked else "main-worktree/HEAD"

    async def head(self) -> str:
        return await self.repository.commit_of(self.head_ref)

    async def snapshot(self) -> Snapshot:
        """Record the files as they are. The real index is neither changed nor needed unlocked."""
        index = self.git_dir / "index"
        snapshot = Snapshot(index)
        if not index.exists():
            await self.git.run("read-tree", "HEAD", env=snapshot.env)
        elif _stamp(index) != self._our_index:
            await self._unhide(snapshot)
        added = await self.git.run("add", "-A", "--ignore-errors", env=snapshot.env, ok=(0, 1))
        if added.returncode:
            modified, untracked = await self.drift(snapshot)
            snapshot.unreadable = tuple(shown(name) for name in (*modified, *untracked))
        snapshot.tree = await self.git.text("write-tree", env=snapshot.env)
        return snapshot

    async def _unhide(self, snapshot: Snapshot) -> None:
        """Clear the index flags that tell git to overlook a file's edits."""
        sparse = (self.git_dir / "info/sparse-checkout").exists()
        hidden = [
            entry[2:]
            for entry in await self.git.fields("ls-files", "-v", "-z", env=snapshot.env)
            if entry[:1] not in b"HM"
            and (not sparse or os.path.lexists(self.path / os.fsdecode(entry[2:])))
        ]
        for flag in ("--no-skip-worktree", "--no-assume-unchanged") if hidden else ():
            await self.git.run(
                "update-index", flag, "-z", "--stdin", stdin=_joined(hidden), env=snapshot.env
            )

    async def without(self, snapshot: Snapshot, changes: Sequence[Change]) -> Snapshot:
        """`snapshot` with `changes` undone. The files stay as they are."""
        if not changes:
            return snapshot
        rest = Snapshot(snapshot.index)
        await self.unstage(changes, rest)
        rest.tree = await self.git.text("write-tree", env=rest.env)
        return rest

    async def unstage(self, changes: Sequence[Change], snapshot: Snapshot | None = None) -> None:
        """Undo `changes` in `snapshot`'s index, or the real one."""
        entries = (f"{c.old_mode} {c.old_id}\t".encode() + c.name for c in changes)
        env = snapshot.env if snapshot else None
        await self.git.run("update-index", "-z", "--index-info", stdin=_joined(entries), env=env)

    async def drift(self, snapshot: Snapshot | None = None) -> tuple[list[bytes], list[bytes]]:
        """The files modified, and those added, since `snapshot` (or against the real index)."""
        entries = await self.git.fields(
            "ls-files", "-t", "-z", "--modified", "--others", "--exclude-standard",
            env=snapshot.env if snapshot else None,
        )  # fmt: skip
        return (
            [entry[2:] for entry in entries if entry[:1] != b"?"],
            [entry[2:] for entry in entries if entry[:1] == b"?"],
        )

    async def ignored(self) -> list[str]:
        """The ignored files. A folder that holds nothing else is named in their place."""
        names = await self.git.fields(
            "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"
        )
        return [os.fsdecode(name).rstrip("/") for name in names]

    async def restore(self, names: Sequence[bytes], snapshot: Snapshot | None = None) -> None:
        env = snapshot.env if snapshot else None
        await self.git.run("checkout-index", "-f", "-z", "--stdin", stdin=_joined(names), env=env)

    def remove(self, names: Iterable[bytes]) -> None:
        for name in names:
            _remove(self.path / os.fsdecode(name))

    async def stand_on(self, branch: str, snapshot: Snapshot) -> None:
        """Make git see `branch`, whose tip holds `snapshot`, as checked out. No file changes."""
        git_dir = self.git_dir
        self._clear_leftovers()
        if (git_dir / "HEAD").read_bytes() != f"ref: refs/heads/{branch}\n".encode():
            await self.git.run("symbolic-ref", "HEAD", f"refs/heads/{branch}")
        self._install(snapshot)

    async def reset(self, commit: str, *, branch: str = "") -> None:
        """Make the tree `commit`, and keep nothing else but ignored files."""
        self._clear_leftovers()
        index = self.git_dir / "index"
        if index.exists() and _stamp(index) != self._our_index:
            honest = Snapshot(index)
            await self._unhide(honest)
            self._install(honest)
        where = ["-B", branch] if branch else ["--detach"]
        await self.git.run("checkout", "-q", "-f", "--no-recurse-submodules", *where, commit, "--")
        # After the checkout, as the two commits may ignore different files.
        await self.git.run("clean", "-q", "-ffd")
        self._our_index = _stamp(index)

    async def fast_forward(self, commit: str) -> None:
        """Advance the checked-out branch. Raises `GitError` rather than overwrite any file."""
        await self.git.run(
            "merge", "-q", "--ff-only", "--no-overwrite-ignore", "--no-autostash",
            "--no-verify-signatures", "--no-squash", commit,
        )  # fmt: skip

    def _install(self, snapshot: Snapshot) -> None:
        copy = Snapshot(snapshot.index)
        index = copy.index.replace(self.git_dir / "index")
        self._our_index = _stamp(index)

    def _clear_leftovers(self) -> None:
        git_dir = self.git_dir
        for name in set(os.listdir(git_dir)).intersection(_LEFTOVERS):
            _remove(git_dir / name)


def _stamp(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _joined(names: Iterable[bytes]) -> bytes:
    return b"".join(name + b"\0" for name in names)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
