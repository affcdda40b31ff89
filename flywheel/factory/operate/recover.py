"""`flywheel recover`: whether the record holds, what each unit needs, and doing what is safe."""

import time
from collections.abc import Sequence

from msgspec import Struct

from flywheel.errors import FlywheelError
from flywheel.factory.checkpoints import checkpoints
from flywheel.factory.context import Factory
from flywheel.factory.gauges.validate import validate
from flywheel.factory.landing.rebase import rebase
from flywheel.factory.operate.advice import Advice, Tree, advise, read_tree
from flywheel.factory.operate.attendants import Attendants
from flywheel.factory.operate.resumes import (
    DORMANT_AFTER,
    dormant_units,
    is_dormant,
    resume_the_dead,
)
from flywheel.factory.verify import Item, verify
from flywheel.ledger import Event, Unit, check_chain


class LeadsFailures(Struct):
    lead: str
    current: bool
    failed: list[Item]


class Integrity(Struct):
    ok: bool
    chain: str  # what is wrong with it
    failed: list[Item]
    history: list[Item]  # failures of landed units, which can no longer be acted on
    by_lead: list[LeadsFailures]
    acknowledged: list[str]  # the explained breaks in the chain


class Standing(Struct):
    task: str
    status: str
    attempt: str
    next: Advice
    lead: str = ""
    dormant: bool = False
    lease: str = ""
    run_file: str = ""
    tree: Tree | None = None
    checkpoints: list[str] = []


class Recovery(Struct):
    integrity: Integrity
    tasks: list[Standing]
    applied: list[str]

    @property
    def is_sound(self) -> bool:
        return self.integrity.ok and all(t.next.action != "investigate" for t in self.tasks)


async def recover(
    factory: Factory, *, apply: bool = False, dormant_after: float = DORMANT_AFTER
) -> Recovery:
    integrity = _integrity(factory)
    applied = await _apply(factory, dormant_after) if apply else []
    return Recovery(integrity, await _standings(factory, dormant_after), applied)


def _integrity(factory: Factory) -> Integrity:
    chain = check_chain(factory.paths.home)
    failed: list[Item] = []
    history: list[Item] = []
    for item in verify(factory.paths):
        if not (item.passes or item.inconclusive):
            unit = factory.state.unit(item.task)
            (history if unit and unit.status == "landed" else failed).append(item)
    leads: dict[str, LeadsFailures] = {}
    for item in failed:
        lead = _lead(factory, item.task)
        group = LeadsFailures(lead, bool(lead) and lead == factory.session, [])
        leads.setdefault(lead, group).failed.append(item)
    by_lead = sorted(leads.values(), key=lambda g: (not g.current, not g.lead, g.lead))
    is_ok, explained = chain.intact and not failed, list(map(str, chain.acknowledged))
    return Integrity(is_ok, str(chain.broken or ""), failed, history, by_lead, explained)


def _lead(factory: Factory, task: str) -> str:
    events = reversed(factory.history(task))
    return next((e.lead for e in events if e.kind == "dispatched" and e.lead), "")


async def _standings(factory: Factory, dormant_after: float) -> list[Standing]:
    kept: dict[str, list[str]] = {}
    for one in await checkpoints(factory):
        kept.setdefault(one.task, []).append(one.attempt)
    standings = []
    for unit in factory.state.units():
        if unit.status == "landed":
            standings.append(Standing(unit.id, unit.status, unit.current, Advice(reason="landed")))
        elif unit.status:
            is_at_rest = not (unit.in_flight or unit.delivered)
            tree = await read_tree(factory, unit.id) if is_at_rest else Tree()
            expiry = factory.leases.expiry(unit.id, unit.current)
            standing = Standing(
                unit.id,
                unit.status,
                unit.current,
                await advise(factory, unit, tree),
                lead=_lead(factory, unit.id),
                dormant=is_dormant(unit, dormant_after),
                lease="none" if expiry is None else "live" if expiry >= time.time_ns() else "dead",
                run_file=_run_file(factory, unit),
                tree=tree,
                checkpoints=kept.get(unit.id, []),
            )
            standings.append(standing)
    return standings


def _run_file(factory: Factory, unit: Unit) -> str:
    try:
        with factory.paths.run(unit.id, unit.current, ".jsonl").open("rb") as file:
            file.seek(max(file.seek(0, 2) - 1, 0))
            return "complete" if file.read(1) == b"\n" else "torn"
    except OSError:
        return "missing"


async def _apply(factory: Factory, dormant_after: float) -> list[str]:
    factory.require_lead("recover")
    attendants = Attendants(factory)
    endings, running = await attendants.adopt(sparing=dormant_units(factory, dormant_after))
    done = [(task, f"adopt {task}") for task in running]
    for ending in endings:
        action = "mark-lost" if ending.kind == "lost" else "adopt"
        done.append((ending.task, f"{action} {ending.task} {ending.attempt} ({ending.reason})"))
    resumed = list(map(str, await resume_the_dead(attendants, dormant_after)))
    for standing in await _standings(factory, dormant_after):
        task, action = standing.task, "" if standing.dormant else standing.next.action
        try:
            if action == "rebase" and (moved := await rebase(factory, task)):
                done.append((task, f"rebase {task} onto {moved.base[:7]}"))
            elif action == "re-validate":
                await validate(factory, task)
                done.append((task, f"re-validate {task}"))
        except FlywheelError as error:
            factory.warn(f"{action} {task}: {error}")
    await _record(factory, done)
    return [what for _, what in done] + resumed


async def _record(factory: Factory, done: Sequence[tuple[str, str]]) -> None:
    if done:
        note, tasks = "; ".join(what for _, what in done), sorted({task for task, _ in done})
        await factory.record(Event(kind="recovered", note=note, paths=tuple(tasks)))
