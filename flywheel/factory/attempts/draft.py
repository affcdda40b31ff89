"""From a request to the attempt that it would be. Nothing is written here."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from flywheel.config import Worker
from flywheel.errors import FlywheelError, UsageError
from flywheel.factory.attempts.staffing import Staff, staff
from flywheel.factory.briefs import read_brief
from flywheel.factory.context import Factory
from flywheel.factory.facts import not_planned
from flywheel.factory.plan import plan_event
from flywheel.ledger import Event, Header
from flywheel.protocol import brief
from flywheel.protocol import history as past

_DRIFT = "brief-drift: the brief was edited after it was planned"


class NoSession(UsageError):
    """There is nothing to resume."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the lead, or a wave, asks for. Times are seconds, and None is the configured one."""

    task: str
    worker: str = ""
    model: str = ""
    force_model: bool = False  # resume on a model that the worker's config does not approve
    resume: bool = False
    increment: int = 0  # do only this part of the brief
    strict_brief: bool = False  # refuse a brief that was edited since it was planned
    delta: Path | None = None  # a correction that a person wrote; its header counts
    message: str = ""  # a correction that flywheel wrote; it has no header
    cause: str = ""  # why a wave sends the unit back
    worktree: bool = False
    workdir: Path | None = None  # a tree that the lead prepared, with links resolved
    base: str = ""  # where a new branch starts
    allow_overlap: bool = False
    start_timeout: float | None = None
    stall_timeout: float | None = None
    set_aside: frozenset[str] = frozenset()  # project gates that were red before the unit came

    def __post_init__(self) -> None:
        if self.increment and self.is_correction:
            raise UsageError(
                "--increment starts a new session on the brief", fix="drop --resume and --delta"
            )

    @property
    def is_correction(self) -> bool:
        return self.resume or bool(self.delta or self.message)


@dataclass(frozen=True)
class Draft:
    request: Request
    attempt: str
    staff: Staff
    session: str  # the one to resume, if any
    source: str  # the file that the prompt came from, if any
    prompt: bytes
    header: Header  # what the attempt will be measured against
    amendment: Event | None  # records that the brief was edited since it was planned

    @property
    def task(self) -> str:
        return self.request.task

    @property
    def worker(self) -> Worker:
        return self.staff.worker

    @property
    def model(self) -> str:
        return self.staff.model


def draft(factory: Factory, request: Request) -> Draft:
    task, history = request.task, factory.history(request.task)
    if not (plan := past.plan(history)):
        raise not_planned(task)
    session = past.agent_session(history) if request.resume else ""
    source, amendment = "", None

    if not request.is_correction:
        source, prompt = plan.brief, read_brief(factory.paths.root / plan.brief)
        header = brief.parse_header(prompt)
        if plan.header and plan.header.sha256 != header.sha256:
            amendment = replace(plan_event("amended", task, source, header, ""), note=_DRIFT)
    elif request.message:
        header, prompt = factory.header(task), request.message.encode()
        if not session:  # a new session has never seen the brief
            prompt = read_brief(factory.paths.root / plan.brief) + b"\n\n" + prompt
    else:
        if request.resume and not session:
            raise NoSession(f"{task} has no agent session to resume", fix=f"flywheel run {task}")
        path = request.delta or default_delta(factory, task)
        source = factory.paths.relative(path)
        if not (request.delta or path.exists()):
            raise FlywheelError(
                f"{task} has no correction to resume with",
                fix=f"write it in {source}, or name a file with --delta",
            )
        prompt = read_brief(path)
        header = past.corrected(factory.header(task), brief.parse_header(prompt))

    return Draft(
        request=request,
        attempt=past.next_attempt(history, correction=request.is_correction),
        staff=staff(
            factory,
            task,
            header,
            worker=request.worker,
            model=request.model,
            is_correction=request.is_correction,
        ),
        session=session,
        source=source,
        prompt=prompt,
        header=_with_gates(factory, request, header),
        amendment=amendment,
    )


def default_delta(factory: Factory, task: str) -> Path:
    return factory.paths.briefs / f"{task}.delta.txt"


def _with_gates(factory: Factory, request: Request, header: Header) -> Header:
    if header.gates:
        gates = header.gates
    else:
        gates = tuple(g for g in factory.config.review.group_gates if g not in request.set_aside)
    if not gates:
        raise FlywheelError(
            f"{request.task} has no gate, so its work could not be measured",
            fix="add a `gate:` line to its brief, and plan it again",
        )
    return replace(header, gates=gates)
