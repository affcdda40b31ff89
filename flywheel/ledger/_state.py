"""State: the one fold over the ledger.

Only rows and totals are held in memory. Events stay on disk, filed under topics (a task, a kind,
a model) by their position, so that a question costs what its answer does, however long the log.
"""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import merge
from itertools import groupby
from typing import NamedTuple
from zlib import crc32

import msgspec
from msgspec.structs import replace

from flywheel.ledger._events import Event, Tokens
from flywheel.ledger._kinds import is_group
from flywheel.ledger._shelves import Shelves
from flywheel.ledger._time import instant
from flywheel.ledger._units import Unit, fold, moment

OFFSET_BITS = 40
# Too many to file by kind; they are found through their task, or their model.
_ROUTINE = frozenset(
    "planned dispatched worktree_setup started worker_plan no-plan finished report validated"
    " owns_checked inspected".split()
)
_ABOUT_A_MODEL = frozenset(("dispatched", "finished", "probed"))
_HISTORIES_KEPT = 4096

_encode_unit = msgspec.msgpack.Encoder().encode
_decode_unit = msgspec.msgpack.Decoder(Unit).decode


class Record(NamedTuple):
    spot: int  # the file's number above OFFSET_BITS (the single file is 0), then the offset
    line: bytes
    event: Event


class Folded(msgspec.Struct):
    """All that the fold has made so far, in the form in which it is cached."""

    open: dict[str, Unit] = {}
    landed: Shelves = msgspec.field(default_factory=Shelves)  # encoded, as few are ever asked for
    topics: Shelves = msgspec.field(default_factory=Shelves)  # arrays of spots
    models: set[str] = set()
    events: int = 0
    newest: int = 0
    updated_at: str = ""
    cost: float = 0.0
    tokens: Tokens = Tokens()

    def packed(self) -> "Folded":
        return replace(self, landed=self.landed.packed(), topics=self.topics.packed())


class State:
    """A view of the ledger as far as it has been read. Treat what it returns as read-only."""

    def __init__(self, folded: Folded, load: Callable[[Iterable[int]], Iterator[Record]]) -> None:
        self.folded = folded
        self._load = load
        self._histories: dict[str, list[Event]] = {}
        self._begun = {task: unit for task, unit in folded.open.items() if _has_begun(unit)}

    def unit(self, task: str) -> Unit | None:
        if unit := self.folded.open.get(task):
            return unit
        packed = self.folded.landed.get(task)
        return _decode_unit(packed) if packed else None

    def open_units(self) -> Iterable[Unit]:
        """The units that have not landed."""
        return self.folded.open.values()

    def begun_units(self) -> Iterable[Unit]:
        """The open units that have been dispatched. Planned ones may be far more."""
        return self._begun.values()

    def running(self) -> list[Unit]:
        return [unit for unit in self._begun.values() if unit.in_flight]

    def units(self) -> list[Unit]:
        """Every unit, by id."""
        landed = map(_decode_unit, self.folded.landed.everything().values())
        return sorted((*self.open_units(), *landed), key=lambda unit: unit.id)

    def fingerprints(self) -> dict[str, int]:
        """For every unit a number that changes when it does. Far cheaper than `units`."""
        packed = {task: _encode_unit(unit) for task, unit in self.folded.open.items()}
        everything = self.folded.landed.everything() | packed
        return {task: crc32(data) for task, data in everything.items()}

    def tasks(self) -> list[str]:
        """Every task that an event names, groups included."""
        return sorted(topic for topic in self.folded.topics.everything() if topic[0] not in "@=")

    def models(self) -> list[str]:
        return sorted(self.folded.models)

    def counts(self) -> dict[str, int]:
        counts = Counter(unit.status for unit in self.open_units())
        counts["landed"] = len(self.folded.landed)
        return dict(sorted((+counts).items()))

    @property
    def cost(self) -> float:
        return self.folded.cost

    @property
    def tokens(self) -> Tokens:
        return self.folded.tokens

    def history(self, task: str) -> Sequence[Event]:
        """A task's events in the order in which they were written."""
        if task not in self._histories:
            if len(self._histories) >= _HISTORIES_KEPT:
                del self._histories[next(iter(self._histories))]
            self._histories[task] = self._events(task)
        return self._histories[task]

    def histories(self) -> Iterator[Sequence[Event]]:
        """Every task's history in turn. None is kept in memory."""
        return map(self._events, self.tasks())

    def of_kind(self, *kinds: str) -> list[Event]:
        """Every event of these kinds, oldest first. Not for the kinds that each attempt writes."""
        assert _ROUTINE.isdisjoint(kinds)
        return self._events(*(f"@{kind}" for kind in kinds))

    def newest(self, kind: str) -> Iterator[Event]:
        """The events of one kind, newest first, read only as far as they are asked for."""
        assert kind not in _ROUTINE
        return self._backwards(f"@{kind}")

    def newest_of_model(self, model: str) -> Iterator[Event]:
        """A model's `dispatched`, `finished` and `probed` events, newest first."""
        return self._backwards(f"={model}")

    def newest_outcomes(self, model: str) -> Iterator[Event]:
        """The same without the dispatches, of which a thousand may have no outcome yet."""
        return self._backwards(f"@={model}")

    def absorb(self, records: Iterable[Record]) -> None:
        """Fold in newly read records, which come in the ledger's order."""
        fresh: dict[str, list[Record]] = {}
        for record in records:
            self._file(record)
            if _has_a_row(record.event):
                fresh.setdefault(record.event.task, []).append(record)
        for task, own in fresh.items():
            self._fold(task, own)

    def _file(self, record: Record) -> None:
        folded, event = self.folded, record.event
        spot = array("q", (record.spot,)).tobytes()
        for topic in _topics(event):
            folded.topics.at(topic).extend(spot)
        if event.model and event.kind in _ABOUT_A_MODEL:
            folded.models.add(event.model)
        if event.task in self._histories:
            self._histories[event.task].append(event)
        folded.events += 1
        folded.cost += event.cost
        if event.tokens:
            folded.tokens += event.tokens

    def _fold(self, task: str, records: list[Record]) -> None:
        folded = self.folded
        unit = self.unit(task) or Unit(task)
        ordered = _in_derivation_order(records)
        if ordered[0][0] <= unit.folded_to:
            # A merge or a supplied `ts` put it before what is folded: start this unit over.
            unit = Unit(task)
            everything = self._load(self._spots(task))
            ordered = _in_derivation_order(r for r in everything if _has_a_row(r.event))
        for _, _, event in ordered:
            fold(unit, event)
        unit.folded_to = ordered[-1][0]
        if unit.folded_to[0] >= folded.newest:
            folded.newest, folded.updated_at = unit.folded_to[0], unit.updated_at

        if unit.status == "landed":
            folded.open.pop(task, None)
            folded.landed.at(task)[:] = _encode_unit(unit)
            self._histories.pop(task, None)
        else:
            folded.landed.discard(task)
            folded.open[task] = unit
        if _has_begun(unit):
            self._begun[task] = unit
        else:
            self._begun.pop(task, None)

    def _spots(self, topic: str) -> "array[int]":
        return array("q", self.folded.topics.get(topic) or b"")

    def _backwards(self, topic: str) -> Iterator[Event]:
        return (record.event for record in self._load(reversed(self._spots(topic))))

    def _events(self, *topics: str) -> list[Event]:
        spots = sorted(spot for topic in topics for spot in self._spots(topic))
        files = {
            number: [record.event for record in records]
            for number, records in groupby(self._load(spots), lambda r: r.spot >> OFFSET_BITS)
        }
        return [*files.pop(0, ()), *merge(*files.values(), key=lambda e: instant(e.ts))]


def _has_begun(unit: Unit) -> bool:
    return unit.in_flight or (unit.attempts > 0 and unit.status != "landed")


def _has_a_row(event: Event) -> bool:
    return bool(event.task) and event.kind != "gate_probed" and not is_group(event.task)


def _topics(event: Event) -> Iterator[str]:
    if event.task:
        yield event.task
    if event.kind not in _ROUTINE:
        yield f"@{event.kind}"
    if event.model and event.kind in _ABOUT_A_MODEL:
        yield f"={event.model}"
        if event.kind != "dispatched":
            yield f"@={event.model}"


def _in_derivation_order(records: Iterable[Record]) -> list[tuple[tuple[int, int], bytes, Event]]:
    keyed = [(moment(event), line, event) for _, line, event in records]
    keyed.sort(key=lambda item: item[:2])
    return keyed
