"""One machine of a host: what it is like, and which of the repository's commits it has."""

import io
import os
import re
import tarfile
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO

import anyio
from msgspec import Struct

from flywheel import config
from flywheel.factory.attempts import git_guard
from flywheel.factory.context import Factory
from flywheel.factory.remote.link import Link, sh, written
from flywheel.repo import Git
from flywheel.runtime import Host

_DEFAULT_ROOT = "~/flywheel"
_OLDEST_GIT = (2, 31)  # the guard needs --path-format
_LARGEST_SKEW = 60  # seconds; resets are stated by the host's clock
_RECENT = 8  # commits that are named to git as already there


class Survey(Struct, frozen=True):
    git: str
    shell: str  # for gates and setup
    free_bytes: int
    skew: float  # seconds by which its clock is ahead, at least
    lacks_agent: bool

    def problems(self, program: str, least_free: int) -> Iterator[str]:
        version = re.match(r"git version (\d+)\.(\d+)", self.git)
        if not version or (int(version[1]), int(version[2])) < _OLDEST_GIT:
            yield "it needs git {}.{} or later".format(*_OLDEST_GIT) + f" ({self.git})"
        if self.lacks_agent:
            yield f"the agent {program!r} is not on the PATH of its non-interactive shell"
        if self.free_bytes < least_free:
            yield (
                f"its disk has {self.free_bytes >> 20} MiB free, and limits.min_free_bytes asks"
                f" for {least_free >> 20} MiB"
            )
        if abs(self.skew) > _LARGEST_SKEW:
            yield f"its clock is {abs(self.skew):.0f}s {'ahead' if self.skew > 0 else 'behind'}"


class Machine:
    def __init__(self, factory: Factory, settings: config.Host, host: Host, folder: str) -> None:
        self.name, self._factory = host.name, factory
        self.link = Link(host, float(settings.give_up_after), factory.warn)
        root = re.sub("^~(/|$)", "./", settings.root or _DEFAULT_ROOT)
        self.link.folder = f"{root if root.startswith(('/', './')) else f'./{root}'}/{folder}"
        self.shell = "sh"
        self.object_format = ""
        self._turn = anyio.Lock()
        self._opened_after: int | None = None  # this many losses
        self._commits: dict[str, None] = {}  # that it has with all their history, oldest first
        self._has_tags = False
        self._lent: set[str] = set()

    @property
    def folder(self) -> PurePosixPath:
        return PurePosixPath(self.link.folder)

    @property
    def root(self) -> PurePosixPath:
        """What stands in for the main checkout."""
        return self.folder / "root"

    async def survey(self, program: str = "sh") -> Survey:
        # A relative path is the tree's, which is not there yet.
        program = "sh" if "/" in program and not os.path.isabs(program) else program
        asked = time.time()
        reply = await self.link.run(f"survey\n{sh('command', '-v', '--', program).strip()} || :\n")
        folder, git, bash, disk, clock, agent = map(os.fsdecode, reply.split(b"\0"))
        self.link.folder, self.shell = folder, "bash" if bash else "sh"
        free = re.search(r"(\d+) +\d+% ", disk)
        return Survey(
            git=git,
            shell=self.shell,
            free_bytes=int(free[1]) << 10 if free else 1 << 62,
            skew=max(int(clock) - time.time(), 0) + min(int(clock) + 1 - asked, 0),
            lacks_agent=not agent.strip(),
        )

    async def open(self) -> None:
        """Get it ready for trees, unless it has been since it was last given up."""
        async with self._turn:
            if self._opened_after == (losses := self.link.losses):
                return
            await self.survey()
            git = self._factory.repo.git
            self.object_format = await git.text("rev-parse", "--show-object-format")
            script = sh("open_repo", self.object_format)
            sent = (await self.link.feed(script, io.BytesIO(await self._settings()))).decode()
            known = await self._factory.repo.commit_of(sent.strip()) if sent else ""
            self._commits = dict.fromkeys(filter(None, [known]))
            self._opened_after, self._has_tags, self._lent = losses, False, set()

    async def _settings(self) -> bytes:
        """What makes its git see a tree as ours does."""
        factory, folder = self._factory, self.folder
        common = factory.trees.at(factory.paths.root).tree.common_dir
        usual = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser() / "git/ignore"
        named = await factory.repo.git.text(
            "config", "--type=path", f"--default={usual}", "core.excludesFile"
        )
        ignored = _read(factory.paths.root / named) + b"\n" + _read(common / "info/exclude")
        settings = f'[core]\nexcludesFile = "{folder}/ignored"\nautocrlf = false\n[gc]\nauto = 0\n'
        contents = {
            "settings": os.fsencode(settings),
            "ignored": ignored,
            "guard": git_guard.script(),
        }
        if shallow := _read(common / "shallow"):
            contents["repo/shallow"] = shallow
        return b"".join(written(folder / name, data) for name, data in contents.items())

    async def send(self, commit: str) -> None:
        """See that it has `commit`, with its history and tags. Only what it lacks travels."""
        async with self._turn:
            if commit in self._commits and self._has_tags:
                return
            git, recent = self._factory.repo.git, list(self._commits)[-_RECENT:]
            tags = b"" if self._has_tags else await _tags(git, commit)
            wanted = [commit, *(line.split()[0].decode() for line in tags.splitlines())]
            with packed(git, wanted, recent) as pack:
                await self.link.feed(sh("receive", commit), pack)
            if tags:
                listing = written(self.folder / "repo/packed-refs", tags)
                await self.link.feed("write_files\n", io.BytesIO(listing))
            self._commits[commit], self._has_tags = None, True

    async def send_submodule(self, git: Git, commit: str) -> None:
        async with self._turn:
            if commit not in self._lent:
                script = f"export GIT_DIR={sh(self.folder / 'repo')}"
                has = sh("git", "cat-file", "-t", f"refs/modules/{commit}").strip()
                if not await self.link.run(f"{script}{has} 2>/dev/null || :\n"):
                    keep = sh("git", "update-ref", f"refs/modules/{commit}", commit)
                    with packed(git, [commit], []) as pack:
                        await self.link.feed(f"{script}unpack\n{keep}", pack)
                self._lent.add(commit)

    async def lend(self, name: str) -> PurePosixPath:
        """Put a path of the main checkout on the machine, once a command, for trees to link to."""
        async with self._turn:
            if name not in self._lent:
                script = sh("mkdir", "-p", self.root) + sh("cd", self.root) + "fed tar -xf -\n"
                with await archived(self._factory.paths.root, name) as archive:
                    await self.link.feed(script, archive)
                self._lent.add(name)
        return self.root / name


@contextmanager
def packed(git: Git, wanted: Sequence[str], there: Iterable[str]) -> Iterator[IO[bytes]]:
    """A pack of the objects that `wanted` needs beyond those of `there`, as git makes it."""
    with git.spawn("pack-objects", "-q", "--revs", "--thin", "--stdout") as process:
        assert process.stdin and process.stdout
        try:
            with process.stdin:
                process.stdin.write("\n".join([*wanted, *(f"^{x}" for x in there), ""]).encode())
            yield process.stdout
        finally:
            process.kill()  # it only reads


async def archived(root: Path, name: str) -> IO[bytes]:
    def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid = entry.gid = 0
        entry.uname = entry.gname = ""
        return entry

    def write() -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
        with tarfile.open(fileobj=file, mode="w") as archive:
            archive.add((root / name).resolve(), name, filter=anonymous)
        file.seek(0)
        return file

    return await anyio.to_thread.run_sync(write)


async def _tags(git: Git, commit: str) -> bytes:
    """As the lines of a `packed-refs` file."""
    listing = ("for-each-ref", "--format=%(objectname) %(refname)", f"--merged={commit}")
    return (await git.run(*listing, "refs/tags")).stdout


def _read(path: Path) -> bytes:
    with suppress(FileNotFoundError, NotADirectoryError):
        return path.read_bytes()
    return b""
