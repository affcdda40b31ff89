"""`flywheel log`: events that a lead writes by hand, held to the same rules as the rest."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from flywheel import config, files
from flywheel.errors import FlywheelError, Refusal, UsageError
from flywheel.factory.briefs import read_brief
from flywheel.factory.context import Factory
from flywheel.factory.plan import id_problem, require_not_running
from flywheel.ledger import Event, decode, validate
from flywheel.protocol.brief import parse_header

# kind -> the only command that writes it
_WRITTEN_BY = {
    "validated": "validate",
    "owns_checked": "validate",
    "finished": "run",
    "landed": "land",
    "land_corrected": "land --correct",
    "excepted": "land --exception",
    "allow_untriaged": "land --allow-untriaged",
    "shipped": "ship",
    "sharded": "log --shard",
}
_PERSONAS = {"planned": "planner", "amended": "planner", "staffed": "lead"}


async def log(factory: Factory, events: Sequence[Event]) -> None:
    """Append `events`, all or none."""
    completed = [await _completed(factory, event) for event in events]
    async with factory.ledger.exclusive():
        for event in completed:
            if event.kind == "planned":
                require_not_running(factory, event.task)
        await factory.record(*completed)


def parse_batch(data: bytes) -> list[Event]:
    """The events of a `log --json` input, one a line."""
    events = []
    for number, line in enumerate(files.text_of(data).split("\n"), 1):
        try:
            if line.strip():
                events.append(decode(line.encode(), strict=True))
        except ValueError as error:
            raise FlywheelError(
                f"line {number}: {error}", fix="give one JSON event on each line"
            ) from error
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
    if kind in ("inspected", "reviewed"):
        factory.require_lead("judge a unit")
    event = replace(event, persona=event.persona or _PERSONAS.get(kind, ""), automatic=False)
    if kind == "planned" and (problem := id_problem(event.task)):
        raise FlywheelError(problem, fix="choose another id")
    validate(event)
    if kind in ("planned", "amended") and event.brief:
        return _with_header(factory, event)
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
