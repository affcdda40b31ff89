"""Keeps a `State` up with the files, starting from a cache so that it reads only what is new."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from heapq import merge, nlargest
from itertools import groupby, islice
from pathlib import Path

import msgspec

from flywheel.ledger import _cache
from flywheel.ledger._codec import decode
from flywheel.ledger._events import Event
from flywheel.ledger._layout import JOURNAL, SINGLE, is_sharded, log_files
from flywheel.ledger._lines import damage, last_events, line_hash, scan, what_is_wrong
from flywheel.ledger._state import OFFSET_BITS, Folded, Record, State
from flywheel.ledger._time import instant

_CACHE = "state-4.msgpack"  # the number changes with the fold
_CHUNK = 2000  # records folded at a time
_HERE_TO_STAY = 3  # refreshes, which a short command does not reach


class Cursor(msgspec.Struct, array_like=True, gc=False):
    """How far one file has been read."""

    number: int
    end: int = 0
    last_start: int = 0
    last_hash: str = ""
    last_ts: str = ""
    seen: tuple[int, int] = (0, 0)  # size and mtime


class _Cache(msgspec.Struct):
    cursors: dict[str, Cursor]
    folded: Folded


class _Moved(Exception):
    """A file no longer holds what was folded from it."""


class Reader:
    """The ledger in `home`, for reading. It never waits for a writer.

    `state` changes only in `refresh`, which raises `DamagedLedger` for a line it cannot read.
    """

    state: State
    _saved: int

    def __init__(self, home: Path, *, cache: bool = True) -> None:
        self.home = home
        self._caching = cache
        self._journal_end: int | None = None
        self._refreshes = 0
        self._start_from(_cache.load(home, _CACHE, _Cache) if cache else None)
        self.refresh()
        self.save()

    def refresh(self, *also: str) -> State:
        """Fold in what has been appended. `also` names files to look at in any case."""
        self._catch_up(also)
        return self.state

    def news(self) -> list[Event]:
        """Refresh, and return what was appended. A ledger that was rewritten has no news."""
        heard: list[Event] = []
        return heard if self._catch_up((), heard) else []

    def last(self, count: int) -> list[Event]:
        """The newest events that have been folded in, oldest first."""
        shards = (file for file in self._cursors if file != SINGLE)
        latest = nlargest(count, shards, lambda file: instant(self._cursors[file].last_ts))
        single, *sharded = (
            last_events(self.home / file, self._cursors[file].end, count)
            for file in (SINGLE, *sorted(latest))
        )
        events = [*single, *merge(*sharded, key=lambda event: instant(event.ts))]
        return events[max(len(events) - count, 0) :]

    def _catch_up(self, also: Iterable[str], heard: list[Event] | None = None) -> bool:
        """False if the fold had to start over."""
        self._refreshes += 1
        if self._refreshes == _HERE_TO_STAY:
            self.state.folded.landed.detach()
            self.state.folded.topics.detach()
        try:
            self._read(self._suspects(also), heard)
        except _Moved:
            self._start_from(None)
            self._read(log_files(self.home))
            return False
        return True

    def cursor(self, file: str) -> Cursor:
        if file not in self._cursors:
            self._cursors[file] = Cursor(len(self._names))
            self._names.append(file)
        return self._cursors[file]

    def events(self) -> Iterator[Event]:
        """The whole ledger in its order, read afresh."""
        return (record.event for record in self._records())

    def hashed_events(self) -> Iterator[tuple[str, Event]]:
        """As `events`, each with the hash by which the chain knows its line."""
        return ((line_hash(record.line), record.event) for record in self._records())

    def _records(self) -> Iterator[Record]:
        starts = {file: Cursor(self.cursor(file).number) for file in log_files(self.home)}
        return self._in_order(starts)

    def save(self) -> None:
        """Update the cache if that is worth it. Failing to is no fault."""
        if self._caching and self.state.folded.events - self._saved >= _cache.WORTH_SAVING:
            _cache.save(self.home, _CACHE, _Cache(self._cursors, self.state.folded.packed()))
            self._saved = self.state.folded.events

    def _start_from(self, cache: _Cache | None) -> None:
        cache = cache or _Cache({SINGLE: Cursor(0)}, Folded())
        self._cursors = cache.cursors
        self._names = list(cache.cursors)
        self._saved = cache.folded.events
        self.state = State(cache.folded, self._load)

    def _suspects(self, also: Iterable[str]) -> Iterable[str]:
        """The files that may have changed."""
        if not is_sharded(self.home):
            return self._names
        journal = self.home / JOURNAL
        size = journal.stat().st_size if journal.exists() else 0
        start, self._journal_end = self._journal_end, size
        if start is None or size < start:
            return dict.fromkeys([*log_files(self.home), *self._names])
        named = []
        if size > start:
            with journal.open("rb") as file:
                file.seek(start)
                named = file.read(size - start).decode(errors="replace").split()
        return dict.fromkeys([SINGLE, *named, *also])

    def _read(self, suspects: Iterable[str], heard: list[Event] | None = None) -> None:
        changed = {}
        for file in suspects:
            cursor, seen = self.cursor(file), (0, 0)
            with suppress(FileNotFoundError):
                status = os.stat(f"{self.home}/{file}")
                seen = (status.st_size, status.st_mtime_ns)
            if seen[0] < cursor.end:
                raise _Moved
            if seen != cursor.seen:
                changed[file] = seen
        if not changed:
            return
        try:
            records = self._in_order({file: self._cursors[file] for file in changed})
            while chunk := list(islice(records, _CHUNK)):
                self.state.absorb(chunk)
                if heard is not None:
                    heard += (record.event for record in chunk)
        except BaseException:
            self._start_from(None)  # the cursors may be ahead of the fold
            self._journal_end = None
            raise
        for file, seen in changed.items():
            self._cursors[file].seen = seen

    def _in_order(self, cursors: dict[str, Cursor]) -> Iterator[Record]:
        """The single file, then the shards' records by the latest time so far in their own file."""
        if SINGLE in cursors:
            yield from self._advance(SINGLE, cursors[SINGLE])
        places: list[tuple[int, int, int]] = []
        for file in sorted(cursors.keys() - {SINGLE}):
            latest = 0
            for record in self._advance(file, cursors[file]):
                latest = max(latest, instant(record.event.ts))
                places.append((latest, len(places), record.spot))
        # Only positions are sorted, as a whole ledger's events would not fit in memory.
        yield from self._load(spot for _, _, spot in sorted(places))

    def _advance(self, name: str, cursor: Cursor) -> Iterator[Record]:
        with suppress(FileNotFoundError), open(f"{self.home}/{name}", "rb") as file:
            if cursor.end:
                file.seek(cursor.last_start)
                last = file.read(cursor.end - cursor.last_start)
                if line_hash(last) != cursor.last_hash or not last.endswith(b"\n"):
                    raise _Moved
            line = b""
            for offset, line, event in scan(file, cursor.end, cursor.last_hash):
                yield Record(cursor.number << OFFSET_BITS | offset, line, event)
            if line:
                cursor.last_start, cursor.end = offset, offset + len(line)
                cursor.last_hash, cursor.last_ts = line_hash(line), event.ts

    def _load(self, spots: Iterable[int]) -> Iterator[Record]:
        for number, own in groupby(spots, lambda spot: spot >> OFFSET_BITS):
            with open(f"{self.home}/{self._names[number]}", "rb") as file:
                for spot in own:
                    offset = file.seek(spot - (number << OFFSET_BITS))
                    line = file.readline()
                    try:
                        event = decode(line)
                    except ValueError as error:  # garbled since it was folded
                        raise damage(file, offset, what_is_wrong(line, error)) from None
                    yield Record(spot, line, event)
