"""Which of a wave's units may start, and in what order."""

from bisect import bisect, bisect_left
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from flywheel.errors import FlywheelError
from flywheel.ledger import Header
from flywheel.protocol.owns import overlap


def in_need_order(needs: Mapping[str, tuple[str, ...]]) -> list[str]:
    """The tasks, each after those it needs. Needs outside the mapping are left out."""
    try:
        return [task for task in TopologicalSorter(needs).static_order() if task in needs]
    except CycleError as error:
        raise FlywheelError(
            f"these units need each other: {' -> '.join(reversed(error.args[1]))}",
            fix="remove one of those needs from its brief",
        ) from None


def clash(a: Header, b: Header) -> tuple[str, str] | None:
    """The rule, and the path or name, that keeps two units from running side by side."""
    if entry := overlap(a.owns, b.owns):
        return "owns", entry
    return next((("exclusive", name) for name in a.exclusive if name in b.exclusive), None)


class Schedule:
    """Each unit is waiting, ready, active or over, and only ever moves to the right."""

    def __init__(self, headers: Mapping[str, Header]) -> None:
        self._headers = headers
        self._unmet = {task: set(h.needs) & headers.keys() for task, h in headers.items()}
        self._dependants: dict[str, list[str]] = {task: [] for task in headers}
        for task, needs in self._unmet.items():
            for need in needs:
                self._dependants[need].append(task)

        self.depth: dict[str, int] = {}  # the length of the longest chain that starts at a unit
        for task in reversed(in_need_order({task: h.needs for task, h in headers.items()})):
            self.depth[task] = 1 + max((self.depth[d] for d in self._dependants[task]), default=0)
        self._by_rank = sorted(headers, key=lambda task: -self.depth[task])
        self._rank = {task: rank for rank, task in enumerate(self._by_rank)}

        # Ranks, in order.
        self._ready = [rank for task, rank in self._rank.items() if not self._unmet[task]]
        self._kept_out_by: dict[str, list[str]] = {}  # an active unit -> the ready ones it blocks
        self._over: set[str] = set()

    @property
    def active(self) -> int:
        return len(self._kept_out_by)

    @property
    def is_over(self) -> bool:
        return len(self._over) == len(self._headers)

    def startable(self) -> Iterator[str]:
        """Units that may `start` now, the longest chain of dependants first."""
        rank = -1
        while (next_place := bisect(self._ready, rank)) < len(self._ready):
            task = self._by_rank[rank := self._ready[next_place]]
            header = self._headers[task]
            rival = next((t for t in self._kept_out_by if clash(header, self._headers[t])), None)
            if rival:
                self._set_ready(task, False)
                self._kept_out_by[rival].append(task)
            else:
                yield task

    def start(self, task: str) -> None:
        """Also for a unit that is not startable, but whose agent is already running."""
        self._set_ready(task, False)
        self._unmet[task].clear()
        self._kept_out_by[task] = []

    def end(self, task: str, *, delivered: bool) -> list[tuple[str, str]]:
        """Returns the units that can now never start, each with the need that failed it."""
        self._set_ready(task, False)
        for rival in self._kept_out_by.pop(task, ()):
            self._set_ready(rival, rival not in self._over)
        self._over.add(task)
        doomed, failed = [], [] if delivered else [task]
        for dependant in self._waiting_for(task) if delivered else ():
            self._unmet[dependant].remove(task)
            if not self._unmet[dependant]:
                self._set_ready(dependant, True)
        while failed:
            need = failed.pop()
            for dependant in self._waiting_for(need):
                self._over.add(dependant)
                doomed.append((dependant, need))
                failed.append(dependant)
        return doomed

    def _set_ready(self, task: str, is_ready: bool) -> None:
        ready, rank = self._ready, self._rank[task]
        ready[bisect_left(ready, rank) : bisect(ready, rank)] = [rank] * is_ready

    def _waiting_for(self, need: str) -> list[str]:
        return [t for t in self._dependants[need] if need in self._unmet[t] and t not in self._over]
