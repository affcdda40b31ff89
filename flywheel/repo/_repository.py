"""A repository's objects and refs. Nothing here touches a working tree."""

import os
import subprocess
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import anyio

from flywheel.errors import FlywheelError
from flywheel.paths import BOARD, HOME
from flywheel.repo._git import Git, GitError

_AS_FLYWHEEL = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "flywheel"), ("EMAIL", "flywheel@localhost"))
}


class Change(NamedTuple):
    """One path that differs between two trees. A side on which it is absent has mode 000000."""

    name: bytes
    old_mode: str
    new_mode: str
    old_id: str

    @property
    def path(self) -> str:
        return self.name.decode(errors="backslashreplace")

    @property
    def adds_repository(self) -> bool:
        return self.new_mode == "160000" != self.old_mode


class Merge(NamedTuple):
    tree: str  # holds the markers, if there are conflicts
    conflicts: tuple[str, ...]


class Repository:
    """Close it when done: it keeps a git process open to look names up."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.git = Git(root)
        self._lookup: subprocess.Popen[bytes] | None = None
        self._lookup_lock = threading.Lock()
        self._signs: bool | None = None

    def close(self) -> None:
        with self._lookup_lock:
            if self._lookup:
                self._lookup.communicate()
                self._lookup = None

    async def resolve(self, *names: str) -> list[str]:
        """The object that each name stands for, or "". No name can be taken for an option."""
        return await anyio.to_thread.run_sync(lambda: [self._resolve(name) for name in names])

    async def commit_of(self, name: str) -> str:
        return (await self.resolve(f"{name}^{{commit}}"))[0]

    async def tree_of(self, name: str) -> str:
        return (await self.resolve(f"{name}^{{tree}}"))[0]

    def _resolve(self, name: str) -> str:
        if not name.isprintable():
            return ""
        with self._lookup_lock:
            if not self._lookup or self._lookup.poll() is not None:
                self._lookup = self.git.spawn("cat-file", "--batch-check=%(objectname)")
            assert self._lookup.stdin and self._lookup.stdout
            try:
                os.write(self._lookup.stdin.fileno(), f"{name}\n".encode())
                answer: str = self._lookup.stdout.readline().decode().strip()
            except BrokenPipeError:
                answer = ""
            if not answer:  # git dies of some malformed names, and outside a repository
                self._lookup.communicate()
                self._lookup = None
        return "" if " " in answer else answer

    async def require_commit(self) -> str:
        """The commit at HEAD; a clear error if there is none."""
        if head := await self.commit_of("HEAD"):
            return head
        await self.top_level()
        raise FlywheelError(
            f"{self.root} has no commit yet",
            fix="make one: git add -A && git commit -m 'First commit'",
        )

    async def top_level(self) -> Path:
        try:
            return Path(await self.git.text("rev-parse", "--show-toplevel"))
        except GitError as error:
            raise FlywheelError(
                f"{self.root} is not in a usable git repository ({error.stderr})",
                fix="go to your project's checkout, or run `git init` and make a first commit",
            ) from error

    async def require_identity(self) -> None:
        try:
            await self.git.run("var", "GIT_COMMITTER_IDENT")
        except GitError as error:
            raise FlywheelError(
                "git does not know who you are, so nothing could be landed",
                fix="git config user.name 'Your Name' && git config user.email you@example.com",
            ) from error

    async def current_branch(self) -> str:
        done = await self.git.run("symbolic-ref", "-q", "HEAD", ok=(0, 1))
        return os.fsdecode(done.stdout).strip().removeprefix("refs/heads/")

    async def checkout_of(self, branch: str) -> Path | None:
        """The working tree in which `branch` is checked out."""
        ref = f"refs/heads/{branch}"
        listing = await self.git.text("for-each-ref", "--format=%(refname) %(worktreepath)", ref)
        paths = dict(line.split(" ", 1) for line in listing.split("\n") if line)
        return Path(paths[ref]) if paths.get(ref) and os.path.isdir(paths[ref]) else None

    async def is_ancestor(self, older: str, newer: str) -> bool:
        return older == newer or await self.git.succeeds(
            "merge-base", "--is-ancestor", "--end-of-options", older, newer
        )

    async def diff(self, old: str, new: str) -> list[Change]:
        fields = await self.git.fields(
            "diff-tree", "-r", "-z", "--ignore-submodules=none", "--end-of-options", old, new
        )
        changes = []
        for summary, name in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_id, *_ = summary[1:].decode().split()
            changes.append(Change(name, old_mode, new_mode, old_id))
        return changes

    async def measured_tree(self, name: str) -> str:
        """The tree hash that readings record: `name`'s tree without flywheel's own files."""
        tree, *own = await self.resolve(f"{name}^{{tree}}", f"{name}:{HOME}", f"{name}:{BOARD}")
        if not any(own):
            return tree
        entries = await self.git.fields("ls-tree", "-z", "--full-tree", tree)
        kept = (e for e in entries if os.fsdecode(e.partition(b"\t")[2]) not in (HOME, BOARD))
        return await self.git.text("mktree", "-z", stdin=b"".join(e + b"\0" for e in kept))

    async def commit(self, tree: str, parent: str, message: str) -> str:
        """Make a commit of flywheel's own, which no ref points to yet."""
        return await self.git.text(
            "commit-tree", tree, "-p", parent, stdin=message.encode(), env=_AS_FLYWHEEL
        )

    async def commit_as_user(
        self, tree: str, parent: str, message: str, *, merging: str = ""
    ) -> str:
        """Make a commit with the user's identity and signing. `merging` is a second parent."""
        if self._signs is None:  # commit-tree does not read this setting itself
            self._signs = (
                await self.git.text("config", "--type=bool", "--default=false", "commit.gpgSign")
                == "true"
            )
        sign = ["-S"] if self._signs else []
        parents = ["-p", parent, *(["-p", merging] if merging not in ("", parent) else [])]
        return await self.git.text("commit-tree", *sign, tree, *parents, stdin=message.encode())

    async def replay(self, base: str, commit: str, onto: str, *, contains_base: bool) -> Merge:
        """Put the change from `base` to `commit` on top of `onto`.

        `contains_base` promises that `base` is where the histories of `commit` and `onto` part.
        """
        if onto == base:
            return Merge(await self.tree_of(commit), ())
        if not contains_base:
            # merge-tree finds its own base before git 2.40, so give it two children of ours.
            onto = await self.commit(f"{onto}^{{tree}}", base, "target")
            commit = await self.commit(f"{commit}^{{tree}}", base, "unit")
        done = await self.git.run(
            "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", onto, commit,
            ok=(0, 1),
        )  # fmt: skip
        tree, *paths = done.stdout.decode(errors="backslashreplace").split("\0")
        if not tree:
            raise GitError("merge-tree", done.stderr.decode(errors="replace").strip())
        conflicts = tuple(filter(None, paths))
        return Merge(tree, conflicts or (("(renamed folders)",) if done.returncode else ()))

    async def update_refs(self, refs: Mapping[str, str], *, expect: Mapping[str, str] = {}) -> None:
        """Point each ref at its object ("" deletes it), all or none, if those in `expect` hold."""
        commands = [
            f"{'update' if new else 'delete'} {ref} {new} {expect.get(ref, '')}".split()
            for ref, new in refs.items()
        ]
        script = "".join(f"option no-deref\n{' '.join(words)}\n" for words in commands)
        await self.git.run(
            "update-ref", "-m", "flywheel", "--stdin", stdin=os.fsencode(script), env=_AS_FLYWHEEL
        )
