"""Appending to the ledger. Kept apart from the package's exports, as readers need no event loop."""

import os
import shutil
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream

from flywheel import files
from flywheel.concurrency import Bell, background, flocked
from flywheel.errors import FlywheelError
from flywheel.ledger._codec import MAX_LINE, encode
from flywheel.ledger._events import Event
from flywheel.ledger._free_text import masked
from flywheel.ledger._kinds import InvalidEvent, validate
from flywheel.ledger._layout import FLOOR, JOURNAL, SHARDS, SINGLE, is_sharded, lock_of, shard_of
from flywheel.ledger._lines import GENESIS, line_hash
from flywheel.ledger._reader import Reader
from flywheel.ledger._state import State
from flywheel.ledger._time import SECOND, format_ts, parse_ts
from flywheel.masking import Mask

Guard = Callable[[State], None]
"""Sees the ledger's tail under the append's own lock, and raises to prevent the append."""

_QUEUE = 1024  # batches; past this, a slow disk slows the producers
_CLOCK_SKEW = 60 * SECOND


@dataclass(slots=True)
class _Batch:
    events: Sequence[Event]
    guard: Guard | None
    done: anyio.Event = field(default_factory=anyio.Event)
    error: Exception | None = None


@asynccontextmanager
async def open_ledger(home: Path) -> AsyncIterator["Ledger"]:
    """Open the ledger in `home`. Any number of processes may do so at once."""
    reader = Reader(home)
    send, receive = anyio.create_memory_object_stream[_Batch](_QUEUE)
    with send, receive:
        ledger = Ledger(reader, send)
        async with background() as services:
            services.start_soon(ledger._serve, receive)
            yield ledger
    reader.save()


class Ledger:
    def __init__(self, reader: Reader, queue: MemoryObjectSendStream[_Batch]) -> None:
        self.reader = reader
        self.appended = Bell()  # rings for this process's own appends
        self.appends = 0
        self.mask = Mask()
        self._home = reader.home
        self._queue = queue
        self._wide = anyio.Lock()
        self._last_stamp = 0

    @property
    def state(self) -> State:
        """State as of this process's last append or `refresh`."""
        return self.reader.state

    def refresh(self) -> State:
        return self.reader.refresh()

    async def append(self, *events: Event, guard: Guard | None = None) -> None:
        """Append `events` in one write, all or none, and return once they are durable.

        Secrets in their free text are masked. Raises `InvalidEvent`, or whatever `guard` raises.
        Cancellation waits for the append, so a caller always knows what the ledger holds.
        """
        for event in events:
            validate(event)
            if event.kind == "sharded":
                raise InvalidEvent("only a seal may be `sharded`", fix="use `flywheel log --shard`")
        if not events:
            return
        batch = _Batch([masked(event, self.mask) for event in events], guard)
        with anyio.CancelScope(shield=True):
            try:
                self._queue.send_nowait(batch)
            except anyio.WouldBlock:
                await self._queue.send(batch)
            await batch.done.wait()
        if batch.error:
            raise batch.error

    @asynccontextmanager
    async def exclusive(self) -> AsyncIterator[State]:
        """The ledger-wide lock, for a check across units and its append. Do no slow work in it."""
        async with self._wide, flocked(self._home / "locks/@dispatch.lock"):
            yield self.refresh()

    async def shard(self) -> bool:
        """Seal the single file and go over to shards. False if there was nothing to do."""
        home = self._home
        async with self.exclusive(), flocked(home / lock_of(SINGLE)):
            state = self.refresh()
            tail = self.reader.cursor(SINGLE)
            last_seal = next(state.newest("sharded"), None)
            if last_seal and last_seal.sha256 == tail.last_hash:
                return False
            seal = Event(
                kind="sharded",
                note=f"legacy log sealed at {_count_records(home / SINGLE)} lines",
                path=f".flywheel/{SINGLE}",
                sha256=tail.last_hash,
            )
            if is_sharded(home):
                batch = _Batch([seal], None)
                await self._commit([batch])
                if batch.error:
                    raise batch.error
                return True
            # The folder's existence is the switch, so it must appear with its seal inside.
            draft = home / f"{SHARDS}.tmp-seal"
            shutil.rmtree(draft, ignore_errors=True)
            line = encode(seal, ts=self._stamp(tail.last_ts), prev=GENESIS)
            files.replace(draft / Path(FLOOR).name, line + b"\n", durable=True)
            draft.rename(home / SHARDS)
            files.sync(home)
            self.appends += 1
        self.refresh()
        return True

    async def _serve(self, queue: MemoryObjectReceiveStream[_Batch]) -> None:
        async for first in queue:
            waiting = queue.statistics().current_buffer_used
            await self._commit([first, *(queue.receive_nowait() for _ in range(waiting))])

    async def _commit(self, batches: list[_Batch]) -> None:
        """Write everything that was waiting, then sync each file once for all of it."""
        written: dict[Path, None] = {}
        try:
            pending = batches
            while pending:
                routes, pending = self._route(pending), []
                for file, own in routes.items():
                    async with flocked(self._home / lock_of(file)):
                        if file == SINGLE and is_sharded(self._home):
                            pending += own  # sealed while we waited for the lock
                        else:
                            written |= dict.fromkeys(self._write(file, own))
            await anyio.to_thread.run_sync(files.sync, *written)
        except Exception as error:
            for batch in batches:
                batch.error = batch.error or _explained(error)
        for batch in batches:
            batch.done.set()
        self.appended.ring()

    def _route(self, batches: list[_Batch]) -> dict[str, list[_Batch]]:
        if not is_sharded(self._home):
            return {SINGLE: batches}
        routes = defaultdict(list)
        for batch in batches:
            file, *others = {shard_of(event) for event in batch.events}
            if others:
                batch.error = InvalidEvent(
                    "a batch cannot span two shards", fix="append each task's events separately"
                )
            else:
                routes[file].append(batch)
        return routes

    def _write(self, file: str, batches: list[_Batch]) -> list[Path]:
        """Chain and write `batches` under the file's lock. Returns the paths to sync."""
        path = self._home / file
        fd = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o644)
        lines: list[bytes] = []

        def flush() -> tuple[str, str]:
            if lines:
                self._put(fd, file, b"\n".join([*lines, b""]))
                lines.clear()
            self.reader.refresh(file)
            tail = self.reader.cursor(file)
            return tail.last_hash or ("" if file == SINGLE else GENESIS), tail.last_ts

        try:
            size = os.fstat(fd).st_size
            if size and os.pread(fd, 1, size - 1) != b"\n":
                os.write(fd, b"\n")  # a torn line must not take the next record with it
            prev, last_ts = flush()
            for batch in batches:
                if batch.guard and lines:
                    prev, last_ts = flush()
                try:
                    if batch.guard:
                        batch.guard(self.state)
                    chained, prev = _chain(batch.events, self._stamp(last_ts), prev)
                except Exception as error:
                    batch.error = error
                else:
                    lines += chained
                    last_ts = ""
            flush()
        finally:
            os.close(fd)
        return [path] if size else [path, path.parent]

    def _put(self, fd: int, file: str, data: bytes) -> None:
        size = os.fstat(fd).st_size
        try:
            while data:
                data = data[os.write(fd, data) :]
        except OSError:
            os.ftruncate(fd, size)  # a full disk must not leave half a batch
            raise
        self.appends += 1
        if file != SINGLE:
            with (self._home / JOURNAL).open("ab", buffering=0) as journal:
                journal.write(f"{file}\n".encode())

    def _stamp(self, last_ts: str) -> str:
        """Now, or just after the latest time in the ledger, unless that is from a wrong clock."""
        now = time.time_ns()
        earlier = (self._last_stamp, self.state.folded.newest, parse_ts(last_ts) or 0)
        self._last_stamp = max(now, *(ns + 1 for ns in earlier if ns <= now + _CLOCK_SKEW), 0)
        return format_ts(self._last_stamp)


def _chain(events: Sequence[Event], ts: str, prev: str) -> tuple[list[bytes], str]:
    lines = []
    for event in events:
        try:
            line = encode(event, ts=event.ts or ts, prev=prev)
        except UnicodeEncodeError as error:
            raise InvalidEvent(f"{error.object!r} is not UTF-8", fix="retype it") from error
        if len(line) > MAX_LINE:
            raise InvalidEvent(
                f"a {event.kind} event is over {MAX_LINE >> 20} MiB",
                fix="put the long text in a file, and name the file",
            )
        lines.append(line)
        prev = line_hash(line)
    return lines, prev


def _explained(error: Exception) -> Exception:
    if not isinstance(error, OSError):
        return error
    explained = FlywheelError(
        f"cannot append to the ledger: {error}", fix="check the disk's free space and permissions"
    )
    explained.__cause__ = error
    return explained


def _count_records(path: Path) -> int:
    if not path.exists():
        return 0
    with path.open("rb") as file:
        return sum(line.endswith(b"\n") and not line.isspace() for line in file)
