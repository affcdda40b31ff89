"""`flywheel plan`: briefs become units, all of them or none."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from flywheel.errors import FlywheelError, Refusal
from flywheel.factory.briefs import Checkout, read_brief
from flywheel.factory.context import Factory
from flywheel.ledger import Event, Header, is_id
from flywheel.protocol import history as past
from flywheel.protocol.brief import parse_header
from flywheel.protocol.lint import ONLY_WARN_AT_PLAN, QUIET_AT_PLAN, lint
from flywheel.protocol.schedule import in_need_order

_LONGEST_ID = 100
_NOT_A_BRANCH = re.compile(r"^\.|\.\.|\.$|\.lock$")
# flywheel's own corrections lie among the briefs.
_NOT_A_BRIEF = re.compile(r"^\.|^readme\.|[.-]delta\.txt$|\.(limit|job|review)-\d+\.txt$", re.I)


@dataclass
class Planned:
    planned: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)


async def plan(factory: Factory, sources: Sequence[Path], *, goal: str = "") -> Planned:
    """Lint and plan files, or folders of them. A unit's id is its file's stem."""
    checkout = await Checkout.of(factory.repo)
    result, problems = Planned(), []
    events: dict[str, Event] = {}
    seen: dict[str, Path] = {}
    named = set(map(_absolute, sources))
    for path in dict.fromkeys(_brief_files(sources)):
        task, name = path.stem, factory.paths.relative(path)
        if problem := id_problem(task):
            problems.append(f"{name}: {problem}; rename the file")
            continue
        if (twin := seen.setdefault(task.lower(), path)) != path:
            problems.append(f"{name}: {factory.paths.relative(twin)} has the same id; rename one")
            continue
        data = read_brief(path)
        header = parse_header(data)
        if _is_unchanged(factory, task, name, header, named=path in named):
            result.unchanged.append(task)
            continue
        for finding in lint(data, factory.config, checkout):
            if finding.problem and finding.code not in ONLY_WARN_AT_PLAN:
                problems.append(f"{name}: {finding.message}; {finding.fix}")
            elif finding.code not in QUIET_AT_PLAN:
                factory.warn(f"{name}: {finding.message}")
        events[task] = plan_event("planned", task, name, header, factory.session, goal=goal)

    async with factory.ledger.exclusive():
        problems += _need_problems(factory, events, {path.stem for path in seen.values()})
        if problems:
            raise FlywheelError(
                "\n  ".join(("nothing was planned:", *problems)), fix="correct that and plan again"
            )
        for task in events:
            require_not_running(factory, task)
        await factory.record_by_task(events.values())
    result.planned = list(events)
    return result


def plan_event(
    kind: str, task: str, brief: str, header: Header, session: str, *, goal: str = ""
) -> Event:
    return Event(
        task=task,
        kind=kind,
        session=session,
        brief=brief,
        header=header,
        owns=header.owns,
        needs=header.needs,
        persona="planner",
        goal_id=goal,
    )


def id_problem(task: str) -> str:
    """Why `task` cannot name a unit, whose id becomes a file name and a branch; or ""."""
    if is_id(task) and len(task) <= _LONGEST_ID and not _NOT_A_BRANCH.search(task):
        return ""
    return (
        f"{task!r} cannot be a task id (up to {_LONGEST_ID} letters, digits, '_', and within"
        " them '-' or a single '.')"
    )


def require_not_running(factory: Factory, task: str) -> None:
    if (unit := factory.state.unit(task)) and unit.in_flight:
        raise Refusal(
            "in-flight",
            f"{task} cannot be planned again while {unit.current} is {unit.status}",
            fix=f"let it finish first: flywheel run {task} -j 1",
        )


def _absolute(path: Path) -> Path:
    return path.absolute().parent.resolve() / path.name


def _brief_files(sources: Iterable[Path]) -> Iterator[Path]:
    for source in sources:
        if not source.is_dir():
            yield _absolute(source)
            continue
        found = [
            path
            for path in sorted(source.resolve().iterdir())
            if path.suffix.lower() in (".txt", ".md") and not _NOT_A_BRIEF.search(path.name)
        ]
        if not found:
            raise FlywheelError(f"{source} holds no briefs", fix="write one as a .txt or .md file")
        yield from found


def _is_unchanged(factory: Factory, task: str, name: str, header: Header, *, named: bool) -> bool:
    """A withdrawn unit comes back when its own file is named, but not with its folder."""
    unit, current = factory.state.unit(task), past.plan(factory.history(task))
    if not (unit and current and current.header) or (named and unit.status == "withdrawn"):
        return False
    has_moved = current.brief != name and unit.status == "planned"
    return current.header.sha256 == header.sha256 and not has_moved


def _need_problems(factory: Factory, events: dict[str, Event], given: set[str]) -> Iterator[str]:
    for event in events.values():
        for need in event.needs:
            if need not in given and not past.plan(factory.history(need)):
                yield f"{event.brief}: it needs {need}, which is no unit; plan that brief too"
    needs = {unit.id: unit.needs for unit in factory.state.open_units()}
    try:
        in_need_order(needs | {task: event.needs for task, event in events.items()})
    except FlywheelError as cycle:
        yield f"a cycle: {cycle.problem}; {cycle.fix}"
