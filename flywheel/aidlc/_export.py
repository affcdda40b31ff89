"""Writing a ledger as shards: a trail for each goal, and one for all that belongs to no goal."""

from collections import defaultdict
from functools import partial
from pathlib import Path

from flywheel import files
from flywheel.aidlc._format import TITLE
from flywheel.aidlc._projection import Numbers, Projection
from flywheel.aidlc._trails import Shard, workspace_of
from flywheel.errors import FlywheelError, Refusal, UsageError
from flywheel.ledger import Event, Reader, is_id

_NO_GOAL = ""
_OF_EVERY_GOAL = ("suspended", "unsuspended")


def export(home: Path, out: Path, *, goal: str = "") -> dict[Path, int]:
    """Write the ledger in `home` under `out`. Returns each shard with its number of blocks."""
    real = out.resolve()
    if workspace_of(real) or any((p / "aidlc-state.md").exists() for p in (real, *real.parents)):
        problem = f"{out} is among AI-DLC's intents, where the export would count as authority"
        raise Refusal("export", problem, fix="give --out a folder outside them")
    lines = list(Reader(home, cache=False).hashed_events())
    if not lines:
        raise FlywheelError("the ledger is empty", fix="plan and run some work first")
    routes = _Routes([event for _, event in lines])
    if goal and goal not in routes.members:
        known = ", ".join(routes.members) or "none"
        raise UsageError(f"no goal {goal!r} (the ledger has {known})", fix="correct or drop --goal")

    numbers = Numbers()
    trails: dict[str, Projection] = {}
    for line, event in lines:
        numbers.see(event)
        for name in routes.of(event):
            if name not in trails:
                trails[name] = Projection(numbers, partial(routes.holds, name))
            trails[name].see(line, event)

    file = Path("audit", f"flywheel-{lines[0][0][:12]}.md")
    shards = {
        out / (f"goal-{name}" if name else "ledger") / file: trail
        for name, trail in trails.items()
        if goal in (_NO_GOAL, name)
    }
    for path in filter(Path.exists, shards):
        if not all(block.get("Flywheel Line") for block in Shard.read(path).blocks):
            problem = f"{path} holds rows that are not from the ledger"
            raise Refusal("export", problem, fix="move it away, or give another --out")
    for path, trail in shards.items():
        files.replace(path, TITLE + "".join(trail.rows))
    return {path: len(trail.rows) for path, trail in shards.items()}


class _Routes:
    """Which trails an event goes to."""

    def __init__(self, events: list[Event]) -> None:
        self.members: dict[str, set[str]] = {}
        for event in events:
            if event.goal and is_id(event.goal.id):  # the id becomes a folder's name
                self.members.setdefault(event.goal.id, set()).update(event.goal.required)
        for event in events:
            if event.task and event.goal_id in self.members:
                self.members[event.goal_id].add(event.task)
        self._goals: dict[str, set[str]] = defaultdict(set)
        for name, tasks in self.members.items():
            for task in tasks:
                self._goals[task].add(name)
        for event in events:
            if event.batch:  # the merge queue's readings go with the units that they decided
                self._goals[event.batch] |= self._of_task(event.task)
        self._status: dict[str, str] = {}

    def of(self, event: Event) -> list[str]:
        if event.goal and event.goal.id in self.members:
            names = {event.goal.id}
            self._status[event.goal.id] = event.goal.status
        elif event.wave:
            names = set().union(*map(self._of_task, event.wave.units))
        elif event.kind in _OF_EVERY_GOAL:
            names = {_NO_GOAL, *(name for name, now in self._status.items() if now == "active")}
        else:
            names = self._of_task(event.task)
        return sorted(names)

    def holds(self, name: str, task: str) -> bool:
        return name in self._of_task(task)

    def _of_task(self, task: str) -> set[str]:
        return self._goals.get(task) or {_NO_GOAL}
