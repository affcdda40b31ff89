"""Everything up to the `dispatched` event. `attend` starts the agent."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from flywheel import files
from flywheel.errors import FlywheelError, Refusal
from flywheel.factory.attempts.checks import EARLY_CHECKS, LOCKED_CHECKS, overlaps
from flywheel.factory.attempts.draft import Draft, Request, draft
from flywheel.factory.attempts.git_writes import git_state
from flywheel.factory.attempts.lost import mark_lost
from flywheel.factory.attempts.manifest import write_manifest
from flywheel.factory.attempts.orphans import clear_the_way
from flywheel.factory.attempts.sessions import carried_plan
from flywheel.factory.context import Factory
from flywheel.factory.landing.moves import settled_site
from flywheel.factory.trees.environment import prepare
from flywheel.factory.trees.pool import Site
from flywheel.factory.trees.setup import as_recorded, changes_a_manifest, setup_refusal
from flywheel.factory.trees.work import dirt
from flywheel.ledger import Event
from flywheel.protocol import brief
from flywheel.protocol import history as past


async def dispatch(factory: Factory, request: Request) -> None:
    """Record the next attempt of a unit, with its tree and files ready. Hold the unit's claim.

    A `Refusal` is recorded as `dispatch_refused` before it is raised.
    """
    await mark_lost(factory, request.task)
    attempt = draft(factory, request)
    try:
        for early_check in EARLY_CHECKS:
            await early_check(factory, attempt)
        await clear_the_way(factory)
        _check(factory, attempt)  # again under the lock; this spares a doomed attempt its setup
        async with _site(factory, attempt) as (site, base, is_new):
            to = partial(_dispatch_to, factory, base=base)
            if factory.config.hosts or any(event.host for event in factory.history(request.task)):
                from flywheel.factory.remote.units import dispatch_on_a_host

                await dispatch_on_a_host(factory, attempt, site, base, to, is_new=is_new)
            else:
                await to(attempt, site, is_new)
    except Refusal as refusal:
        await _record_refusal(factory, request.task, refusal)
        raise
    factory.say(
        f"{request.task} {attempt.attempt} dispatched {attempt.worker.adapter} {attempt.model}"
    )


def check_ahead(factory: Factory, request: Request) -> None:
    """Raise what the limits and the other units have against a dispatch now. Records nothing."""
    _check(factory, draft(factory, request))


def _check(factory: Factory, attempt: Draft) -> None:
    for check in LOCKED_CHECKS:
        check(factory, attempt)


@asynccontextmanager
async def _site(factory: Factory, attempt: Draft) -> AsyncIterator[tuple[Site, str, bool]]:
    """Where the attempt runs, the unit's base there, and whether the tree was just made."""
    task, request = attempt.task, attempt.request
    history = factory.history(task)
    has_begun = bool(past.dispatches(history))
    if request.workdir:
        site = factory.trees.at(request.workdir)
        yield site, await site.tree.head(), False
    elif has_begun and (
        request.is_correction or (request.worktree and factory.trees.holds_tree(task))
    ):
        site = await settled_site(factory, task)
        await _require_base_in(factory, attempt, site)
        yield site, past.base(history) or await site.tree.head(), False
    elif request.worktree:
        base = await _starting_point(factory, request.base)
        async with factory.trees.fresh(task, base) as site:
            yield site, base, True
    else:
        yield factory.trees.at(factory.paths.root), await factory.repo.require_commit(), False


async def _starting_point(factory: Factory, named: str) -> str:
    branch = factory.config.integration.branch
    if not named and not branch:
        return await _head_as_base(factory)
    for name in [named] if named else [f"refs/remotes/origin/{branch}", f"refs/heads/{branch}"]:
        if commit := await factory.repo.commit_of(name):
            return commit
    what = f"--base {named}" if named else f"integration.branch {branch}"
    raise Refusal("base", f"{what} names no commit", fix="check the name, or run `git fetch`")


async def _head_as_base(factory: Factory) -> str:
    head = await factory.repo.require_commit()
    names = factory.config.integration.names
    for name in (*(f"origin/{name}" for name in names), *names):
        if trunk := await factory.repo.commit_of(name):
            if not await factory.repo.is_ancestor(head, trunk):
                factory.warn(
                    f"the new tree starts from HEAD, which has commits that {name} lacks;"
                    f" pass --base {name} to leave them out"
                )
            break
    return head


async def _require_base_in(factory: Factory, attempt: Draft, site: Site) -> None:
    if named := attempt.request.base:
        wanted = await _starting_point(factory, named)
        if not await factory.repo.is_ancestor(wanted, await site.tree.head()):
            raise Refusal(
                "base",
                f"the branch of {attempt.task} already exists and does not contain {named}",
                fix=f"flywheel rebase {attempt.task} --onto {named}",
            )


async def _dispatch_to(
    factory: Factory, attempt: Draft, site: Site, is_new: bool, *, base: str
) -> None:
    paths, task, worker = factory.paths, attempt.task, attempt.worker
    was_set_up = site.is_ours and await _set_up(factory, attempt, site, base)
    if was_set_up and site.mirror:
        await site.mirror.pull()
    before, baseline = (base, {}) if is_new and not was_set_up else await dirt(factory, site)

    git = await git_state(factory, site, is_clean=is_new and not was_set_up)
    snapshot, kept = _prompt_to_keep(factory, attempt)
    try:
        files.replace(snapshot, kept)
        await write_manifest(factory, attempt, site, base=base, before=before, git=git)
    except OSError as error:
        raise FlywheelError(
            f"cannot write the files of {task} {attempt.attempt}: {error}",
            fix="check the disk's free space and permissions",
        ) from error

    dispatched = Event(
        task=task,
        kind="dispatched",
        attempt=attempt.attempt,
        adapter=worker.adapter,
        worker=worker.name,
        model=attempt.model,
        variant=worker.variant,
        line=attempt.staff.line.name if attempt.staff.line else "",
        route=attempt.staff.route,
        lead=factory.session,
        brief=paths.relative(snapshot) if attempt.request.is_correction else attempt.source,
        snapshot=paths.relative(snapshot),
        sha256=brief.prompt_hash(kept),
        header=attempt.header,
        path=paths.relative(paths.run(task, attempt.attempt, ".jsonl")),
        base=base,
        baseline=baseline,
        workdir="" if site.path == paths.root else str(site.path),
        slot=site.slot or 0,
        host=site.mirror.machine.name if site.mirror else "",
        increment=attempt.request.increment,
        cause=attempt.request.cause,
    )
    if attempt.amendment:
        factory.warn(f"{task}: {attempt.amendment.note}; recorded as an amendment")
    plan = carried_plan(factory.history(task), attempt.session, attempt.attempt)
    async with factory.ledger.exclusive():
        _check(factory, attempt)
        if shared := overlaps(factory, attempt, dispatched.workdir):
            dispatched = replace(dispatched, note="; ".join(shared))
            factory.warn(f"{task}: {dispatched.note}")
        await factory.record(*filter(None, [attempt.amendment, dispatched, plan]))


def _prompt_to_keep(factory: Factory, attempt: Draft) -> tuple[Path, bytes]:
    """A correction is kept among the briefs, which git tracks, so it is kept without secrets."""
    name, header = f"{attempt.task}.{attempt.attempt}", attempt.header
    if not attempt.request.is_correction:
        return factory.paths.prompts / f"{name}.txt", attempt.prompt
    text = attempt.prompt.decode(errors="surrogateescape")
    text = factory.ledger.mask.sparing(text, (*header.gates, *header.owns))
    return factory.paths.briefs / f"{name}.delta.txt", text.encode(errors="surrogateescape")


async def _set_up(factory: Factory, attempt: Draft, site: Site, base: str) -> bool:
    setup = await prepare(factory, site, [attempt.header], task=attempt.task, base=base)
    if not setup:
        return False
    await factory.ledger.append(as_recorded(setup, attempt.attempt))
    # A unit that broke setup with its own manifest needs its agent to mend that.
    if setup.reason and not await changes_a_manifest(factory, base, await site.tree.head()):
        raise setup_refusal(setup)
    return True


async def _record_refusal(factory: Factory, task: str, refusal: Refusal) -> None:
    newest = factory.history(task)[-1]
    is_repeat = (newest.rule, newest.note) == (refusal.rule, factory.ledger.mask(refusal.problem))
    if refusal.rule != "suspended" and not is_repeat:
        await factory.ledger.append(
            Event(task=task, kind="dispatch_refused", rule=refusal.rule, note=refusal.problem)
        )
