"""What can refuse a dispatch, in the order in which the protocol tests it."""

import shutil
from collections.abc import Awaitable, Callable

from flywheel import streams
from flywheel.config import Worker
from flywheel.errors import FlywheelError, Refusal
from flywheel.factory.attempts import capacity, prerequisites
from flywheel.factory.attempts.disk import disk_has_room
from flywheel.factory.attempts.draft import Draft
from flywheel.factory.context import Factory
from flywheel.factory.facts import require_at_rest
from flywheel.factory.gauges.quiet import require_no_quiet_gate
from flywheel.files import text_of
from flywheel.protocol import history as past
from flywheel.protocol.brief import has_increment
from flywheel.protocol.owns import overlap
from flywheel.protocol.phrases import some
from flywheel.protocol.schedule import clash


def program_of(factory: Factory, worker: Worker) -> tuple[str, ...]:
    """A relative path is the main checkout's, as the program need not be committed."""
    program, *args = worker.command or (streams.adapter(worker.adapter).program,)
    if (found := shutil.which(program)) and found.startswith(f"{factory.paths.root}/"):
        program = found  # trees do not have the root's tools on their PATH
    return (str(factory.paths.root / program) if "/" in program else program, *args)


def require_agent(factory: Factory, worker: Worker, *, is_here: bool = True) -> None:
    """`is_here` says that it runs on this machine whatever `hosts` says, as a reviewer does."""
    if factory.config.worker_policy.deny and not streams.adapter(worker.adapter).enforces_denials:
        raise FlywheelError(
            f"worker_policy.deny is set but the {worker.adapter} adapter cannot enforce a command"
            " deny list",
            fix="use a claude or opencode worker",
        )
    if not factory.config.hosts or is_here:  # a host is asked when it is chosen
        require_program(factory, worker)


def require_program(factory: Factory, worker: Worker) -> None:
    program = program_of(factory, worker)[0]
    if not shutil.which(program):
        raise FlywheelError(
            f"the agent {program!r} of worker {worker.name} is not on PATH",
            fix=f"install it, or: flywheel config set workers.{worker.name}.adapter OTHER",
        )


def not_suspended(factory: Factory, draft: Draft) -> None:
    if hold := capacity.suspension_hold(factory):
        raise hold


async def not_suspended_at_first(factory: Factory, draft: Draft) -> None:
    not_suspended(factory, draft)


def there_is_room(factory: Factory, draft: Draft) -> None:
    if hold := capacity.room_hold(factory, draft.staff):
        raise hold


def model_is_available(factory: Factory, draft: Draft) -> None:
    if hold := capacity.model_hold(factory, draft.staff):
        raise hold


async def agent_is_there(factory: Factory, draft: Draft) -> None:
    require_agent(factory, draft.worker, is_here=not draft.request.worktree)


async def base_needs_a_new_tree(factory: Factory, draft: Draft) -> None:
    if draft.request.base and not draft.request.worktree:
        raise Refusal("base", "--base only says where a new tree starts", fix="add --worktree")


async def workdir_is_a_tree(factory: Factory, draft: Draft) -> None:
    if not (path := draft.request.workdir):
        return
    if draft.request.worktree:
        raise Refusal("workdir", "--workdir and --worktree each name a tree", fix="drop one")
    tree, root = (factory.trees.at(folder).tree for folder in (path, factory.paths.root))
    if not (tree.exists and tree.common_dir == root.common_dir):
        raise Refusal(
            "workdir",
            f"{path} is not the top of a working tree of this repository",
            fix="make one with `git worktree add PATH`, or use --worktree",
        )
    if path.parent == factory.trees.folder:
        raise Refusal(
            "workdir", f"{path} is one of the trees that flywheel recycles", fix="use --worktree"
        )


async def model_is_approved(factory: Factory, draft: Draft) -> None:
    request, worker = draft.request, draft.worker
    if request.force_model or not (draft.session and request.model):
        return
    previous = past.last(factory.history(draft.task), "dispatched")
    approved = [fallback.model for fallback in worker.fallbacks if fallback.approved]
    if request.model not in (worker.model, previous and previous.model, *approved):
        raise Refusal(
            "L-03",
            f"{request.model} is neither the model of worker {worker.name} nor an approved"
            " fallback, so the session may not go on with it",
            fix="pass --force-model",
        )


async def increment_exists(factory: Factory, draft: Draft) -> None:
    if (number := draft.request.increment) and not has_increment(text_of(draft.prompt), number):
        raise Refusal(
            "increment",
            f"the brief of {draft.task} has no increment {number}",
            fix=f'give it the heading "Increment {number}", or that item under "Increments"',
        )


def not_in_flight(factory: Factory, draft: Draft) -> None:
    unit = factory.state.unit(draft.task)
    require_at_rest(unit)
    if unit and unit.status in ("landed", "withdrawn"):
        raise Refusal(unit.status, f"{unit.id} is {unit.status}", fix="plan it again first")


def no_clash(factory: Factory, draft: Draft) -> None:
    if draft.request.allow_overlap:
        return
    for unit in factory.state.running():
        if found := clash(draft.header, factory.header(unit.id)):
            rule, what = found
            raise Refusal(
                rule,
                f"{draft.task} and the running unit {unit.id} both claim {what}",
                fix=f"wait for {unit.id}, or pass --allow-overlap",
            )


def no_quiet_gate(factory: Factory, draft: Draft) -> None:
    require_no_quiet_gate(factory)


def overlaps(factory: Factory, draft: Draft, workdir: str) -> list[str]:
    """What the attempt will share with running units, for its `dispatched` note."""
    notes: list[str] = []
    for unit in factory.state.running():
        if draft.request.allow_overlap or unit.workdir == workdir:
            ours, theirs = draft.header, factory.header(unit.id)
            shared = {
                "owns-overlap": list(filter(None, [overlap(ours.owns, theirs.owns)])),
                "exclusive-overlap": [name for name in ours.exclusive if name in theirs.exclusive],
                # In one tree, each unit's gate also measures the other's half-done work.
                "shared-gate": [
                    g for g in ours.gates if g in theirs.gates and unit.workdir == workdir
                ],
            }
            notes += (f"{how}: {some(what)} with {unit.id}" for how, what in shared.items() if what)
    return notes


def money_left(factory: Factory, task: str, worker: Worker) -> float:
    """The dollars that the attempt may spend under the unit's cap; 0 if there is no cap."""
    if not (cap := factory.config.unit_cost_cap(worker)):
        return 0
    spent = sum(event.cost for event in factory.history(task))
    if (left := round(cap - spent, 9)) <= 0:
        owner = f"workers.{worker.name}" if worker.unit_cost_usd else "limits"
        raise Refusal(
            "unit-cost",
            f"{task} has cost ${spent:.4f}, and its cap is ${cap:.4f}",
            fix=f"flywheel config set {owner}.unit_cost_usd DOLLARS",
        )
    return left


def under_the_cost_cap(factory: Factory, draft: Draft) -> None:
    money_left(factory, draft.task, draft.worker)


def brief_is_as_planned(factory: Factory, draft: Draft) -> None:
    if draft.amendment and draft.request.strict_brief:
        raise Refusal(
            "T1",
            f"{draft.task}: {draft.amendment.note}",
            fix=f"flywheel plan {draft.source}",
        )


def session_stays_with_its_adapter(factory: Factory, draft: Draft) -> None:
    previous = past.last(factory.history(draft.task), "dispatched")
    if draft.session and previous and previous.adapter not in ("", draft.worker.adapter):
        raise Refusal(
            "resume",
            f"the session belongs to {previous.adapter}, not {draft.worker.adapter}",
            fix="use --delta without --resume, which starts a new session",
        )


# May be slow, and hold no lock.
EARLY_CHECKS: list[Callable[[Factory, Draft], Awaitable[None]]] = [
    not_suspended_at_first,
    base_needs_a_new_tree,
    workdir_is_a_tree,
    model_is_approved,
    prerequisites.variables_are_set,
    prerequisites.gates_are_commands,
    disk_has_room,
    prerequisites.preflight_passes,
    increment_exists,
    agent_is_there,
]
# Look across units, so they are decided under the ledger-wide lock, and must be quick.
LOCKED_CHECKS: list[Callable[[Factory, Draft], None]] = [
    not_suspended,
    not_in_flight,
    no_clash,
    no_quiet_gate,
    there_is_room,
    under_the_cost_cap,
    model_is_available,
    session_stays_with_its_adapter,
    brief_is_as_planned,
]
