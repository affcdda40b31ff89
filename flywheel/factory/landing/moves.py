"""Moving a unit's change onto a new base, in its own tree."""

import anyio
from msgspec.structs import replace

from flywheel.factory.context import Factory
from flywheel.factory.trees.pool import Site, branch_of
from flywheel.ledger import Event
from flywheel.protocol import history as past


async def move_onto(
    factory: Factory, task: str, *, base: str, commit: str, onto: str, why: str, batch: str = ""
) -> None:
    """Make `onto` the unit's base. Conflicts stay in the tree as markers, for its agent.

    The tree must hold no work beyond `commit`, which is kept under a ref.
    """
    merge = await factory.repo.replay(base, commit, onto)
    event = Event(
        task=task,
        kind="rebased",
        base=onto,
        paths=merge.conflicts,
        note=f"{why} (was {base[:7]}, onto {onto[:7]})",
        cause="merge",
        batch=batch,
    )
    await record_move(factory, event, merge.tree, kept=commit)


async def record_move(factory: Factory, rebased: Event, tree: str, *, kept: str) -> Event:
    """Put the unit on `tree`, over its new base. What it held before, `kept`, stays under a ref."""
    repo, task = factory.repo, rebased.task
    moved = await repo.commit(tree, rebased.base, f"{task} rebased\n\nFlywheel-Task: {task}\n")
    await repo.keep(task, kept)
    rebased = replace(rebased, commit=moved)
    with anyio.CancelScope(shield=True):
        # The event first: `settled_site` can finish the job from it, if we are killed.
        await factory.ledger.append(rebased)
        await settled_site(factory, task)
    return rebased


async def settled_site(factory: Factory, task: str) -> Site:
    """The unit's site, with any move that the ledger records carried out."""
    site = await factory.trees.kept_by(task)
    latest = past.last(factory.history(task), "planned", "dispatched", "owns_checked", "rebased")
    if site.is_ours and latest and latest.kind == "rebased" and latest.cause:
        if not await factory.repo.is_ancestor(latest.commit, await site.tree.head()):
            await site.tree.reset(latest.commit, branch=branch_of(task))
    return site
