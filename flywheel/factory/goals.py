"""`flywheel goal add` and `set`."""

from typing import Any

from msgspec.structs import replace

from flywheel.errors import FlywheelError
from flywheel.factory.context import Factory
from flywheel.ledger import Event, Goal, is_id
from flywheel.protocol.goals import goals, require_goal


async def add_goal(factory: Factory, name: str, **fields: Any) -> Goal:
    async with factory.ledger.exclusive() as state:
        if name in goals(state):
            raise FlywheelError(
                f"goal {name} already exists", fix=f"change it: flywheel goal set {name} ..."
            )
        return await _record(factory, replace(Goal(id=name, title=name, status="active"), **fields))


async def set_goal(factory: Factory, name: str, **fields: Any) -> Goal:
    """Replace the given fields, and keep the others."""
    async with factory.ledger.exclusive() as state:
        return await _record(factory, replace(require_goal(state, name), **fields))


async def _record(factory: Factory, goal: Goal) -> Goal:
    for name in (goal.id, *goal.required):
        if not is_id(name):
            raise FlywheelError(f"{name!r} is not an id", fix="use letters, digits, '.', '_', '-'")
    await factory.record(Event(kind="goal", session=factory.session, goal=goal))
    return goal
