"""One round of review of a unit: by one agent, or by the panel's members all at once."""

from collections.abc import Callable, Sequence

from flywheel.concurrency import task_group
from flywheel.errors import FlywheelError, Refusal, UsageError
from flywheel.factory.attempts.checks import require_agent
from flywheel.factory.context import Factory
from flywheel.factory.facts import not_planned
from flywheel.factory.gauges.places import require_no_agent, visit
from flywheel.factory.review import record
from flywheel.factory.review.hearing import hear, was_begun
from flywheel.factory.review.responses import record_responses
from flywheel.factory.review.reviewers import Reviewer, reviewer_for
from flywheel.factory.review.subject import Subject, earlier_section, of_unit
from flywheel.factory.trees.work import Work, survey
from flywheel.ledger import DIMENSIONS, Event
from flywheel.protocol import history as past
from flywheel.protocol.findings import INTEGRATION, findings, next_round, rounds
from flywheel.protocol.panel import panel_for


def require_reviewable(factory: Factory, task: str, session: str) -> None:
    record.require_outsider(factory, [task], session)
    if not ((unit := factory.state.unit(task)) and past.plan(factory.history(task))):
        raise not_planned(task)
    if unit.status in ("landed", "withdrawn"):
        raise Refusal("T5", f"{task} is {unit.status}", fix="plan it again to do more on it")
    require_no_agent(factory, task)


async def review_round(
    factory: Factory,
    task: str,
    *,
    session: str,
    dimensions: Sequence[str] | None,
    worker: str = "",
    number: int = 0,
    work: Work | None = None,
    tell: Callable[[str], None] | None = None,
) -> tuple[str, int]:
    """Review the unit's tree as it is, and return that tree and the round. Hold the unit's claim.

    `dimensions` is `[""]` for a general review, and None for the whole panel. A wave gives the
    `work` that it has measured.
    """
    require_reviewable(factory, task, session)
    if number and number < (first_free := next_round(factory.history(task))):
        raise UsageError(f"{task} has had round {number}", fix=f"give --round {first_free} or more")
    await record_responses(factory, task)
    async with visit(factory, task, None) as (there, site):
        subject = await of_unit(factory, task, work or await survey(there, task, site))
        if dimensions != [""]:
            dimensions = await _members(factory, subject, session, dimensions)
        assert dimensions is not None
        reviewers = [reviewer_for(factory.config, name, worker) for name in dimensions]
        for name, chosen, source in reviewers:
            require_agent(factory, chosen)
            if name and tell:
                tell(f"panel {name}: {chosen.adapter}/{chosen.model} (from {source})")
        number = number or next_round(factory.history(task), dimensions, subject.tree)
        errors: list[FlywheelError] = []

        async def hear_out(reviewer: Reviewer) -> None:
            try:
                await _review(factory, subject, reviewer, number, session)
            except FlywheelError as error:  # the others have been paid for, so they go on
                errors.append(error)

        async with task_group() as members:
            for reviewer in reviewers:
                members.start_soon(hear_out, reviewer)
    if errors:
        raise errors[0]
    return subject.tree, number


async def _members(
    factory: Factory, subject: Subject, session: str, wanted: Sequence[str] | None
) -> list[str]:
    """Whom to hear of those `wanted`, once the panel has been fitted to the size of the change."""
    task, config = subject.task, factory.config.review
    everyone = [member.persona for member in config.panel]
    if not everyone:
        raise FlywheelError(
            "review.panel is empty", fix="flywheel config set review.panel correctness"
        )
    if config.panel_min_lines and (lines := await subject.changed_lines()) < config.panel_min_lines:
        one = "correctness" if "correctness" in everyone else everyone[0]
        note = f"{lines} changed lines < review.panel_min_lines {config.panel_min_lines}"
        scoped = Event(
            task=task,
            kind="panel_scoped",
            tree=subject.tree,
            panel=(one,),
            session=session,
            note=note,
        )
        await factory.record(scoped)
        factory.say(f"{task} review panel: {note}; one reviewer: {one}")

    history = factory.history(task)
    # Only a finding's own dimension can close it, however small the change has become.
    raised = [f.dimension for f in findings(history, factory.state.history) if f.blocks]
    needed = [*panel_for(history, subject.tree, config), *(d for d in raised if d in DIMENSIONS)]
    members = [name for name in dict.fromkeys(needed) if wanted is None or name in wanted]
    for latest in rounds(history)[-1:] if wanted is None else ():
        rest = [name for name in members if all(name != r.category for r in latest.reviews)]
        if any(was_begun(factory, subject, latest.number, name) for name in rest):
            return rest
    return members


async def _review(
    factory: Factory, subject: Subject, reviewer: Reviewer, number: int, session: str
) -> None:
    task, dimension = subject.task, reviewer.dimension
    earlier = [
        finding
        for finding in findings(factory.history(task), factory.state.history)
        if not finding.ended_in
        and finding.dimension != INTEGRATION
        and dimension in ("", finding.dimension)
    ]
    async with hear(factory, subject, reviewer, number, notes=earlier_section(earlier)) as answer:
        if dimension or not answer.failure:
            unit = factory.state.unit(task)
            review = record.review_event(subject, reviewer, answer, number, session)
            found = record.finding_events(review, answer.reports, unit.current if unit else "")
            await factory.record(*found, review)
            record.write_thread(factory, task)
            who = f"review {dimension}" if dimension else "review"
            factory.say(f"{task} {who} round {number}: {review.verdict} ({review.note})")
            return
    raise record.no_answer(task, answer)
