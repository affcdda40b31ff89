"""Appending to the ledger. Kept apart from the package's exports, as readers need no event loop."""

import os
import shutil
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import anyio

from flywheel import files
from flywheel.concurrency import Bell, background, flocked, task_group
from flywheel.diagnostics import note
from flywheel.errors import FlywheelError
from flywheel.ledger._codec import MAX_LINE, encode
from flywheel.ledger._events import Event
from flywheel.ledger._free_text import masked
from flywheel.ledger._heads import Head, move_head
from flywheel.ledger._in_git import ignore_if_new
from flywheel.ledger._kinds import InvalidEvent, validate
from flywheel.ledger._layout import FLOOR, JOURNAL, SHARDS, SINGLE, is_sharded, lock_of, shard_of
from flywheel.ledger._lines import GENESIS, ending_for, line_hash
from flywheel.ledger._reader import Reader
from flywheel.ledger._state import State
from flywheel.ledger._time import SECOND, format_ts, instant
from flywheel.masking import Mask

Guard = Callable[[State], None]
"""Sees the ledger's tail under the append's own lock, and raises to prevent the append."""

_FILES_AT_ONCE = 16  # each takes two descriptors and a thread
_CLOCK_SKEW = 60 * SECOND


@dataclass(slots=True)
class _Batch:
    events: Sequence[Event]
    guard: Guard | None
    error: Exception | None = None
    head: Head | None = None  # its last record, once it is in the file


@asynccontextmanager
async def open_ledger(home: Path) -> AsyncIterator["Ledger"]:
    """Open the ledger in `home`. Any number of processes may do so at once."""
    ignore_if_new(home)
    reader = Reader(home)
    ledger = Ledger(reader)
    async with background() as services:
        await services.start(ledger._serve)
        yield ledger
    reader.save()


class Ledger:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.appended = Bell()  # rings for this process's own appends
        self.appends = 0
        self.mask = Mask()
        self._home = reader.home
        # Each producer waits for its batch, so there are never more of these than producers.
        self._waiting: list[_Batch] = []
        self._arrived = Bell()
        self._committed: anyio.Event | None = None  # of those that wait; None once closed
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
        if not self._committed:
            raise anyio.ClosedResourceError("the ledger is closed")
        self._waiting.append(batch := _Batch([masked(event, self.mask) for event in events], guard))
        self._arrived.ring()
        with anyio.CancelScope(shield=True):
            await self._committed.wait()
        if batch.error:
            raise batch.error
        for event in events:
            note("recorded", kind=event.kind, task=event.task, attempt=event.attempt)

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
            move_head(home, FLOOR, tail=GENESIS, to=Head(line_hash(line), GENESIS))
            self.appends += 1
        self.refresh()
        return True

    async def _serve(self, *, task_status: anyio.abc.TaskStatus[None]) -> None:
        self._committed = anyio.Event()
        task_status.started()
        try:
            while True:
                while not self._waiting:
                    await self._arrived.wait()
                batches, self._waiting = self._waiting, []
                committed, self._committed = self._committed, anyio.Event()
                await self._commit(batches)
                committed.set()
        finally:
            self._committed = None

    async def _commit(self, batches: list[_Batch]) -> None:
        """Write everything that was waiting, with one sync for each file."""

        async def work_off(routes: dict[str, list[_Batch]]) -> None:
            while routes:
                file, own = routes.popitem()
                with _failing(own):
                    if not await self._commit_to(file, own):
                        routes |= self._route(own)

        with _failing(batches):
            routes = dict(reversed(self._route(batches).items()))
            if len(routes) > 1:
                async with task_group() as helpers:
                    for _ in range(min(len(routes), _FILES_AT_ONCE)):
                        helpers.start_soon(work_off, routes)
            await work_off(routes)
        self.appended.ring()

    async def _commit_to(self, file: str, batches: list[_Batch]) -> bool:
        """False if the file was sealed while we waited for its lock."""
        path = self._home / file
        async with flocked(self._home / lock_of(file)):
            if file == SINGLE and is_sharded(self._home):
                return False
            tail = ""
            with open(path, "a+b", buffering=0) as log:
                is_new = not log.tell()
                try:
                    _close_torn_line(log.fileno())
                    tail, last_ts = self._tail(file)
                    self._write(log.fileno(), file, batches, tail, last_ts)
                except Exception as error:
                    _fail([batch for batch in batches if not batch.head], error)
            if heads := [batch.head for batch in batches if batch.head]:
                await anyio.to_thread.run_sync(files.sync, path, *[path.parent] * is_new)
                move_head(self._home, file, tail=tail, to=heads[-1])
        return True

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
        return dict(routes)

    def _tail(self, file: str) -> tuple[str, str]:
        """The hash and the time of the file's last record. State is then up to date."""
        self.reader.refresh(file)
        cursor = self.reader.cursor(file)
        return cursor.last_hash or ("" if file == SINGLE else GENESIS), cursor.last_ts

    def _write(self, fd: int, file: str, batches: list[_Batch], prev: str, last_ts: str) -> None:
        """Chain and write `batches` under the file's lock."""
        lines: list[bytes] = []
        unwritten: list[tuple[_Batch, Head]] = []

        def flush() -> None:
            if lines:
                self._put(fd, file, b"\n".join([*lines, b""]))
                for batch, head in unwritten:
                    batch.head = head
                del lines[:], unwritten[:]
                self.reader.refresh(file)

        for batch in batches:
            if batch.guard:
                flush()
            try:
                if batch.guard:
                    batch.guard(self.state)
                chained, head = _chain(batch.events, self._stamp(last_ts), prev)
            except Exception as error:
                batch.error = error
            else:
                lines += chained
                unwritten.append((batch, head))
                prev, last_ts = head.hash, ""
        flush()

    def _put(self, fd: int, file: str, data: bytes) -> None:
        size = os.fstat(fd).st_size
        try:
            while data:
                data = data[os.write(fd, data) :]
            if file != SINGLE:
                with (self._home / JOURNAL).open("ab") as journal:
                    journal.write(f"\n{file}\n".encode())  # parted from a name that was cut short
        except OSError:
            os.ftruncate(fd, size)  # a full disk must not leave half a batch
            raise
        self.appends += 1

    def _stamp(self, last_ts: str) -> str:
        """Now, or just after the latest time in the ledger, unless that is from a wrong clock."""
        now = time.time_ns()
        earlier = (self._last_stamp, self.state.folded.newest, instant(last_ts))
        self._last_stamp = max(now, *(ns + 1 for ns in earlier if ns <= now + _CLOCK_SKEW), 0)
        return format_ts(self._last_stamp)


def _close_torn_line(fd: int) -> None:
    size = os.fstat(fd).st_size
    if size and os.pread(fd, 1, size - 1) != b"\n":
        end = os.pread(fd, MAX_LINE, max(size - MAX_LINE, 0))
        os.write(fd, ending_for(end.rpartition(b"\n")[2]))


def _chain(events: Sequence[Event], ts: str, prev: str) -> tuple[list[bytes], Head]:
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
        head = Head(line_hash(line), prev)
        prev = head.hash
    return lines, head


@contextmanager
def _failing(batches: list[_Batch]) -> Iterator[None]:
    """An error in the block is these batches', and no others'."""
    try:
        yield
    except Exception as error:
        _fail(batches, error)


def _fail(batches: list[_Batch], error: Exception) -> None:
    for batch in batches:
        batch.error = batch.error or _explained(error)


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
