"""`flywheel land --merge`: one passed unit through the merge queue."""

from dataclasses import replace

from flywheel import files
from flywheel.errors import Refusal
from flywheel.factory.attempts.messages import to_reconcile
from flywheel.factory.context import Factory
from flywheel.factory.facts import not_planned
from flywheel.factory.landing.candidates import Candidate
from flywheel.factory.landing.moves import settled_site
from flywheel.factory.landing.queue import open_queue
from flywheel.factory.landing.target import Target
from flywheel.factory.trees.work import commit_work, survey
from flywheel.ledger import Event
from flywheel.protocol import history as past
from flywheel.protocol.landing import Landing, check_landing, require_pass_of
from flywheel.protocol.readings import passed


async def land_by_merge(
    factory: Factory,
    task: str,
    *,
    onto: str = "",
    note: str = "",
    by_lead: bool = False,
    allow_untriaged: str = "",
) -> Event:
    """Land the unit and return its `landed` event; or refuse, saying how to go on."""
    factory.require_lead("land")
    target = await Target.find(factory, onto)
    await factory.repo.require_identity()
    with factory.working_on(task):
        async with open_queue(factory, target) as queue:
            if not (unit := factory.state.unit(task)):
                raise not_planned(task)
            if unit.status != "landed":
                allowed = past.untriaged(factory.history(task)) if allow_untriaged else ()
                check_landing(Landing(unit, factory.state, factory.config, allowed))
                await require_inspected_tree(factory, task)
                candidate = await Candidate.of(factory, task)
                await queue.land(
                    replace(
                        candidate,
                        note=note,
                        by_lead=by_lead,
                        allowed_signals=allowed,
                        allowed_because=allow_untriaged,
                    )
                )
        outcome = past.last(factory.history(task), "landed", "rebased")
        assert outcome
        if outcome.kind == "landed":
            return outcome
        raise Refusal(
            "land", f"{task} did not land: {outcome.note}", fix=write_delta(factory, outcome)
        )


def write_delta(factory: Factory, rebased: Event) -> str:
    """Write the correction for a unit that was sent back. Returns the command that sends it."""
    delta = factory.paths.briefs / f"{rebased.task}.land-delta.txt"
    files.replace(delta, reconcile_message(factory, rebased))
    return f"flywheel run {rebased.task} --resume --delta {factory.paths.relative(delta)}"


async def require_inspected_tree(factory: Factory, task: str) -> None:
    """Make sure that the unit's branch holds exactly what was passed."""
    if not factory.trees.holds_tree(task):
        raise Refusal(
            "land",
            f"{task} has no tree of its own to land from",
            fix=f"commit its work yourself, then: flywheel land {task} --commit SHA",
        )
    work = await survey(factory, task, await settled_site(factory, task))
    verdict = require_pass_of(factory.history(task), work.tree)
    await commit_work(factory, task, verdict.attempt or "passed", work)


def reconcile_message(factory: Factory, rebased: Event) -> str:
    readings = factory.history(rebased.batch) if rebased.batch else ()
    failed = [reading for reading in readings if not passed(reading)]
    return to_reconcile(factory.paths, factory.header(rebased.task), rebased, failed)
