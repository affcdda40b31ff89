"""`flywheel inspect`: the lead's verdict on a unit."""

from flywheel.errors import Refusal
from flywheel.factory.context import Factory
from flywheel.factory.facts import not_planned
from flywheel.factory.landing.rebase import settled_site
from flywheel.ledger import Event


async def inspect(
    factory: Factory,
    task: str,
    verdict: str,
    *,
    session: str,
    note: str = "",
    measured: str = "",
) -> Event:
    """Record a verdict on the unit's tree as it is now. A pass needs green readings of that tree.

    A wave gives the tree that it has just `measured`, and its verdict is marked as automatic.
    """
    factory.require_lead("inspect")
    with factory.working_on(task):
        if not (unit := factory.state.unit(task)):
            raise not_planned(task)
        if unit.status == "landed":
            raise Refusal("T5", f"{task} has already landed", fix="plan it again to do more on it")
        if unit.in_flight:
            raise Refusal(
                "in-flight", f"{task} is still {unit.status}", fix="wait for its attempt to finish"
            )
        site = factory.trees.site_of(task) if measured else await settled_site(factory, task)
        tree = measured or await factory.repo.measured_tree((await site.tree.snapshot()).tree)
        event = Event(
            task=task,
            kind="inspected",
            verdict=verdict,
            tree=tree,
            session=session,
            note=note,
            workdir=unit.workdir,
            persona="inspector",
            automatic=bool(measured),
        )
        await factory.record(event)
        return event
