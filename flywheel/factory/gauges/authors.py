"""Who made a change, where a unit is not alone: its neighbours, the lead, or other commits."""

import os
from itertools import takewhile
from pathlib import Path

from flywheel.factory.context import Factory
from flywheel.factory.gauges.lead_edits import LeadEdits
from flywheel.factory.gauges.places import recorded
from flywheel.factory.landing.integration import integration_tip
from flywheel.factory.trees.pool import Site
from flywheel.factory.trees.work import Work
from flywheel.ledger import IN_FLIGHT, Reader, Unit, instant
from flywheel.paths import HOME
from flywheel.protocol import history as past
from flywheel.protocol.owns import covers, is_bookkeeping
from flywheel.repo import Git, shown

_AT_WORK = (*IN_FLIGHT, "finished")


class Authors:
    """The others who may have changed a file of the unit's tree, as the ledger now stands."""

    def __init__(self, factory: Factory, task: str, site: Site) -> None:
        state = factory.ledger.refresh()
        # A tree that the lead names is a copy of the one that the unit ran in.
        workdirs = {recorded(factory, s.path) for s in (site, factory.trees.site_of(task))}
        self._neighbours = {
            unit.id: factory.header(unit.id).owns
            for unit in (() if site.is_ours else state.open_units())
            if unit.id != task and unit.status in _AT_WORK and unit.workdir in workdirs
            if past.plan(state.history(unit.id))
        }
        workers = past.worker_sessions(state.history(task))
        self._edits = LeadEdits(state, site.path, workdirs={"", *workdirs}, workers=workers)

    def of(self, path: str) -> str:
        owners = (task for task, owns in self._neighbours.items() if covers(owns, path))
        return min(owners, default="") or self._edits.author_of(path)


def written(factory: Factory, task: str) -> set[str]:
    """What the unit's agent was seen to write, and what changed in its tree while it ran."""
    return {path for event in past.since(factory.history(task), "planned") for path in event.wrote}


async def committed_paths(factory: Factory, task: str, work: Work, head: str) -> set[str]:
    """What the unit's own commits changed since its base. A merge counts for what it adds."""
    if head == work.base:
        return set()
    _, upstream = await integration_tip(factory)
    paths = await _paths_in(factory, task, head, work.base, upstream)
    # In a person's tree the agent may have committed to the integration branch itself.
    if not work.site.is_ours and (suspects := written(factory, task) - paths):
        suspects &= await _paths_in(factory, task, head, work.base)
        others = _contemporaries(factory, task)
        paths |= {path for path in suspects if not any(covers(u.owns, path) for u in others)}
    return paths


async def _paths_in(factory: Factory, task: str, head: str, *without: str) -> set[str]:
    git = factory.repo.git
    log = await git.fields(
        "log", "-z", "--first-parent", "--no-show-signature",
        "--format=%H %(trailers:key=Flywheel-Task,valueonly,separator=%x20)",
        "--end-of-options", head, *(f"^{commit}" for commit in without if commit), "--",
    )  # fmt: skip
    commits = [
        commit for commit, *tasks in map(bytes.split, log) if not tasks or task.encode() in tasks
    ]
    if not commits:
        return set()
    done = await git.run(
        "diff-tree", "--stdin", "-r", "-c", "-z", "--root", "--name-only", "--no-commit-id",
        stdin=b"\n".join(commits) + b"\n",
    )  # fmt: skip
    return set(shown(done.stdout).split("\0")[:-1])


def _contemporaries(factory: Factory, task: str) -> list[Unit]:
    """The other units that have run and that had not landed when this one was planned."""
    state = factory.state
    began = instant(past.since(state.history(task), "planned")[0].ts)
    landings = takewhile(lambda e: instant(e.ts) > began, state.newest("landed"))
    units = (*state.open_units(), *(state.unit(event.task) for event in landings))
    return [unit for unit in units if unit and unit.id != task and unit.attempts]


async def sibling_changes(factory: Factory, task: str, site: Site) -> dict[str, str]:
    """`<worktree>: <path>` -> its author or "", for what the agent left changed in other trees.

    Only the files that it was seen to write are looked at, however many worktrees there are.
    """
    by_tree: dict[Path, list[str]] = {}
    for name in written(factory, task):
        if os.path.isabs(name):
            file = Path(os.path.realpath(name))
            tree = next((folder for folder in file.parents if (folder / ".git").exists()), None)
            if tree and tree != site.path:
                by_tree.setdefault(tree, []).append(str(file.relative_to(tree)))

    found = {}
    for tree, paths in by_tree.items():
        if await _common_dir(Git(tree)) == await _common_dir(site.tree.git):
            entries = await Git(tree).fields("status", "-z", "--no-renames", "-uall", "--", *paths)
            for path in (shown(entry[3:]) for entry in entries):
                if not is_bookkeeping(path):
                    found[f"{tree}: {path}"] = _author_in(factory, task, tree, path)
    return found


async def _common_dir(git: Git) -> bytes:
    done = await git.run("rev-parse", "--path-format=absolute", "--git-common-dir", ok=(0, 128))
    return done.stdout


def _author_in(factory: Factory, task: str, tree: Path, path: str) -> str:
    ledgers = [(factory.state, recorded(factory, tree))]
    if tree != factory.paths.root and (tree / HOME).is_dir():
        ledgers.append((Reader(tree / HOME, cache=False).state, ""))
    workers = past.worker_sessions(factory.history(task))
    for state, workdir in ledgers:
        for unit in state.begun_units():
            if unit.id != task and unit.workdir == workdir:
                if covers(unit.owns, path):
                    return unit.id
                workers |= past.worker_sessions(state.history(unit.id))
        if author := LeadEdits(state, tree, workdirs={workdir}, workers=workers).author_of(path):
            return author
    return ""
