"""Where one unit stands on disk and in the ledger, and the one thing to do with it next."""

import time
from contextlib import suppress

from msgspec import Struct

from flywheel.errors import FlywheelError
from flywheel.factory.attempts.lost import due_loss
from flywheel.factory.attempts.orphans import job_of
from flywheel.factory.context import Factory
from flywheel.factory.landing.integration import stacked
from flywheel.factory.trees.work import checkpoint_ref, survey
from flywheel.ledger import Event, Unit
from flywheel.protocol import history as past
from flywheel.protocol.findings import blocking, by_owns
from flywheel.protocol.owns import is_bookkeeping
from flywheel.protocol.panel import describe, lacking, required_panel, verdict_matrix
from flywheel.protocol.pauses import LIMITED, pause, suspension
from flywheel.protocol.phrases import some
from flywheel.protocol.readings import Readings
from flywheel.protocol.steps import exit_code


class Advice(Struct, frozen=True):
    action: str = "none"
    reason: str = ""
    command: str = ""


class Tree(Struct):
    path: str = ""
    hash: str = ""  # "" if it cannot be read
    mismatch: str = ""
    unexplained: list[str] = []


async def read_tree(factory: Factory, task: str) -> Tree:
    history, site, repo = factory.history(task), factory.trees.site_of(task), factory.repo
    if not (past.plan(history) and past.dispatches(history) and site.tree.exists):
        return Tree()
    tree = Tree(str(site.path))
    with suppress(FlywheelError, OSError):  # what git cannot tell is unknown, not a mismatch
        work, head = await survey(factory, task, site), await site.tree.head()
        tree.hash = work.tree
        last = past.last(history, "finished", "rebased")
        if last and last.kind == "finished" and last.commit:
            if not await repo.is_ancestor(last.commit, head):
                tree.mismatch = f"HEAD {head[:7]} lacks the attempt's commit {last.commit[:7]}"
        if site.path == factory.paths.root:
            dirty = {change.path for change in work.own}  # the rest may be anyone's
        else:
            dirty = {change.path for change in (*work.own, *work.strays)}
        dirty &= {change.path for change in await repo.diff(head, work.snapshot.tree)}
        for event in history:
            dirty -= {*event.wrote, *event.linked, *event.uncommitted}
            if dirty and event.kind == "dispatched":
                if kept := await repo.commit_of(checkpoint_ref(task, event.attempt)):
                    dirty -= {change.path for change in await repo.diff(f"{kept}^", kept)}
        tree.unexplained = sorted(path for path in dirty if not is_bookkeeping(path))
    return tree


async def advise(factory: Factory, unit: Unit, tree: Tree) -> Advice:
    """The first row of the protocol's table that fits."""
    task, history = unit.id, factory.history(unit.id)
    if unit.in_flight:
        return _in_flight(factory, task)
    if unit.delivered or not past.plan(history):
        return Advice(reason=unit.status)
    if tree.mismatch or tree.unexplained:
        why = tree.mismatch or f"no attempt wrote {some(tree.unexplained)}"
        return Advice("investigate", f"{why} (in {tree.path})")
    ending = past.last(history, "finished", "lost")
    if ending and (unit.status == "lost" or (unit.status == "finished" and exit_code(ending))):
        return _cut_off(factory, unit, ending.reason)
    if unit.status in ("finished", "passed") and (stack := await stacked(factory, task)):
        return Advice("rebase", stack.problem, stack.fix)
    if unit.status == "passed":
        merge = " --merge" * factory.trees.holds_tree(task)
        return Advice("land", "passed", f"flywheel land {task}{merge}")
    _, outside = by_owns(blocking(history, factory.state.history), factory.header(task).owns)
    if outside:
        ids = some([finding.id for finding in outside])
        why = f"findings outside its owns: {ids}; see .flywheel/reviews/{task}.md"
        dismiss = f"flywheel review {task} --dismiss {outside[0].id} --session SESSION --note WHY"
        return Advice("assign-owner", why, dismiss)
    if unit.status != "finished":
        return Advice(reason=unit.status)
    return _finished(factory, task, tree.hash)


def _in_flight(factory: Factory, task: str) -> Advice:
    if factory.claims.is_taken(f"unit {task}"):
        return Advice(reason="supervised")
    if job_of(factory, task):
        return Advice("adopt", "its supervisor is dead", "flywheel recover --apply")
    if lost := due_loss(factory, task):
        return Advice("mark-lost", lost.note, "flywheel recover --apply")
    return Advice(reason="in flight elsewhere")


def _cut_off(factory: Factory, unit: Unit, reason: str) -> Advice:
    now, again = time.time_ns(), f"flywheel run {unit.id} --resume"
    if paused := pause(factory.state, factory.config.limits, unit.model, now):
        return Advice("wait-reset", str(paused), again)
    if reason == "suspended":
        command = "flywheel resume --session SESSION" if suspension(factory.state, now) else again
        return Advice("resume-session", "stopped by a factory suspension", command)
    if reason in (LIMITED, "abandoned-job", "interrupted"):
        return Advice("resume-session", reason, again)
    return Advice(reason=f"{reason}: dispatch or correct")


def reading_of(history: past.History, tree: str) -> Event | None:
    """The owns check since the unit last finished or moved, if it is of `tree`; "" is any."""
    checked = past.last(past.since(history, "finished", "rebased"), "owns_checked")
    return checked if checked and tree in ("", checked.tree) else None


def _finished(factory: Factory, task: str, tree: str) -> Advice:
    history = factory.history(task)
    if not (checked := reading_of(history, tree)):
        was_measured = reading_of(history, "")
        why = "the tree changed since its reading" if was_measured else "it is not measured yet"
        return Advice("re-validate", why, f"flywheel validate {task}")
    readings = Readings.of(history, factory.header(task), checked.tree)
    if readings.shortfalls:
        return Advice(reason=f"correct it: {'; '.join(readings.shortfalls)}")
    panel = required_panel(history, checked.tree, factory.config.review)
    if missing := lacking(verdict_matrix(history, checked.tree, panel)):
        command = f"flywheel review {task} --agent --panel --session SESSION"
        return Advice("review", describe(missing), command)
    command = f"flywheel inspect {task} --verdict pass --session SESSION"
    return Advice("inspect", "its readings pass", command)
