"""Calls to a host that outlast a lost connection, and scripts with input and output of any size."""

import io
import math
import os
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path, PurePath
from typing import IO, TypeVar

import anyio
import tenacity

from flywheel.concurrency import task_group
from flywheel.diagnostics import note_retry
from flywheel.errors import FlywheelError
from flywheel.runtime import Host, HostGone, Reply, Unreachable

CHUNK = 2 << 20  # bytes in one call
_LONGEST_PAUSE = 3  # seconds between tries
_MISSING = 90  # how far.sh says that a folder of ours is no longer there

T = TypeVar("T")


class Wiped(HostGone):
    """The host answers, but no longer has what we put there."""


@dataclass
class _Patience:
    is_spent: bool = False


_patience: ContextVar[_Patience | None] = ContextVar("patience", default=None)


@contextmanager
def one_try() -> Iterator[_Patience]:
    """In the block, a host that does not answer raises `Unreachable` at once."""
    token = _patience.set(patience := _Patience(is_spent=True))
    try:
        yield patience
    finally:
        _patience.reset(token)


@asynccontextmanager
async def patient_until_cancelled() -> AsyncIterator[None]:
    """For a block that cleans up under a shield: Ctrl-C must not have to sit out an outage."""

    async def watch(patience: _Patience) -> None:
        try:
            await anyio.sleep_forever()
        finally:
            patience.is_spent = True

    with one_try() as patience:
        patience.is_spent = False
        async with task_group() as watchers:
            watchers.start_soon(watch, patience)
            yield
            watchers.cancel_scope.cancel()


def sh(*words: str | int | PurePath) -> str:
    """A line of script in which every word stays text."""
    return shlex.join(map(str, words)) + "\n"


def written(path: PurePath, data: bytes) -> bytes:
    """A line that makes a private file. Send it as input, which keeps `data` out of any argv."""
    for special, escape in ((b"\\", rb"\\"), (b"%", b"%%"), (b"'", rb"\047"), (b"\0", rb"\000")):
        data = data.replace(special, escape)
    return b"printf -- '%b' >%b" % (data, os.fsencode(sh(path)))


class Link:
    def __init__(self, host: Host, give_up_after: float, warn: Callable[[str], None]) -> None:
        self.host, self._give_up_after, self._warn = host, give_up_after, warn
        self.folder = ""  # ours on the host; until it is greeted, perhaps from the home folder
        self.back_at = -math.inf  # when the last outage ended
        self.losses = 0  # how often the host was given up, or found wiped
        self._away_since: float | None = None
        self._has_warned = False  # of this outage
        self._sender, self._serials = os.urandom(4).hex(), count()

    @property
    def is_away(self) -> bool:
        return self._away_since is not None

    async def call(self, method: Callable[[], Awaitable[T]]) -> T:
        """Repeat `method` until the host answers. Raises `HostGone` if it stays away too long."""
        try:
            return await self._try(method)
        except Unreachable as error:
            if _is_impatient():
                raise
            self._warn_once(error)
        return await tenacity.AsyncRetrying(
            sleep=anyio.sleep,
            retry=tenacity.retry_if_exception_type(Unreachable),
            wait=tenacity.wait_random_exponential(0.05, max=_LONGEST_PAUSE),
            stop=lambda _: _is_impatient(),
            before_sleep=note_retry,
            reraise=True,
        )(self._try, method)

    async def _try(self, method: Callable[[], Awaitable[T]]) -> T:
        try:
            result = await method()
        except Unreachable as error:
            if self._away_since is None:
                self._away_since, self._has_warned = anyio.current_time(), False
            if anyio.current_time() < self._away_since + self._give_up_after:
                raise
            self.losses += 1
            raise HostGone(
                f"host {self.host.name} did not answer for {self._give_up_after:g}s"
                f" ({error.problem})",
                fix=error.fix,
            ) from error
        if self._away_since is not None:
            self._away_since, self.back_at = None, anyio.current_time()
        return result

    def _warn_once(self, error: Unreachable) -> None:
        if not self._has_warned:
            self._has_warned = True
            self._warn(f"{error.problem}; trying again for up to {self._give_up_after:g}s")

    async def run(self, script: str, input: bytes = b"") -> bytes:
        """The output of `script`, which may use far.sh. It must do no harm when run again."""

        def send() -> Awaitable[Reply]:
            names = f"sender={self._sender} serial={next(self._serials)} folder={sh(self.folder)}"
            return self.host.run(names + _library() + script, input)

        reply = await self.call(send)
        if reply.rc == _MISSING:
            self.losses += 1
            raise Wiped(f"host {self.host.name} has lost its files in {self.folder}")
        if reply.rc:
            said = reply.errors.decode(errors="replace").strip()[-1000:]
            raise FlywheelError(
                f"on host {self.host.name}: {said or f'a script exited {reply.rc}'}",
                fix="remove the cause there, then run the same command again",
            )
        return reply.output

    async def feed(self, script: str, source: IO[bytes]) -> bytes:
        """Run `script` on all of `source`. A cut connection costs one chunk of it at most."""
        chunk = await _next_chunk(source)
        if len(chunk) < CHUNK:
            return await self.run(script, chunk)
        name, number = os.urandom(6).hex(), 0
        while chunk:
            await self.run(sh("stage", name, f"{number:06}"), chunk)
            chunk, number = await _next_chunk(source), number + 1
        output = await self.run(sh("from_staged", name) + script)
        await self.run(sh("unstage", name))
        return output

    async def rest_of(self, path: PurePath, first: bytes) -> AsyncIterator[bytes]:
        """A file of any size, in chunks, of which `first` came from the script `chunk_of(path)`."""
        yield (chunk := first)
        for number in count(1):
            if len(chunk) < CHUNK:
                return
            yield (chunk := await self.run(chunk_of(path, number)))


def chunk_of(path: PurePath, number: int = 0) -> str:
    return sh("chunk", path, CHUNK, number)


async def _next_chunk(source: IO[bytes]) -> bytes:
    if isinstance(source, io.BytesIO):
        return source.read(CHUNK)
    return await anyio.to_thread.run_sync(source.read, CHUNK)


def _is_impatient() -> bool:
    return bool((patience := _patience.get()) and patience.is_spent)


@cache
def _library() -> str:
    lines = Path(__file__).with_name("far.sh").read_text().splitlines(keepends=True)
    return "".join(line for line in lines if line.strip() and not line.lstrip().startswith("#"))
