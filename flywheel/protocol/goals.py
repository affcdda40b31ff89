"""Goals: what a group of units is for, and how far it has got."""

from typing import NamedTuple

from flywheel.errors import FlywheelError
from flywheel.ledger import Goal, State
from flywheel.protocol import history as past


class Progress(NamedTuple):
    goal: Goal
    units: dict[str, str]  # the status of each unit that it requires, or that was planned for it
    delivered: int


def goals(state: State) -> dict[str, Goal]:
    """Each goal as it was last recorded, in the order in which they were added."""
    return {event.goal.id: event.goal for event in state.of_kind("goal") if event.goal}


def require_goal(state: State, name: str) -> Goal:
    if not (goal := goals(state).get(name)):
        raise FlywheelError(
            f"unknown goal {name!r}",
            fix="see `flywheel goal list`, or add it: flywheel goal add ID --title TEXT",
        )
    return goal


def progress(state: State) -> dict[str, Progress]:
    known = goals(state)
    members = {name: dict.fromkeys(goal.required) for name, goal in known.items()}
    for unit in state.units() if known else ():
        planned = past.last(state.history(unit.id), "planned")
        if planned and planned.goal_id in members and unit.status != "withdrawn":
            members[planned.goal_id][unit.id] = None

    def of(name: str) -> Progress:
        units = {task: state.unit(task) for task in members[name]}
        statuses = {task: (unit and unit.status) or "not planned" for task, unit in units.items()}
        return Progress(known[name], statuses, sum(u.delivered for u in units.values() if u))

    return {name: of(name) for name in known}
