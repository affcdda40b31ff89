"""A reviewer's answer as ledger events, and the thread that is generated from them."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from flywheel import files
from flywheel.errors import FlywheelError, Refusal
from flywheel.factory.context import Factory
from flywheel.factory.review.hearing import Answer, folder_of
from flywheel.factory.review.reviewers import Reviewer
from flywheel.factory.review.subject import CUT, Subject
from flywheel.ledger import Event, Tokens
from flywheel.protocol import history as past
from flywheel.protocol import panel
from flywheel.protocol.answers import Report
from flywheel.protocol.findings import BLOCKING
from flywheel.protocol.groups import findings_of
from flywheel.protocol.thread import MARKER, thread


def require_outsider(factory: Factory, tasks: Iterable[str], session: str) -> None:
    """Rule T4, before anything is paid for."""
    factory.require_lead("review")
    for task in tasks:
        if session in past.worker_sessions(factory.history(task)):
            raise Refusal(
                "T4",
                f"session {session} worked on {task}, and cannot review it",
                fix="use the lead's own --session",
            )


def no_answer(task: str, answer: Answer) -> FlywheelError:
    return FlywheelError(
        f"the review of {task} recorded nothing: {answer.failure}",
        fix=f"look at {' and '.join(answer.transcripts)}, then run it again",
    )


def review_event(
    subject: Subject, reviewer: Reviewer, answer: Answer, number: int, session: str
) -> Event:
    severities = [report.severity for report in answer.reports]
    counts = ", ".join(f"{severities.count(name)} {name}" for name in (*BLOCKING, "minor"))
    review = Event(
        task=subject.task,
        kind="reviewed",
        verdict="pass" if set(BLOCKING).isdisjoint(severities) else "correct",
        session=session,
        model=reviewer.worker.model,
        adapter=reviewer.worker.adapter,
        tree=subject.tree,
        persona="reviewer",
        category=reviewer.dimension,
        note=f"{len(severities)} finding(s): {counts}" + (f"; {CUT}" if answer.was_cut else ""),
        tokens=answer.tokens if answer.tokens != Tokens() else None,
        cost=answer.cost or 0,
        round=number,
    )
    if answer.failure:
        return replace(review, verdict="crashed", adapter="", note=answer.failure, round=0)
    return review


def finding_events(review: Event, reports: Sequence[Report], attempt: str = "") -> list[Event]:
    prefix = "-".join(filter(None, (review.task, f"r{review.round}", review.category)))
    return [
        Event(
            task=review.task,
            kind="review_finding",
            attempt=attempt,
            session=review.session,
            model=review.model,
            tree=review.tree,
            persona=review.persona,
            severity=report.severity,
            category=report.category or "",
            title=report.claim,
            observed=report.scenario,
            ask=report.fix or "",
            path=report.file,
            line_no=report.line or 0,
            finding=f"{prefix}-{number}",
        )
        for number, report in enumerate(reports, 1)
    ]


def write_thread(factory: Factory, task: str) -> None:
    """It is only a copy, so trouble with it is a warning."""
    history = factory.history(task)
    tree, matrix = panel.latest_matrix(history, factory.config.review)
    text = thread(task, history, findings_of(factory.state, task), tree, matrix)
    path = folder_of(factory) / f"{task.replace(':', '-')}.md"
    try:
        if path.exists() and MARKER.encode() not in path.read_bytes():
            factory.warn(f"{factory.paths.relative(path)} is not flywheel's, and is left as it is")
        else:
            files.replace(path, text)
    except OSError as error:
        factory.warn(f"cannot write the review thread of {task}: {error}")
