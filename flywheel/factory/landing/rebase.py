"""`flywheel rebase`: moving a unit onto a newer base at the lead's word."""

from flywheel.errors import FlywheelError, Refusal
from flywheel.factory.context import Factory
from flywheel.factory.facts import require_at_rest
from flywheel.factory.landing.integration import integration_tip, no_integration_branch
from flywheel.factory.landing.moves import record_move, settled_site
from flywheel.factory.trees.environment import prepare
from flywheel.factory.trees.pool import Site
from flywheel.factory.trees.setup import as_recorded, setup_refusal
from flywheel.factory.trees.work import commit_work, survey
from flywheel.ledger import Event
from flywheel.protocol import history as past
from flywheel.protocol.phrases import some


async def rebase(factory: Factory, task: str, *, onto: str = "") -> Event | None:
    """Put the unit's own change, committed or not, on `onto`: by default the integration branch.

    Returns the `rebased` event, or None if the unit was there already. A conflict changes nothing.
    """
    factory.require_lead("rebase")
    repo = factory.repo
    with factory.working_on(task):
        site = await _idle_site(factory, task)
        name, tip = await _new_base(factory, onto)
        recorded, head = past.base(factory.history(task)), await site.tree.head()
        if tip == recorded:
            factory.say(f"{task} is already on {name}")
            return None
        # After a rebase by hand, the commits that it brought in are not the unit's.
        fork = await repo.fork_point(head, (await integration_tip(factory))[1] or tip)
        base = fork if fork and await repo.is_ancestor(recorded, fork) else recorded

        snapshot = await site.tree.snapshot()
        if snapshot.unreadable:
            raise Refusal(
                "workdir",
                f"git cannot keep {some(snapshot.unreadable)}, so a rebase would lose it",
                fix=f"move that out of {site.path}",
            )
        everything = await repo.commit(snapshot.tree, head, f"{task} before its rebase\n")
        merge = await repo.replay(base, everything, tip)
        if merge.conflicts:
            raise FlywheelError(
                f"{task} conflicts with {name} in {some(merge.conflicts, 50)}; nothing was changed",
                fix=f"let its agent resolve that: flywheel run {task} --land",
            )
        note = f"was {recorded}, onto {name}"
        if base != recorded:
            note += f", branch forked from {base} (rebased outside flywheel)"
        event = Event(task=task, kind="rebased", base=tip, note=note, cause="rebase")
        event = await record_move(factory, event, merge.tree, kept=everything)
        # Stray files came along; this takes them off the branch again, and leaves them in the tree.
        await commit_work(factory, task, "rebased", await survey(factory, task, site))
        factory.say(f"{task} rebased onto {name} ({tip[:7]})")
        await _set_up_again(factory, site, task, tip)
        return event


async def _idle_site(factory: Factory, task: str) -> Site:
    factory.header(task)  # it must be planned
    require_at_rest(factory.state.unit(task))
    if not factory.trees.holds_tree(task):
        raise Refusal(
            "workdir",
            f"{task} has no tree of its own to rebase",
            fix=f"rebase its work with git, then: flywheel log --task {task} --kind rebased"
            " --base REF --note WHY",
        )
    return await settled_site(factory, task)


async def _new_base(factory: Factory, onto: str) -> tuple[str, str]:
    if not onto:
        name, tip = await integration_tip(factory)
        if not tip:
            raise no_integration_branch(factory)
        return name, tip
    if not (tip := await factory.repo.commit_of(onto)):
        raise FlywheelError(f"--onto {onto} names no commit", fix="check the name, or git fetch")
    return onto, tip


async def _set_up_again(factory: Factory, site: Site, task: str, base: str) -> None:
    if setup := await prepare(factory, site, [factory.header(task)], task=task, base=base):
        await factory.ledger.append(as_recorded(setup))
        if setup.reason:
            raise FlywheelError(
                f"{task} is rebased, but {setup_refusal(setup).problem}",
                fix=f"repair it and run it in {site.path}",
            )
