"""`flywheel validate`: a unit's gates and its owns check, on one tree."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from flywheel.errors import Refusal
from flywheel.factory.attempts.prerequisites import require_variables
from flywheel.factory.context import Factory
from flywheel.factory.gauges import remarks
from flywheel.factory.gauges.authors import Authors
from flywheel.factory.gauges.gates import open_bench, reading
from flywheel.factory.gauges.owns import check_owns
from flywheel.factory.gauges.places import furnish, require_commit, require_no_agent, visit
from flywheel.factory.landing.integration import stacked
from flywheel.factory.trees.setup import is_outdated
from flywheel.factory.trees.work import Work, survey
from flywheel.ledger import Event
from flywheel.protocol import history as past
from flywheel.protocol.owns import covers, is_bookkeeping
from flywheel.protocol.passes import quiet_commands
from flywheel.protocol.readings import Readings, gates_of
from flywheel.runtime import HostGone


@dataclass(frozen=True)
class Validation(Readings):
    base_drift: str = ""


async def validate(
    factory: Factory,
    task: str,
    *,
    live: bool = False,
    work: Work | None = None,
    workdir: Path | None = None,
    carry: Sequence[str] = (),
) -> Validation:
    """Measure the unit's tree, or `workdir`, and record the readings.

    `work` is a survey that a wave has just taken; a wave sees to the unit's base itself.
    """
    factory.require_lead("validate")
    with factory.working_on(task):
        if not (gates := gates_of(factory.header(task), live=live)):
            raise Refusal(
                "T3",
                f"{task} declares no gate",
                fix=f"add a `gate:` line to its brief, or let `flywheel run {task}` give it the"
                " project's",
            )
        require_no_agent(factory, task)
        require_variables(task, factory.header(task))
        if work:
            return await _measure(factory, task, work, gates)
        async with visit(factory, task, workdir) as (there, site):
            await require_commit(there, past.base(factory.history(task)) or "HEAD")
            if workdir:
                await furnish(there, task, site, carry)
            work = await survey(there, task, site)
            drift = await remarks.base_drift(there, task, work)
            if note := str(await stacked(there, task) or ""):
                factory.warn(f"{task}: {note}")
            for remark in remarks.on_attempt(factory.history(task)):
                factory.say(f"{task} {remark}")
            return await _measure(there, task, work, gates, note=note, drift=drift)


async def _measure(
    factory: Factory,
    task: str,
    work: Work,
    gates: dict[str, str],
    *,
    note: str = "",
    drift: str = "",
) -> Validation:
    """On the host where the unit's tree was set up, or here if that is gone."""
    sent = past.last(factory.history(task), "dispatched")
    if ran_elsewhere := bool(work.site.is_ours and sent and sent.host):
        from flywheel.factory.remote.units import on_its_host

        try:
            there = await on_its_host(factory, task, work)
            return await _read(factory, task, there, gates, note, drift)
        except HostGone as gone:
            factory.warn(f"{task} is measured on this machine: {gone.problem}")
    return await _read(factory, task, work, gates, note, drift, set_up=ran_elsewhere)


async def _read(
    factory: Factory,
    task: str,
    work: Work,
    gates: dict[str, str],
    note: str,
    drift: str,
    *,
    set_up: bool = False,
) -> Validation:
    site, unit, header = work.site, factory.state.unit(task), factory.header(task)
    attempt, head = unit.current if unit else "", await site.tree.head()
    template = reading(factory, site, task=task, attempt=attempt, tree=work.tree, commit=head)

    def say(lines: Iterable[str]) -> None:
        for line in lines:
            factory.say(f"{task} {line}")

    def by_others(path: str) -> bool:
        if covers(header.owns, path):
            return is_bookkeeping(path)
        return bool(Authors(factory, task, site).of(path))

    async def at_present(event: Event) -> Event:
        """HEAD moves under the gates only in a tree that people use."""
        return event if site.is_ours else replace(event, commit=await site.tree.head())

    taken: dict[str, Event | None] = {}
    async with open_bench(factory, site, work.snapshot, template, base=work.base) as bench:
        if not site.is_ours:
            bench.by_others = by_others
        if set_up or await is_outdated(factory, site, header, work.base, work.snapshot.tree):
            await bench.set_up_again(header)
        for gate, command in gates.items():
            if activity := factory.activity.get(task):
                activity.action = command
            event = await bench.read(gate, command, quiet=command in quiet_commands([header]))
            event = taken[gate] = remarks.blame_neighbours(factory, work, await at_present(event))
            say(remarks.on_gate(factory.history(task), event))
    # The owns check comes last, and so marks a set of readings as whole.
    owns = await check_owns(factory, work, replace(await at_present(template), note=note))
    await factory.record(*filter(None, taken.values()), owns)
    say([f"base drift: {drift}"] if drift else [])
    say(remarks.on_owns(owns))
    return Validation(work.tree, taken, owns, drift)
