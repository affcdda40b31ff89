"""Groups of units that were reviewed together. The merge queue's batches are not among them."""

from dataclasses import dataclass

from flywheel.ledger import Event, State
from flywheel.protocol import history as past
from flywheel.protocol.findings import INTEGRATION, Finding, blocking, findings

_MEMBERS = "members "  # how the note of a `group_reviewed` begins


@dataclass(frozen=True)
class Group:
    """A row of `groups` in state.json."""

    id: str
    task: str
    members: tuple[str, ...]
    verdict: str
    rounds: int
    open: int
    updated_at: str


def group_task(name: str) -> str:
    """The task under which a goal, or `tasks:a,b`, is recorded."""
    return "group:" + name.replace(":", "-").replace(",", "-")


def members_of(review: Event) -> tuple[str, ...]:
    listed = review.note.partition(";")[0].removeprefix(_MEMBERS)
    return tuple(listed.replace(",", " ").split())


def groups(state: State) -> list[Group]:
    reviews: dict[str, list[Event]] = {}
    for event in state.of_kind("group_reviewed"):
        reviews.setdefault(event.task, []).append(event)
    return [
        Group(
            id=task.removeprefix("group:"),
            task=task,
            members=members_of(own[-1]),
            verdict=own[-1].verdict,
            rounds=len(own),
            open=len(open_in_group(state, task)),
            updated_at=own[-1].ts,
        )
        for task, own in sorted(reviews.items())
    ]


def open_in_group(state: State, group: str) -> list[Finding]:
    """The group's open blocking findings, whether on a member or on the group itself."""
    return [finding for finding in findings_of(state, group) if finding.blocks]


def findings_of(state: State, task: str) -> list[Finding]:
    """Every finding of a unit; or of a group, with those that were routed to its members."""
    history = state.history(task)
    members = (m for e in history if e.kind == "group_reviewed" for m in members_of(e))
    return [
        finding
        for holder in dict.fromkeys((*members, task))
        for finding in findings(state.history(holder), state.history)
        if task in (holder, finding.event.reason)
    ]


def holding_back(state: State, task: str) -> list[Finding]:
    """The integration findings that keep a unit from landing: its own, and its goal's."""
    planned = past.last(state.history(task), "planned")
    of_its_goal = (
        _of_groups(state, group_task(planned.goal_id)) if planned and planned.goal_id else []
    )
    return _of_groups(state, task) + of_its_goal


def _of_groups(state: State, task: str) -> list[Finding]:
    return [f for f in blocking(state.history(task), state.history) if f.dimension == INTEGRATION]
