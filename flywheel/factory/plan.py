"""`flywheel plan`: briefs become units, all of them or none."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from flywheel import files
from flywheel.errors import FlywheelError
from flywheel.factory.briefs import Checkout, read_brief
from flywheel.factory.context import Factory
from flywheel.factory.facts import require_at_rest
from flywheel.ledger import Event, Header, is_id
from flywheel.protocol import history as past
from flywheel.protocol.brief import parse_header
from flywheel.protocol.goals import require_goal
from flywheel.protocol.lint import ONLY_WARN_AT_PLAN, QUIET_AT_PLAN, lint
from flywheel.protocol.phrases import some
from flywheel.protocol.schedule import in_need_order

_LONGEST_ID = 100
_FROM_AN_ISSUE = re.compile(r"(?m)^# TASK: .*\(issue #(\d{1,9})\)\s+^Issue: (\S+/\1)\s*$")
_NOT_A_BRANCH = re.compile(r"^\.|\.\.|\.$|\.lock$")
# flywheel's own corrections lie among the briefs.
_NOT_A_BRIEF = re.compile(r"^\.|^readme\.|[.-]delta\.txt$|\.(limit|job|review)-\d+\.txt$", re.I)


@dataclass
class Planned:
    """Task ids: those that are newly planned, and those whose briefs had not changed."""

    planned: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)


class Brief(NamedTuple):
    task: str
    path: Path
    data: bytes
    place: str  # where the user can correct it
    todo: str = ""  # the list that it was made from; its file is then ours to write
    digest: str = ""  # of its item in that list
    issue: int = 0  # the issue that it was made from; its file is then ours to write
    issue_url: str = ""


async def plan(factory: Factory, sources: Sequence[Path], *, goal: str = "") -> Planned:
    """Lint and plan files, or folders of them. A unit's id is its file's stem."""
    briefs, unchanged, problems = [], [], []
    seen: dict[str, Path] = {}
    named = set(map(_absolute, sources))
    for path in dict.fromkeys(_brief_files(sources)):
        task, name = path.stem, factory.paths.relative(path)
        if problem := id_problem(task):
            problems.append(f"{name}: {problem}; rename the file")
        elif (twin := seen.setdefault(task.lower(), path)) != path:
            problems.append(f"{name}: {factory.paths.relative(twin)} has the same id; rename one")
        else:
            data = read_brief(path)
            try:
                header = parse_header(data)
            except FlywheelError as error:
                problems.append(f"{name}: {error.problem}; {error.fix}")
                continue
            if _is_unchanged(factory, task, name, header, goal, named=path in named):
                unchanged.append(task)
            else:
                briefs.append(Brief(task, path, data, name))
    return Planned(await plan_briefs(factory, briefs, goal=goal, problems=problems), unchanged)


async def plan_briefs(
    factory: Factory, briefs: Sequence[Brief], *, goal: str = "", problems: Sequence[str] = ()
) -> list[str]:
    """Plan all of `briefs`, or none if there is a problem with any. Returns their ids."""
    if goal:
        require_goal(factory.state, goal)
    problems = [*problems, *await lint_problems(factory, briefs)]
    events = {brief.task: _planned(factory, brief, goal) for brief in briefs}
    async with factory.ledger.exclusive():
        problems += _need_problems(factory, briefs, events)
        if problems:
            raise FlywheelError(
                "\n  ".join(("nothing was planned:", *problems)), fix="correct that and plan again"
            )
        for task in events:
            require_at_rest(factory.state.unit(task))
        for brief in briefs:
            if brief.todo or brief.issue:
                files.replace(brief.path, brief.data)
        await factory.record_by_task(events.values())
    return list(events)


async def lint_problems(factory: Factory, briefs: Sequence[Brief]) -> list[str]:
    """Each problem once, with the places that have it. Warnings are given on the way."""
    checkout = await Checkout.of(factory.repo)
    places: dict[str, list[str]] = {}
    for brief in briefs:
        for finding in lint(brief.data, factory.config, checkout):
            # The lines of a brief that we made are not those of the user's list.
            message = re.sub(r"^line \d+: ", "", finding.message) if brief.todo else finding.message
            if finding.problem and finding.code not in ONLY_WARN_AT_PLAN:
                places.setdefault(f"{message}; {finding.fix}", []).append(brief.place)
            elif finding.code not in QUIET_AT_PLAN:
                factory.warn(f"{brief.place}: {message}; {finding.fix}")
    return [f"{some(where)}: {problem}" for problem, where in places.items()]


def _planned(factory: Factory, brief: Brief, goal: str) -> Event:
    earlier = past.last(factory.history(brief.task), "planned")
    goal = goal or (earlier.goal_id if earlier else "")
    name, header = factory.paths.relative(brief.path), parse_header(brief.data)
    event = plan_event("planned", brief.task, name, header, factory.session, goal=goal)
    issue, url = (brief.issue, brief.issue_url) if brief.issue else _issue_named(brief.data)
    if not issue and earlier and earlier.issue and earlier.evidence.encode() in brief.data.split():
        issue, url = earlier.issue, earlier.evidence  # edited, and still about that issue
    return replace(event, path=brief.todo, sha256=brief.digest, issue=issue, evidence=url)


def _issue_named(data: bytes) -> tuple[int, str]:
    """Of a brief that `brief --no-plan` wrote. One that only mentions an issue is not about it."""
    found = _FROM_AN_ISSUE.search(files.text_of(data))
    return (int(found[1]), found[2]) if found else (0, "")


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


def _is_unchanged(
    factory: Factory, task: str, name: str, header: Header, goal: str, *, named: bool
) -> bool:
    """A withdrawn unit comes back when its own file is named, but not with its folder."""
    unit, current = factory.state.unit(task), past.plan(factory.history(task))
    if not (unit and current and current.header) or (named and unit.status == "withdrawn"):
        return False
    has_moved = current.brief != name or goal not in ("", current.goal_id)
    return current.header.sha256 == header.sha256 and not (has_moved and unit.status == "planned")


def _need_problems(
    factory: Factory, briefs: Sequence[Brief], events: dict[str, Event]
) -> Iterator[str]:
    for brief in briefs:
        for need in events[brief.task].needs:
            if need not in events and not past.plan(factory.history(need)):
                fix = "give another item's title or id" if brief.todo else "plan that brief too"
                yield f"{brief.place}: it needs {need}, which is no unit; {fix}"
    needs = {unit.id: unit.needs for unit in factory.state.open_units()}
    try:
        in_need_order(needs | {task: event.needs for task, event in events.items()})
    except FlywheelError as cycle:
        yield f"a cycle: {cycle.problem}; {cycle.fix}"
