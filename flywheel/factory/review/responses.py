"""Sending findings to the worker, and recording what it, or the lead, says of them."""

from collections.abc import Sequence

from flywheel import files
from flywheel.errors import FlywheelError, UsageError
from flywheel.factory.attempts.draft import Request
from flywheel.factory.context import Factory
from flywheel.factory.review.record import require_outsider, write_thread
from flywheel.ledger import Event
from flywheel.protocol import history as past
from flywheel.protocol.answers import read_responses
from flywheel.protocol.findings import DISMISSED, Finding, rounds
from flywheel.protocol.groups import findings_of, members_of
from flywheel.protocol.review_steps import CAUSE, unanswered
from flywheel.protocol.thread import delta

_NO_ANSWER = ("disputed", "missing: the worker gave no answer")


def write_delta(factory: Factory, task: str, found: Sequence[Finding]) -> str:
    """Keep the correction for `found` among the briefs, and return it."""
    text = delta(factory.header(task), found)
    number = rounds(factory.history(task))[-1].number
    files.replace(factory.paths.briefs / f"{task}.review-{number}.txt", text)
    return text


def fix_request(factory: Factory, task: str, found: Sequence[Finding], worker: str) -> Request:
    """To `worker`, or the one that built the unit. A session never goes to another adapter."""
    config = factory.config
    built = past.last(factory.history(task), "dispatched") or Event()
    alike = [w for w in config.workers if w.name == built.worker]
    alike += (w for w in config.workers if (w.adapter, w.model) == (built.adapter, built.model))
    chosen = config.worker(worker) if worker or not alike else alike[0]
    if not (worker or alike):
        factory.warn(f"no configured worker built {task}, so {chosen.name} gets its findings")
    return Request(
        task=task,
        worker=chosen.name,
        resume=chosen.adapter == built.adapter,
        message=write_delta(factory, task, found),
        cause=CAUSE,
    )


async def record_responses(factory: Factory, task: str) -> None:
    """Record the worker's answers to the findings that it was last sent, unless that is done."""
    history = factory.history(task)
    if not (sent := unanswered(history, factory.state.history)):
        return
    start = max(index for index, event in enumerate(history) if event.cause == CAUSE)
    reports = (factory.paths.root / e.path for e in history[start:] if e.kind == "report")
    said = read_responses("\n".join(files.text_of(p.read_bytes()) for p in reports if p.is_file()))
    responses = []
    for finding in sent:
        verdict, note = said.get(finding.id, _NO_ANSWER)
        responses.append(
            Event(
                task=task,
                kind="finding_response",
                attempt=history[start].attempt,
                session=past.agent_session(history),
                finding=finding.id,
                verdict=verdict,
                note=note,
            )
        )
    await factory.record(*responses)
    write_thread(factory, task)


async def dismiss(factory: Factory, task: str, name: str, *, session: str, why: str) -> Event:
    """Close a finding on the lead's word, and with it any later report of the same claim."""
    if not why.strip():
        raise UsageError("a dismissal must give its reason", fix="add --note WHY")
    latest = past.last(factory.history(task), "group_reviewed")
    require_outsider(factory, members_of(latest) if latest else [task], session)
    if not (found := [f for f in findings_of(factory.state, task) if f.id == name]):
        raise FlywheelError(
            f"{task} has no finding {name}", fix=f"flywheel review {task} lists them"
        )
    raised = found[0].event
    event = Event(
        task=raised.task,
        kind="finding_response",
        session=session,
        finding=name,
        verdict="disputed",
        note=f"{DISMISSED} {why.strip()}",
    )
    await factory.record(event)
    for concerned in {raised.task, raised.reason} - {""}:
        write_thread(factory, concerned)
    return event
