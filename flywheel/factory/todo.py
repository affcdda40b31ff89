"""`flywheel plan --list`: a unit for each open item of a to-do list."""

from collections.abc import Iterator
from pathlib import Path

from flywheel import files
from flywheel.errors import FlywheelError
from flywheel.factory.briefs import read_brief
from flywheel.factory.context import Factory
from flywheel.factory.plan import Brief, Planned, id_problem, plan_briefs
from flywheel.protocol import history as past
from flywheel.protocol import todo
from flywheel.protocol.phrases import some
from flywheel.protocol.todo import Item

MAX_ITEMS = 5000


async def plan_list(factory: Factory, path: Path, *, goal: str = "") -> Planned:
    """Plan the items that are new, or were edited before they landed. The list is only read."""
    source = factory.paths.relative(path.resolve())
    listed = _read(factory, path, source)
    items = _open_items(factory, listed, source)
    known = {todo.id_for(item.title): item.id for item in listed}
    ticked = {item.id for item in listed} - items.keys()

    def needs_of(item: Item) -> Iterator[str]:
        """A need is an id, or another item's title. One that was done by hand is met."""
        for name in item.needs:
            is_id = name in items or factory.state.unit(name)
            need = name if is_id else known.get(todo.id_for(name), name)
            unit = factory.state.unit(need)
            if need not in ticked or (unit and unit.status not in ("planned", "withdrawn")):
                yield need

    briefs, unchanged = [], []
    for task, item in items.items():
        file = factory.paths.briefs / f"{task}.md"
        text = todo.brief_for(item, source=source, needs=list(needs_of(item)))
        brief = Brief(task, file, text.encode(), f"{source}:{item.line}", source, item.digest)
        if _is_due(factory, brief):
            briefs.append(brief)
        else:
            unchanged.append(task)
    planned = await plan_briefs(factory, briefs, goal=goal)

    for unit in factory.state.open_units():
        if unit.id not in items and unit.status != "withdrawn" and not unit.delivered:
            if (origin := past.origin(factory.history(unit.id))) and origin.path == source:
                factory.warn(
                    f"{unit.id} is no longer open in {source}, but would still run; to drop it:"
                    f" flywheel log --kind withdrawn --task {unit.id} --note 'off the list'"
                )
    return Planned(planned, unchanged)


def _read(factory: Factory, path: Path, source: str) -> list[Item]:
    items, unread = todo.parse(files.require_text(read_brief(path), name=source))
    if unread:
        factory.warn(
            f"{source}: left out line {some([str(number) for number in unread])}; an open item"
            ' starts with "- [ ] ", and is not quoted, indented as code or under a ticked item'
        )
    return items


def _open_items(factory: Factory, listed: list[Item], source: str) -> dict[str, Item]:
    still_open = [item for item in listed if item.is_open]
    if not still_open:
        raise FlywheelError(
            f"{source} has no open item", fix='write each task on a line like "- [ ] Add a flag"'
        )
    if len(still_open) > MAX_ITEMS:
        raise FlywheelError(f"{source} has over {MAX_ITEMS} open items", fix="split the list")
    items: dict[str, Item] = {}
    for item in still_open:
        at = f"{source}:{item.line}"
        if problem := id_problem(item.id):
            raise FlywheelError(f"{at}: {problem}", fix="change its id: line")
        first = items.setdefault(item.id.lower(), item)
        if (first.digest, first.section) != (item.digest, item.section):
            raise _taken(at, item.id, f"the item on line {first.line}")
        if first is not item:
            factory.warn(f"{at} is a duplicate of line {first.line}; they are one unit")
    return {item.id: item for item in items.values()}


def _is_due(factory: Factory, brief: Brief) -> bool:
    unit, history = factory.state.unit(brief.task), factory.history(brief.task)
    if not (unit and past.plan(history)):
        return True
    if not (origin := past.origin(history)):
        raise _taken(brief.place, brief.task, f"the unit of {unit.brief}")
    if origin.sha256 == brief.digest:
        # `git clean` takes the briefs, but not the ledger.
        return unit.status == "planned" and not (factory.paths.root / unit.brief).exists()
    if unit.delivered or unit.in_flight:
        factory.warn(f"{brief.place}: {unit.id} is {unit.status}, so the edit changes nothing")
        return False
    return True


def _taken(at: str, task: str, holder: str) -> FlywheelError:
    return FlywheelError(
        f"{at}: duplicate id {task}, which belongs to {holder}",
        fix='reword the item, or put a line like "id: other-name" under it',
    )
