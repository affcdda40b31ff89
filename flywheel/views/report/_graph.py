"""The needs graph: its critical path, and a layout in which needs lie left of what needs them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

from flywheel.errors import FlywheelError
from flywheel.protocol.schedule import in_need_order

Needs = Mapping[str, tuple[str, ...]]

BOX_WIDTH, BOX_HEIGHT = 140, 28
_COLUMN, _ROW = 188, 42
_SHELF = 6  # columns, on which small graphs stand side by side


@dataclass
class Graph:
    critical: list[str]  # the chain of needs that took longest, first unit first
    length: float
    places: dict[str, tuple[int, int]] = field(default_factory=dict)  # top left corners
    edges: list[tuple[str, bool]] = field(default_factory=list)  # SVG path, is critical

    @property
    def size(self) -> tuple[int, int]:
        xs, ys = zip(*self.places.values(), strict=True)
        return max(xs) + BOX_WIDTH, max(ys) + _ROW


def graph(needs: Needs, lengths: Mapping[str, float]) -> Graph:
    """Of the units that need or are needed. `lengths` says how long each took."""
    linked = _linked(needs)
    critical = _critical_path(linked, lengths)
    drawn = Graph(critical, sum(lengths[task] for task in critical))
    on_path = set(critical)
    parts = sorted(_components(linked), key=lambda part: (on_path.isdisjoint(part), -len(part)))
    left = top = bottom = 0
    for part in parts:
        cells = _cells({task: linked[task] for task in part}, on_path)
        columns, rows = (max(numbers) + 1 for numbers in zip(*cells.values(), strict=True))
        if left + columns > _SHELF:
            left, top = 0, bottom
        for task, (column, row) in cells.items():
            drawn.places[task] = (left + column) * _COLUMN, (top + row) * _ROW
        left, bottom = left + columns, max(bottom, top + rows)
    steps = set(pairwise(drawn.critical))
    edges = ((need, task) for task, own in linked.items() for need in own)
    for need, task in sorted(edges, key=steps.__contains__):  # the critical ones on top
        drawn.edges.append((_curve(drawn.places[need], drawn.places[task]), (need, task) in steps))
    return drawn


def _linked(needs: Needs) -> Needs:
    """In need order. A need that is unknown, or that closes a cycle, is left out."""
    order = list(needs)
    with suppress(FlywheelError):
        order = in_need_order(needs)
    known: dict[str, tuple[str, ...]] = {}
    for task in order:
        known[task] = tuple(need for need in dict.fromkeys(needs[task]) if need in known)
    needed = {need for own in known.values() for need in own}
    return {task: own for task, own in known.items() if own or task in needed}


def _critical_path(needs: Needs, lengths: Mapping[str, float]) -> list[str]:
    """Of chains that took equally long, as those that have not run do, the one with most units."""
    longest: dict[str, tuple[float, int]] = {}
    for task, own in needs.items():
        time, units = max((longest[need] for need in own), default=(0, 0))
        longest[task] = time + lengths[task], units + 1
    path: list[str] = []
    candidates = tuple(needs)
    while candidates:
        path.append(max(candidates, key=longest.__getitem__))
        candidates = needs[path[-1]]
    return path[::-1]


def _components(needs: Needs) -> Iterator[list[str]]:
    neighbours = {task: list(own) for task, own in needs.items()}
    for task, own in needs.items():
        for need in own:
            neighbours[need].append(task)
    rank = {task: index for index, task in enumerate(needs)}
    for first in needs:
        part, reached = [], [first]
        while reached:
            if (task := reached.pop()) in neighbours:
                part.append(task)
                reached += neighbours.pop(task)
        if part:
            yield sorted(part, key=rank.__getitem__)


def _cells(needs: Needs, on_path: set[str]) -> dict[str, tuple[int, int]]:
    """Column and row. The critical path runs along the top; the rest sit near their needs."""
    depth: dict[str, int] = {}
    for task, own in needs.items():
        depth[task] = max((depth[need] + 1 for need in own), default=0)
    first_use: dict[str, int] = {}
    for task, own in needs.items():
        first_use |= {need: min(first_use.get(need, depth[task]), depth[task]) for need in own}
    columns: dict[int, list[str]] = {}
    for task, own in needs.items():
        columns.setdefault(depth[task] if own else first_use[task] - 1, []).append(task)

    cells: dict[str, tuple[int, int]] = {}

    def pull(task: str) -> tuple[bool, float]:
        rows = [cells[need][1] for need in needs[task]]
        return task not in on_path, fmean(rows) if rows else len(needs)

    for column, tasks in sorted(columns.items()):
        cells |= {task: (column, row) for row, task in enumerate(sorted(tasks, key=pull))}
    return cells


def _curve(need: tuple[int, int], task: tuple[int, int]) -> str:
    """One that skips columns runs between two rows, so that it seems to touch no other box."""
    x0, y0 = need[0] + BOX_WIDTH, need[1] + BOX_HEIGHT // 2
    x1, y1 = task[0], task[1] + BOX_HEIGHT // 2
    gap = _COLUMN - BOX_WIDTH

    def bend(x: int, from_y: int, to_y: int) -> str:
        return f"C{x + gap // 2} {from_y} {x + gap // 2} {to_y} {x + gap} {to_y}"

    if x1 - x0 == gap:
        return f"M{x0} {y0}{bend(x0, y0, y1)}"
    lane = y0 + (_ROW if y1 >= y0 else -_ROW) // 2
    return f"M{x0} {y0}{bend(x0, y0, lane)}H{x1 - gap}{bend(x1 - gap, lane, y1)}"
