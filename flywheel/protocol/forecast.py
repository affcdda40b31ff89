"""How a wave would go, if every unit passed and all took equally long."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice, takewhile

from flywheel.ledger import Header
from flywheel.protocol import globs, owns
from flywheel.protocol.schedule import Schedule, clash

_RIVALS_SHOWN = 20  # for each unit: a thousand units that share a file make half a million pairs


@dataclass(frozen=True)
class Overlap:
    tasks: tuple[str, str]
    rule: str  # owns or exclusive
    on: str


@dataclass(frozen=True)
class Forecast:
    order: list[list[str]]  # the units of one round run side by side
    overlaps: list[Overlap]
    critical_path: list[str]
    stranded: dict[str, str]  # a unit that waits for a held one -> the need that stops it


def forecast(headers: Mapping[str, Header], jobs: int, held: Collection[str] = ()) -> Forecast:
    schedule = Schedule(headers)
    stranded: dict[str, str] = {}
    for task in held:
        if task not in stranded:
            stranded.update(schedule.end(task, delivered=False))
    order = []
    while not schedule.is_over:
        together = []
        for task in islice(schedule.startable(), jobs):
            schedule.start(task)
            together.append(task)
        for task in together:
            schedule.end(task, delivered=True)
        order.append(together)
    running = {task: headers[task] for task in chain.from_iterable(order)}
    return Forecast(order, list(_overlaps(running)), _critical_path(running), stranded)


def _critical_path(headers: Mapping[str, Header]) -> list[str]:
    """The longest chain of needs. `headers` has each unit after those it needs."""
    length: dict[str, int] = {}
    for task, header in headers.items():
        length[task] = 1 + max((length.get(need, 0) for need in header.needs), default=0)
    path: list[str] = []
    candidates = list(headers)
    while candidates:
        path.append(max(candidates, key=length.__getitem__))
        candidates = [need for need in headers[path[-1]].needs if need in headers]
    return path[::-1]


def _overlaps(headers: Mapping[str, Header]) -> Iterator[Overlap]:
    """Only units that claim places on one line down from the root are compared."""
    at: dict[tuple[str, ...], list[str]] = defaultdict(list)
    below: dict[tuple[str, ...], list[str]] = defaultdict(list)
    undeclared: list[str] = []
    for task, header in headers.items():
        is_undeclared = owns.is_everything(header.owns)
        places = list(_places(header))
        above = [place[:depth] for place in places for depth in range(len(place))]
        suspects = chain(
            () if is_undeclared else undeclared,
            *(at[place] for place in above),
            *(below[place] for place in places),
        )
        rivals: set[str] = set()
        for rival in suspects:
            if rival not in rivals and (found := clash(headers[rival], header)):
                yield Overlap((rival, task), *found)
                rivals.add(rival)
                if len(rivals) == _RIVALS_SHOWN:
                    break
        if is_undeclared:
            undeclared.append(task)
            places, above = [place for place in places if place], []
        for place in places:
            at[place].append(task)
        for place in {*places, *above}:
            below[place].append(task)


def _places(header: Header) -> Iterator[tuple[str, ...]]:
    yield from (("/", name) for name in header.exclusive)
    for entry in header.owns:
        if not entry.startswith("!"):
            for path in (entry, *owns.manifests_of(entry)):
                names = path.removesuffix("/").split("/")
                yield tuple(takewhile(lambda name: not globs.is_pattern(name), names))
