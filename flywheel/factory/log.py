"""`flywheel log`: events that a lead writes by hand, held to the same rules as the rest."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from flywheel import config
from flywheel.errors import FlywheelError, Refusal, UsageError
from flywheel.factory import feedback
from flywheel.factory.briefs import read_brief
from flywheel.factory.context import Factory
from flywheel.factory.facts import require_at_rest
from flywheel.factory.plan import id_problem
from flywheel.factory.trees.pool import branch_of, ref_of
from flywheel.ledger import Event, InvalidEvent, decode, format_ts, parse_ts, validate
from flywheel.protocol.brief import parse_header
from flywheel.protocol.goals import require_goal
from flywheel.protocol.panel import with_its_panel

# kind -> the only command that writes it
_WRITTEN_BY = {
    "validated": "validate",
    "owns_checked": "validate",
    "finished": "run",
    "landed": "land",
    "land_corrected": "land --correct",
    "excepted": "land --exception",
    "allow_untriaged": "land --allow-untriaged",
    "review_finding": "review --agent",
    "finding_response": "review --dismiss",
    "panel_scoped": "review --agent --panel",
    "group_reviewed": "review --group",
    "shipped": "ship",
    "audited": "audit",
    "release_audited": "audit --release",
    "sharded": "log --shard",
}
# Not `amended`, say, by which a worker could widen its own owns.
_OPEN_TO_WORKERS = ("note", "planned", "session_start", "session_command", "session_end")
_MAX_BATCH_LINES = 100_000
_PERSONAS = {"planned": "planner", "amended": "planner", "staffed": "lead"}


async def log(factory: Factory, events: Sequence[Event], *, replan: bool = False) -> None:
    """Append `events`, all or none. `replan` says that planning a used id again is meant."""
    completed = [await _completed(factory, event) for event in events]
    plans = [event for event in completed if event.kind == "planned"]
    warnings = [] if replan else [w for e in plans for w in await replan_warnings(factory, e.task)]
    new_goals = {event.goal.id for event in completed if event.goal}
    async with factory.ledger.exclusive() as state:
        for event in plans:
            require_at_rest(state.unit(event.task))
            if event.goal_id and event.goal_id not in new_goals:
                require_goal(state, event.goal_id)
        await factory.record(*completed)
        if any(event.kind in feedback.KINDS for event in completed):
            feedback.write_learnings(factory)
    for warning in warnings:
        factory.warn(f"{warning} (--replan silences this)")


async def replan_warnings(factory: Factory, task: str) -> list[str]:
    """Signs that the id is in use: by earlier attempts, or by another checkout's ledger."""
    warnings, unit, branch = [], factory.state.unit(task), branch_of(task)
    if unit and unit.attempts:
        warnings.append(f"{task} already has {unit.attempts} attempt(s); this starts a new plan")
    if await factory.repo.commit_of(ref_of(task)):
        tree = await factory.repo.checkout_of(branch)
        is_foreign = tree and not (unit and tree == Path(unit.workdir))
        where = f" (checked out in {tree})" if is_foreign else ""
        warnings.append(f"branch {branch} already exists{where}; another root may own this id")
    return warnings


def parse_batch(text: str) -> list[Event]:
    """The events of a `log --json` input, one a line."""
    if text.count("\n") > _MAX_BATCH_LINES:
        raise FlywheelError(f"the batch has over {_MAX_BATCH_LINES} lines", fix="split it")
    events = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                events.append(decode(line.encode(), strict=True))
                validate(events[-1])
        except ValueError as error:
            raise FlywheelError(
                f"line {number}: {error}", fix="correct that line; each is one JSON event"
            ) from error
        except InvalidEvent as error:
            raise InvalidEvent(f"line {number}: {error.problem}", fix=error.fix) from error
    if not events:
        raise FlywheelError("the input holds no event", fix="give one JSON event on each line")
    return events


async def shard(factory: Factory) -> bool:
    """Go over to the sharded layout. False if the ledger already had."""
    sealed = await factory.ledger.shard()
    config.set_key(factory.paths.config, "log.shards", "true")
    return sealed


async def _completed(factory: Factory, event: Event) -> Event:
    kind = event.kind
    if kind in _WRITTEN_BY:
        raise Refusal(
            "log",
            f"a {kind} event cannot be written by hand",
            fix=f"use `flywheel {_WRITTEN_BY[kind]}`",
        )
    if kind not in _OPEN_TO_WORKERS:
        factory.require_lead(f"log {kind}")
    event = replace(event, persona=event.persona or _PERSONAS.get(kind, ""), automatic=False)
    if kind == "planned" and (problem := id_problem(event.task)):
        raise FlywheelError(problem, fix="choose another id")
    validate(event)
    if (instant := parse_ts(event.ts)) is not None:
        event = replace(event, ts=format_ts(instant))  # the ledger's times are UTC
    if kind in ("planned", "amended") and event.brief:
        return _with_header(factory, event)
    if kind == "reviewed" and (event.adapter or event.category):
        raise Refusal(
            "log",
            "an agent's review cannot be written by hand",
            fix="use `flywheel review --agent`",
        )
    if kind == "inspected":
        return with_its_panel(event, factory.history(event.task), factory.config.review)
    if kind == "rebased":
        if not (base := await factory.repo.commit_of(event.base)):
            raise UsageError(f"{event.base} names no commit", fix="check --base")
        return replace(event, base=base)
    return event


def _with_header(factory: Factory, event: Event) -> Event:
    path = factory.paths.root / event.brief
    if not path.exists() and Path(event.brief).exists():
        path = Path(event.brief).resolve()
    header = event.header or parse_header(read_brief(path))
    return replace(
        event,
        brief=factory.paths.relative(path),
        header=header,
        owns=header.owns,
        needs=header.needs,
    )
