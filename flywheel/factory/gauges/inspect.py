"""`flywheel inspect`: the lead's verdict on a unit."""

from pathlib import Path

from msgspec.structs import replace

from flywheel.errors import Refusal
from flywheel.factory.context import Factory
from flywheel.factory.facts import not_planned
from flywheel.factory.gauges.places import recorded, require_commit, require_no_agent, visit
from flywheel.ledger import Event
from flywheel.protocol import history as past
from flywheel.protocol.panel import with_its_panel
from flywheel.protocol.passes import grounds


async def inspect(
    factory: Factory,
    task: str,
    verdict: str,
    *,
    session: str,
    note: str = "",
    commit: str = "",
    workdir: Path | None = None,
    measured: str = "",
) -> Event:
    """Record a verdict on the unit's tree as it is now, on `workdir`, or on `commit`.

    A pass needs green readings. A wave gives the tree that it has just `measured`, and its verdict
    is marked as automatic.
    """
    factory.require_lead("inspect")
    with factory.working_on(task):
        if not (unit := factory.state.unit(task)):
            unknown = not_planned(task)
            raise Refusal("T3", unknown.problem, fix=unknown.fix)
        if unit.status == "landed":
            raise Refusal("T5", f"{task} has already landed", fix="plan it again to do more on it")
        require_no_agent(factory, task)
        event = Event(
            task=task,
            kind="inspected",
            verdict=verdict,
            tree=measured,
            session=session,
            note=note,
            workdir=unit.workdir,
            persona="inspector",
            automatic=bool(measured),
        )
        if not measured:
            event = await _look(factory, event, commit, workdir)
        event = with_its_panel(event, factory.history(task), factory.config.review)
        await factory.record(event)
        return event


async def _look(factory: Factory, event: Event, commit: str, workdir: Path | None) -> Event:
    """`event` with the tree that it judges."""
    if commit and not workdir and factory.trees.holds_tree(event.task):
        workdir = factory.paths.root  # all of our trees share its commits
    async with visit(factory, event.task, workdir) as (there, site):
        commit = commit and await require_commit(there, commit)
        tree = await there.repo.measured_tree(commit or (await site.tree.snapshot()).tree)
        event = replace(event, tree=tree, commit=commit, workdir=recorded(factory, site.path))
        return await _with_its_grounds(there, event) if event.verdict == "pass" else event


async def _with_its_grounds(factory: Factory, event: Event) -> Event:
    """Name the tree whose readings a pass borrows, if it does."""
    history = factory.history(event.task)
    if not past.plan(history):
        return event
    tree = grounds(event, history, factory.header(event.task), factory.facts).readings.tree
    if tree == event.tree:
        return event
    # `verify` compares the two again, and git discards what no ref reaches.
    both = filter(None, await factory.repo.resolve(f"{tree}^{{tree}}", event.tree))
    await factory.repo.update_refs({f"refs/flywheel/trees/{one}": one for one in both})
    return replace(event, note=f"{event.note}; reading from tree {tree} (diff outside owns)")
