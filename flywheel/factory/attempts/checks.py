"""What can refuse a dispatch, in the order in which the protocol tests it."""

import shutil
from collections.abc import Awaitable, Callable

from flywheel import streams
from flywheel.config import Worker
from flywheel.errors import FlywheelError, Refusal
from flywheel.factory.attempts.draft import Draft
from flywheel.factory.context import Factory
from flywheel.protocol import history as past
from flywheel.protocol.schedule import clash


def program_of(factory: Factory, worker: Worker) -> tuple[str, ...]:
    """A relative path is the main checkout's, as the program need not be committed."""
    program, *args = worker.command or (streams.adapter(worker.adapter).program,)
    return (str(factory.paths.root / program) if "/" in program else program, *args)


def require_agent(factory: Factory, worker: Worker) -> None:
    if factory.config.worker_policy.deny and not streams.adapter(worker.adapter).enforces_denials:
        raise FlywheelError(
            f"worker_policy.deny is set but the {worker.adapter} adapter cannot enforce a command"
            " deny list",
            fix="use a claude or opencode worker",
        )
    program = program_of(factory, worker)[0]
    if not shutil.which(program):
        raise FlywheelError(
            f"the agent {program!r} of worker {worker.name} is not on PATH",
            fix=f"install it, or: flywheel config set workers.{worker.name}.adapter OTHER",
        )


async def agent_is_there(factory: Factory, draft: Draft) -> None:
    require_agent(factory, draft.worker)


async def base_needs_a_new_tree(factory: Factory, draft: Draft) -> None:
    if draft.request.base and not draft.request.worktree:
        raise Refusal("base", "--base only says where a new tree starts", fix="add --worktree")


def not_in_flight(factory: Factory, draft: Draft) -> None:
    unit = factory.state.unit(draft.task)
    if unit and unit.in_flight:
        raise Refusal(
            "in-flight",
            f"{unit.id} {unit.current} is still {unit.status}",
            fix=f"follow it to its end: flywheel run {unit.id} -j 1",
        )
    if unit and unit.status in ("landed", "withdrawn"):
        raise Refusal(unit.status, f"{unit.id} is {unit.status}", fix="plan it again first")


def no_clash(factory: Factory, draft: Draft) -> None:
    if draft.request.allow_overlap:
        return
    for unit in factory.state.open_units():
        if unit.in_flight and (found := clash(draft.header, factory.header(unit.id))):
            rule, what = found
            raise Refusal(
                rule,
                f"{draft.task} and the running unit {unit.id} both claim {what}",
                fix=f"wait for {unit.id}, or pass --allow-overlap",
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
    base_needs_a_new_tree,
    agent_is_there,
]
# Look across units, so they are decided under the ledger-wide lock, and must be quick.
LOCKED_CHECKS: list[Callable[[Factory, Draft], None]] = [
    not_in_flight,
    no_clash,
    session_stays_with_its_adapter,
]
