"""A repository's objects and refs. Nothing here touches a working tree."""

import os
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from flywheel.errors import FlywheelError
from flywheel.paths import BOARD, HOME
from flywheel.repo._git import Git, GitError, outlasting_locks, shown
from flywheel.repo._objects import Objects
from flywheel.repo._server import Server

_OLDEST_GIT = (2, 38)  # the first with `merge-tree --write-tree`


class _Signatory(NamedTuple):
    author: str
    committer: str
    signs: bool = False


_FLYWHEEL = _Signatory("flywheel <flywheel@localhost>", "flywheel <flywheel@localhost>")
_AS_FLYWHEEL = {"GIT_COMMITTER_NAME": "flywheel", "GIT_COMMITTER_EMAIL": "flywheel@localhost"}


class Change(NamedTuple):
    """One path that differs between two trees. A side on which it is absent has mode 000000."""

    name: bytes
    old_mode: str
    new_mode: str
    old_id: str

    @property
    def path(self) -> str:
        return shown(self.name)

    @property
    def adds_repository(self) -> bool:
        return self.new_mode == "160000" != self.old_mode


class Merge(NamedTuple):
    tree: str  # holds the markers, if there are conflicts
    conflicts: tuple[str, ...]


class Repository:
    """Close it when done: it keeps a few git processes open."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.git = git = Git(root)
        self._objects = Objects(git)
        self._diffs = Server(git, "diff-tree", "--stdin", "-r", "-z", "--ignore-submodules=none")
        self._refs = Server(git, "update-ref", "-m", "flywheel", "--stdin", env=_AS_FLYWHEEL)
        self._user: _Signatory | None = None

    def close(self) -> None:
        for part in (self._objects, self._diffs, self._refs):
            part.close()

    async def resolve(self, *names: str) -> list[str]:
        """The object that each name stands for, or "". No name can be taken for an option."""
        return [self._objects.resolve(name) for name in names]

    async def commit_of(self, name: str) -> str:
        return (await self.resolve(f"{name}^{{commit}}"))[0]

    async def tree_of(self, name: str) -> str:
        return (await self.resolve(f"{name}^{{tree}}"))[0]

    async def content_of(self, id: str) -> bytes:
        """An object, as git stores it."""
        return self._objects.read(id)

    async def _trees_of(self, *names: str) -> list[str]:
        trees = await self.resolve(*(f"{name}^{{tree}}" for name in names))
        if "" in trees:
            raise GitError("cat-file", f"there is no tree {names[trees.index('')]}")
        return trees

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

    async def require_recent_git(self) -> str:
        """Git's version; a clear error if it is too old to land anything."""
        version = (await self.git.text("version")).removeprefix("git version ")
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
            raise FlywheelError(
                f"git {version} ({self.git.program}) is too old",
                fix="install git {}.{} or later, and put it first on PATH".format(*_OLDEST_GIT),
            )
        return version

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

    async def fork_point(self, one: str, other: str) -> str:
        """Where two commits' histories part; "" if they share none."""
        done = await self.git.run("merge-base", "--end-of-options", one, other, ok=(0, 1))
        return done.stdout.decode().strip()

    async def changes_of(self, commit: str) -> list[Change]:
        """What `commit` changed against its first parent, or against nothing."""
        parent = await self.commit_of(f"{commit}^") or self._objects.write_tree({})
        return await self.diff(parent, commit)

    async def diff(self, old: str, new: str) -> list[Change]:
        trees = " ".join(await self._trees_of(old, new)).encode()
        end = f"end of {os.urandom(8).hex()}\n".encode()  # git echoes a line that names no object
        answer = self._diffs.ask(trees + b"\n" + end, until=end)
        fields = answer.removeprefix(trees + b"\n").split(b"\0")[:-1]
        changes = []
        for summary, name in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_id, *_ = summary[1:].decode().split()
            changes.append(Change(name, old_mode, new_mode, old_id))
        return changes

    async def measured_tree(self, name: str) -> str:
        """The tree hash that readings record: `name`'s tree without flywheel's own files."""
        if not (tree := await self.tree_of(name)):
            return ""
        listing = self._objects.listing(tree)
        own = [listing.pop(file.encode(), None) for file in (HOME, BOARD)]
        return self._objects.write_tree(listing) if any(own) else tree

    async def commit(self, tree: str, parent: str, message: str) -> str:
        """Make a commit of flywheel's own, which no ref points to yet."""
        return await self._write_commit(tree, [parent], message, _FLYWHEEL)

    async def commit_as_user(
        self, tree: str, parent: str, message: str, *, merging: str = ""
    ) -> str:
        """Make a commit with the user's identity and signing. `merging` is a second parent."""
        self._user = self._user or await self._ask_for_user()
        parents = [parent, *([merging] if merging not in ("", parent) else [])]
        if not self._user.signs:
            return await self._write_commit(tree, parents, message, self._user)
        flags = (word for commit in parents for word in ("-p", commit))
        return await self.git.text("commit-tree", "-S", tree, *flags, stdin=message.encode())

    async def _ask_for_user(self) -> _Signatory:
        author, committer = [
            (await self.git.text("var", f"GIT_{role}_IDENT")).rsplit(" ", 2)[0]
            for role in ("AUTHOR", "COMMITTER")
        ]
        signs = await self.git.text("config", "--type=bool", "--default=false", "commit.gpgSign")
        return _Signatory(author, committer, signs == "true")

    async def _write_commit(
        self, tree: str, parents: list[str], message: str, by: _Signatory
    ) -> str:
        now = f"{int(time.time())} {time.strftime('%z')}"
        lines = [f"parent {await self.commit_of(parent)}" for parent in parents]
        lines += [f"author {by.author} {now}", f"committer {by.committer} {now}", "", message]
        rest = "\n".join(lines).replace("\0", "").encode(errors="surrogateescape")
        return self._objects.write_commit((await self._trees_of(tree))[0], rest)

    async def replay(self, base: str, commit: str, onto: str) -> Merge:
        """Put the change from `base` to `commit` on top of `onto`."""
        before, ours, theirs = await self._trees_of(base, onto, commit)
        if tree := theirs if ours == before else self._objects.combine(before, ours, theirs):
            return Merge(tree, ())
        # merge-tree finds its own base before git 2.40, so give it two children of ours.
        onto = await self.commit(ours, base, "target")
        commit = await self.commit(theirs, base, "unit")
        try:
            done = await self.git.run(
                "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", onto, commit,
                ok=(0, 1),
            )  # fmt: skip
        except GitError:
            await self.require_recent_git()
            raise
        tree, *paths = shown(done.stdout).split("\0")
        if not tree:
            raise GitError("merge-tree", done.stderr.decode(errors="replace").strip())
        conflicts = tuple(filter(None, paths))
        return Merge(tree, conflicts or (("(renamed folders)",) if done.returncode else ()))

    async def keep(self, owner: str, commit: str) -> str:
        """Put work that a tree or a branch is about to lose under a ref, and return the ref."""
        ref = f"refs/flywheel/kept/{owner}/{commit[:12]}"
        await self.update_refs({ref: commit})
        return ref

    async def update_refs(self, refs: Mapping[str, str], *, expect: Mapping[str, str] = {}) -> None:
        """Point each ref at its object ("" deletes it), all or none, if those in `expect` hold."""
        commands = [
            f"{'update' if new else 'delete'} {ref} {new} {expect.get(ref, '')}".split()
            for ref, new in refs.items()
        ]
        script = "".join(f"option no-deref\n{' '.join(words)}\n" for words in commands)
        transaction = os.fsencode(f"start\n{script}commit\n")
        await outlasting_locks(lambda: self._refs.ask(transaction, until=b"commit: ok\n"))
