"""`flywheel review TASK`: a verdict by hand, or an agent's review and the loop that fixes it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from flywheel.errors import FlywheelError, Refusal
from flywheel.factory.attempts.draft import Request
from flywheel.factory.attempts.orphans import job_of
from flywheel.factory.attempts.run import run
from flywheel.factory.context import Factory
from flywheel.factory.gauges.places import visit
from flywheel.factory.gauges.validate import Validation, validate
from flywheel.factory.review.record import require_outsider
from flywheel.factory.review.responses import fix_request, record_responses
from flywheel.factory.review.rounds import require_reviewable, review_round
from flywheel.factory.trees.environment import prepare
from flywheel.factory.trees.setup import setup_refusal
from flywheel.factory.trees.work import Work, survey
from flywheel.ledger import Event
from flywheel.protocol import history as past
from flywheel.protocol import review_steps
from flywheel.protocol.findings import INTEGRATION, Finding, by_owns, findings
from flywheel.protocol.panel import Matrix, lacking, panel_for, verdict_matrix
from flywheel.protocol.steps import exit_code


@dataclass(frozen=True, kw_only=True)
class Options:
    session: str
    panel: bool = False
    worker: str = ""  # the general reviewer
    round: int = 0
    fix: bool = False
    rounds: int = review_steps.ROUNDS
    fix_worker: str = ""
    worktree: bool = False
    allow_overlap: bool = False
    tell: Callable[[str], None] | None = None  # hears who is on the panel


@dataclass(frozen=True)
class Outcome:
    verdict: str  # pass, correct, or incomplete if only crashes keep it from a pass
    tree: str
    round: int
    findings: list[Finding]  # the open ones
    matrix: Matrix
    needs_owner: list[str]  # the blocking findings outside the unit's owns


async def by_agent(factory: Factory, task: str, options: Options) -> Outcome:
    """Review the unit; with `fix`, send the findings back and review again while rounds remain."""
    factory.config.worker(options.fix_worker)  # a wrong name must not cost a review
    with factory.working_on(task):
        if options.fix and _is_being_fixed(factory, task):
            require_outsider(factory, [task], options.session)
            await _fix(factory, Request(task=task), options)
        outcome = await _round(factory, task, options)
        for _ in range(options.rounds - 1 if options.fix else 0):
            own = (f for f in outcome.findings if f.blocks and f.dimension != INTEGRATION)
            if inside := by_owns(own, factory.header(task).owns)[0]:
                await _fix(factory, fix_request(factory, task, inside, options.fix_worker), options)
            elif outcome.verdict != "incomplete":
                break
            outcome = await _round(factory, task, replace(options, round=0, tell=None))
        return outcome


async def _round(factory: Factory, task: str, options: Options) -> Outcome:
    tree, number = await review_round(
        factory,
        task,
        session=options.session,
        dimensions=None if options.panel else [""],
        worker=options.worker,
        number=options.round,
        tell=options.tell,
    )
    history = factory.history(task)
    found = [finding for finding in findings(history, factory.state.history) if finding.is_open]
    dimensions = panel_for(history, tree, factory.config.review) if options.panel else ()
    matrix = verdict_matrix(history, tree, dimensions)
    verdict = "incomplete" if lacking(matrix) else "pass"
    verdict = "correct" if any(finding.blocks for finding in found) else verdict
    outside = by_owns((f for f in found if f.blocks), factory.header(task).owns)[1]
    return Outcome(verdict, tree, number, found, matrix, [finding.id for finding in outside])


def _is_being_fixed(factory: Factory, task: str) -> bool:
    """Whether a loop was killed while the worker had its findings."""
    sent = past.last(factory.history(task), "dispatched")
    return bool(sent and sent.cause == review_steps.CAUSE and job_of(factory, task))


async def _fix(factory: Factory, request: Request, options: Options) -> None:
    task = request.task
    ending = await run(
        factory, replace(request, worktree=options.worktree, allow_overlap=options.allow_overlap)
    )
    if exit_code(ending):
        raise FlywheelError(
            f"the correction of {task} ended with {ending.reason}",
            fix=f"flywheel run {task} --resume, then review it again",
        )
    await record_responses(factory, task)


async def by_hand(
    factory: Factory, task: str, verdict: str, *, session: str, model: str = "", note: str = ""
) -> Event:
    """Record a person's verdict. For a pass the gates run again, in a copy of the unit's tree."""
    with factory.working_on(task):
        require_reviewable(factory, task, session)
        async with visit(factory, task, None) as (there, site):
            work = await survey(there, task, site)
            if verdict == "pass" and (problems := (await _measure(factory, task, work)).shortfalls):
                raise Refusal(
                    "T3",
                    f"tree {work.tree[:7]} has not passed: {'; '.join(problems)}",
                    fix="correct the unit, or give --verdict correct",
                )
        event = Event(
            task=task,
            kind="reviewed",
            verdict=verdict,
            session=session,
            model=model,
            tree=work.tree,
            note=note,
            persona="reviewer",
        )
        await factory.record(event)
        return event


async def _measure(factory: Factory, task: str, work: Work) -> Validation:
    if not await factory.repo.tree_of(work.snapshot.tree):
        return await validate(factory, task)  # a clone of its own, which is isolated as it is
    commit = await factory.repo.commit(work.snapshot.tree, work.base, f"{task}, for review\n")
    async with factory.trees.clean_copy(commit) as copy:
        setup = await prepare(factory, copy, [factory.header(task)], task=task, base=work.base)
        if setup and setup.reason:
            raise setup_refusal(setup)
        isolated = replace(work, site=copy, snapshot=await copy.tree.snapshot())
        return await validate(factory, task, work=isolated)
