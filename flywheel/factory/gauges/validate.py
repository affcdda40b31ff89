"""`flywheel validate`: a unit's gates and its owns check, on one tree."""

from flywheel.errors import Refusal
from flywheel.factory.context import Factory
from flywheel.factory.gauges.gates import open_bench, reading
from flywheel.factory.gauges.owns import check_owns
from flywheel.factory.landing.rebase import settled_site
from flywheel.factory.trees.work import Work, survey
from flywheel.ledger import Event
from flywheel.protocol.readings import Readings, describe, gates_of, passed, some


async def validate(
    factory: Factory, task: str, *, live: bool = False, work: Work | None = None
) -> Readings:
    """Measure the unit's tree and record the readings. `work` is a survey that was just taken."""
    factory.require_lead("validate")
    with factory.working_on(task):
        header = factory.header(task)
        if not (gates := gates_of(header, live=live)):
            raise Refusal(
                "T3",
                f"{task} declares no gate",
                fix=f"add a `gate:` line to its brief, or let `flywheel run {task}` give it the"
                " project's",
            )
        work = work or await survey(factory, task, await settled_site(factory, task))
        site, unit = work.site, factory.state.unit(task)
        template = reading(
            factory,
            site,
            task=task,
            attempt=unit.current if unit else "",
            tree=work.tree,
            commit=await site.tree.head(),
        )
        owns = await check_owns(factory, work, template)
        taken: dict[str, Event | None] = {}
        async with open_bench(factory, site, work.snapshot, template, base=work.base) as bench:
            for gate, command in gates.items():
                if activity := factory.activity.get(task):
                    activity.action = command
                event = taken[gate] = await bench.read(gate, command)
                verdict = "pass" if passed(event) else f"FAIL ({describe(event)}) {event.path}"
                factory.say(f"{task} gate {gate}: {verdict}")
        # The owns check comes last in the ledger, and so marks a set of readings as whole.
        await factory.record(*filter(None, taken.values()), owns)
        factory.say(f"{task} owns: " + (f"outside {some(owns.outside)}" if owns.outside else "ok"))
        return Readings(work.tree, taken, owns)
