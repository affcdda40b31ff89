"""Recording a landing that a person made: `land --commit` and `land --correct`."""

import re
from collections.abc import Collection

from msgspec.structs import replace

from flywheel.errors import Inconclusive, Refusal, UsageError
from flywheel.factory.context import Factory
from flywheel.factory.landing.integration import SET_THE_BRANCH, stacked
from flywheel.ledger import Event, Unit
from flywheel.protocol import history as past
from flywheel.protocol.landing import Landing, check_landing, landing_events
from flywheel.protocol.owns import covers, is_bookkeeping
from flywheel.protocol.phrases import some
from flywheel.repo import Change

_COMMIT_ID = re.compile(r"[0-9a-fA-F]{7,64}")


async def land_commit(
    factory: Factory,
    task: str,
    name: str,
    *,
    note: str = "",
    by_lead: bool = False,
    exception: str = "",
    allow_untriaged: str = "",
) -> Event:
    """Record that the unit reached the integration branch as commit `name`.

    `exception` is the lead's evidence for a unit that has no pass. Returns the event that holds
    the landing, which is an earlier one if this very commit was recorded before.
    """
    factory.require_lead("land")
    commit = await factory.repo.commit_of(name)
    if not commit and not _COMMIT_ID.fullmatch(name):
        raise UsageError(f"--commit {name!r} is no commit id", fix="give 7 or more hex digits")
    with factory.working_on(task):
        if not (unit := factory.state.unit(task)):
            raise Refusal("T5", f"{task} is not planned", fix="`flywheel status` lists the units")
        if unit.status == "landed":
            return _already_landed(factory, task, commit or name)

        def check() -> None:
            allowed = past.untriaged(factory.history(task)) if allow_untriaged else ()
            unit = factory.state.unit(task)
            assert unit
            check_landing(
                Landing(unit, factory.state, factory.config, allowed, excepted=bool(exception))
            )

        check()
        if not exception and (stack := await stacked(factory, task)):
            raise Refusal("stacked", f"{task} is stacked: {stack.problem}", fix=stack.fix)
        await _require_units_commit(factory, unit, name, commit)
        tree = await factory.repo.measured_tree(commit)
        landed = Event(
            task=task, kind="landed", commit=commit, tree=tree, note=note, lead_implemented=by_lead
        )
        async with factory.ledger.exclusive():
            check()  # again, as git's answers took time
            events = landing_events(factory.history(task), landed, allow_untriaged)
            if exception:
                excepted = Event(task=task, kind="excepted", commit=commit, session=factory.session)
                events.insert(0, replace(excepted, note=exception, reason=unit.status))
            await factory.record(*events)
            factory.trees.unlink(task)
    factory.say(f"{task} landed {commit[:7]}" + (" on a recorded exception" if exception else ""))
    return landed


async def correct_landing(factory: Factory, task: str, name: str, *, reason: str) -> Event:
    """Supersede the commit that the unit's landing names."""
    factory.require_lead("correct a landing")
    commit = await factory.repo.commit_of(name)
    with factory.working_on(task):
        unit, wrong = factory.state.unit(task), _landing(factory, task)
        if not (unit and wrong):
            raise Refusal(
                "T5", f"{task} has no landing to correct", fix=f"flywheel land {task} --commit SHA"
            )
        if not commit and not _COMMIT_ID.fullmatch(name):
            raise Refusal("T5", f"{name!r} is no commit id", fix="give 7 or more hex digits")
        if _same(wrong.commit, commit or name):
            raise Refusal(
                "T5", f"{task} already landed as {wrong.commit[:7]}", fix="name the right commit"
            )
        await _require_units_commit(factory, unit, name, commit)
        event = Event(
            task=task,
            kind="land_corrected",
            commit=commit,
            tree=await factory.repo.measured_tree(commit),
            note=reason,
            session=factory.session,
        )
        await factory.record(event)
    factory.say(f"{task} landed {commit[:7]}, not {wrong.commit[:7]}")
    return event


def _landing(factory: Factory, task: str) -> Event | None:
    return past.last(factory.history(task), "landed", "land_corrected")


def _same(one: str, other: str) -> bool:
    """Either id may be abbreviated."""
    shorter, longer = sorted((one.lower(), other.lower()), key=len)
    return bool(shorter) and longer.startswith(shorter)


def _already_landed(factory: Factory, task: str, commit: str) -> Event:
    landing = _landing(factory, task)
    assert landing
    if not _same(landing.commit, commit):
        raise Refusal(
            "T5",
            f"{task} already landed as {landing.commit[:7]}",
            fix=f"if that is wrong: flywheel land {task} --correct {commit} --reason WHY"
            " --session YOU",
        )
    return landing


async def _require_units_commit(factory: Factory, unit: Unit, name: str, commit: str) -> None:
    """The commit must be on the integration branch, and change some file of the unit's."""
    if not commit:
        raise Inconclusive(f"commit {name} is not in this repository", fix="git fetch")
    branch = " or ".join(factory.config.integration.names)
    if not await _integration_refs(factory, f"--contains={commit}"):
        if not await _integration_refs(factory):
            raise Inconclusive(
                f"there is no branch {branch}, here or on a remote",
                fix=f"git fetch, or: {SET_THE_BRANCH}",
            )
        problem, fix = f"is not on {branch}", "merge it there first, or git fetch"
    else:
        touched = _paths(await factory.repo.changes_of(commit))
        changed = await _passed_paths(factory, unit.id)
        if changed.intersection(touched) if changed else _fits_the_owns(unit, touched):
            return
        problem = f"changes no file of {unit.id} ({some(sorted(changed or unit.owns))})"
        fix = "name the commit that holds its work"
    subject = await factory.repo.git.text(
        "rev-list", "-1", "--no-commit-header", "--format=%s", commit
    )
    raise Refusal("T5", f'{commit[:7]} "{subject}" {problem}', fix=fix)


def _fits_the_owns(unit: Unit, paths: Collection[str]) -> bool:
    return not unit.owns or any(covers(unit.owns, path) for path in paths)


async def _integration_refs(factory: Factory, *filters: str) -> list[str]:
    names = factory.config.integration.names
    patterns = (f"refs/{where}/{name}" for where in ("heads", "remotes/*") for name in names)
    listing = await factory.repo.git.text(
        "for-each-ref", "--format=%(refname)", *filters, *patterns
    )
    # A pattern also matches the branches below it, such as main/old.
    return [ref for ref in listing.split("\n") if ref.endswith(tuple(f"/{n}" for n in names))]


async def _passed_paths(factory: Factory, task: str) -> set[str]:
    """What the unit had changed when it last passed; nothing if git can no longer tell."""
    history = past.since(factory.history(task), "planned")
    for index, event in reversed(list(enumerate(history))):
        if event.kind == "inspected" and event.verdict == "pass":
            base = await factory.repo.commit_of(past.base(history[:index]))
            tree = await factory.repo.tree_of(event.tree)
            return _paths(await factory.repo.diff(base, tree)) if base and tree else set()
    return set()


def _paths(changes: list[Change]) -> set[str]:
    return {change.path for change in changes if not is_bookkeeping(change.path)}
