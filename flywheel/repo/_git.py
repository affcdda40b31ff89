"""Running one git command."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

import anyio
from anyio.lowlevel import RunVar

from flywheel.diagnostics import note_end, note_retry
from flywheel.errors import FlywheelError

# Set inside a git hook, these would point every command at the wrong tree.
REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
)

_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=0")
_ENVIRONMENT = {
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LANGUAGE": "en",
}
_CONTENDED = re.compile(r"\.lock': File exists|could not lock config|failed to read .*commondir")

_AT_ONCE = max(8, 2 * (os.cpu_count() or 1))  # more only add threads, and delay the ledger's syncs
_PLACES = RunVar[anyio.CapacityLimiter]("places for git")
T = TypeVar("T")
Completed = subprocess.CompletedProcess[bytes]

_inherited: ContextVar[tuple[int, ...]] = ContextVar("inherited", default=())


@contextmanager
def held_by_git(fd: int) -> Iterator[None]:
    """Every git that the block starts inherits `fd`, so a lock on it lasts as long as they do."""
    token = _inherited.set((fd,))
    try:
        yield
    finally:
        _inherited.reset(token)


def shown(name: bytes) -> str:
    """A path that git named, as the ledger records it. It may be any bytes."""
    return name.decode(errors="backslashreplace")


class GitError(FlywheelError):
    def __init__(self, command: str, stderr: str, *, fix: str = "") -> None:
        super().__init__(f"git {command} failed: {stderr}", fix=fix)
        self.stderr = stderr


class Git:
    """git in one directory.

    A call runs to its end even when cancelled, and out of reach of the terminal's Ctrl-C: a git
    that is killed leaves locks and half-written trees behind.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def at(self, directory: Path) -> "Git":
        """The same git, and one copy of the environment, in another directory."""
        other = Git(directory)
        other.program, other._env = self.program, self._env
        return other

    async def run(
        self,
        *args: str,
        stdin: bytes | None = None,
        env: Mapping[str, str] | None = None,
        ok: Collection[int] = (0,),
    ) -> Completed:
        """Raises `GitError` for an exit status outside `ok`. Waits a little for others' locks."""
        return await outlasting_locks(partial(self._run, args, stdin, env or {}, ok))

    async def text(
        self, *args: str, stdin: bytes | None = None, env: Mapping[str, str] | None = None
    ) -> str:
        return os.fsdecode((await self.run(*args, stdin=stdin, env=env)).stdout).removesuffix("\n")

    async def fields(self, *args: str, env: Mapping[str, str] | None = None) -> list[bytes]:
        """The output of a command that was given `-z`."""
        return (await self.run(*args, env=env)).stdout.split(b"\0")[:-1]

    async def succeeds(self, *args: str) -> bool:
        """The answer of a command that says no with exit status 1."""
        return (await self.run(*args, ok=(0, 1))).returncode == 0

    def spawn(
        self, *args: str, env: Mapping[str, str] | None = None, stderr: int = subprocess.DEVNULL
    ) -> "subprocess.Popen[bytes]":
        """Start a command that answers requests until its stdin is closed."""
        return subprocess.Popen(
            [*self._prefix, *args],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env={**self._env, **(env or {})},
            pass_fds=_inherited.get(),
            start_new_session=True,
        )

    @cached_property
    def program(self) -> str:
        if not (program := shutil.which("git")):
            raise FlywheelError("git is not on PATH", fix="install git 2.38 or later")
        return os.path.abspath(program)

    @cached_property
    def _prefix(self) -> list[str]:
        settings = (word for setting in _SETTINGS for word in ("-c", setting))
        return [self.program, "-C", str(self.directory), *settings]

    @cached_property
    def _env(self) -> dict[str, str]:
        return {k: v for k, v in os.environ.items() if k not in REPOSITORY_VARIABLES} | _ENVIRONMENT

    def _run(
        self,
        args: tuple[str, ...],
        stdin: bytes | None,
        env: Mapping[str, str],
        ok: Collection[int],
    ) -> Completed:
        began = time.monotonic()
        done = subprocess.run(
            [*self._prefix, *args],
            input=stdin,
            stdin=subprocess.DEVNULL if stdin is None else None,
            capture_output=True,
            env={**self._env, **env},
            pass_fds=_inherited.get(),
            start_new_session=True,
        )
        note_end("git", began, args=args, cwd=self.directory, rc=done.returncode)
        if done.returncode not in ok:
            raise GitError(args[0], done.stderr.decode(errors="replace").strip())
        return done


async def outlasting_locks(call: Callable[[], T]) -> T:
    """Make a blocking call to git in a thread, and again while another git's lock is in its way."""
    try:
        return await anyio.to_thread.run_sync(call, limiter=_places())
    except GitError as error:
        if not _contended(error):
            raise
    import tenacity  # slow to import, and seldom needed

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_contended),
        wait=tenacity.wait_random_exponential(0.05, max=1),
        stop=tenacity.stop_after_attempt(12),
        before_sleep=note_retry,
        reraise=True,
    )
    return await anyio.to_thread.run_sync(retrying.wraps(call))


def _places() -> anyio.CapacityLimiter:
    if not (places := _PLACES.get(None)):
        _PLACES.set(places := anyio.CapacityLimiter(_AT_ONCE))
    return places


def _contended(error: BaseException) -> bool:
    return isinstance(error, GitError) and _CONTENDED.search(error.stderr) is not None
