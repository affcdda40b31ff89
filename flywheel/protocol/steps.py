"""What a wave does next with one unit: a function of the unit's history, and of nothing else.

That is what makes a wave safe to kill and run again.
"""

from dataclasses import dataclass, field

from flywheel import config
from flywheel.config import Limits
from flywheel.errors import Exit
from flywheel.ledger import Event, Header, Unit
from flywheel.protocol import history as past
from flywheel.protocol.findings import Histories, is_by_an_agent
from flywheel.protocol.history import History
from flywheel.protocol.panel import panel_applies
from flywheel.protocol.passes import INCONCLUSIVE
from flywheel.protocol.readings import NO_CHANGE, Readings
from flywheel.protocol.retries import has_another_chance, session_forgotten
from flywheel.protocol.review_steps import Fix as Fix
from flywheel.protocol.review_steps import Review as Review
from flywheel.protocol.review_steps import Stuck, next_review_step

_CORRECTIONS = ("gates", "merge")  # the causes of a dispatch that count against --corrections


@dataclass(frozen=True)
class Policy:
    land: bool = False
    corrections: int = 1
    limits: Limits = field(default_factory=Limits)
    review: config.Review = field(default_factory=config.Review)


@dataclass(frozen=True)
class Dispatch:
    """Start the unit's first attempt under its plan."""


@dataclass(frozen=True)
class Attend:
    """Follow the attempt in flight to its end, whoever started it."""


@dataclass(frozen=True)
class Resume:
    """Continue an attempt that was cut off."""

    reason: str


@dataclass(frozen=True)
class Restart:
    """Tell a new session what the agent would not hear in the one that it has forgotten."""


@dataclass(frozen=True)
class Measure:
    pass


@dataclass(frozen=True)
class Correct:
    """Send failed readings back to the agent."""

    readings: Readings


@dataclass(frozen=True)
class Reconcile:
    """Send the merge queue's objection back to the agent."""

    rebased: Event


@dataclass(frozen=True)
class Inspect:
    tree: str


@dataclass(frozen=True)
class Land:
    pass


@dataclass(frozen=True)
class End:
    """The unit has got as far as it will. Unless `code` is OK, `fix` is what to type next."""

    code: int
    cause: str
    fix: str = ""


Step = (
    Dispatch
    | Attend
    | Resume
    | Restart
    | Measure
    | Correct
    | Reconcile
    | Review
    | Fix
    | Inspect
    | Land
    | End
)
DISPATCHES = (Dispatch, Resume, Restart, Correct, Reconcile, Fix)
NEEDS_AN_AGENT = (Attend, Review, *DISPATCHES)


def exit_code(finished: Event) -> Exit:
    if finished.reason in ("stop", "") and not finished.rc:
        return Exit.OK
    codes = {"silent": Exit.SILENT, "stalled": Exit.STALLED, "suspended": Exit.REFUSED}
    return codes.get(finished.reason, Exit.UNCLEAN)


def next_step(
    unit: Unit,
    history: History,
    header: Header,
    policy: Policy,
    *,
    known: int,
    histories: Histories = lambda group: (),
) -> Step:
    """`known` is how many events the unit had when this wave took it up.

    Readings from before that are taken again, as someone may have changed the tree since. An
    attempt that failed before that gets one more try, as someone may have removed the cause.
    """
    task, recent = unit.id, history[known:]
    status = unit.status
    if status == "needs-correction":  # what an agent objects to is for the fix loop, not a hold
        status = past.status([event for event in history if not is_by_an_agent(event)])

    def review_of(tree: str) -> Review | Fix | Stuck | None:
        panel = policy.review if panel_applies(history, policy.review) else None
        return next_review_step(history, histories, header, tree, panel, known=known)

    match status:
        case "landed":
            return End(Exit.OK, "landed")
        case "planned":
            return Dispatch()
        case "dispatched" | "running":
            return Attend()
        case "finished" | "lost":
            ending = past.last(history, "finished", "lost")
            assert ending
            if ending.kind == "lost" or exit_code(ending):
                if left_a_first_job(history):
                    return Resume(ending.reason)
                if session_forgotten(history):
                    return Restart()
                return _after_failure(ending, recent, policy.limits)
        case "passed":
            verdict = past.since(history, "inspected", "reviewed")
            stands = verdict[0].kind == "inspected" and not past.last(verdict, "rebased")
            if stands and not (header.owns and review_of(verdict[0].tree)):
                if not header.owns or not policy.land:
                    return End(Exit.OK, "passed")
                if not verdict[0].automatic or len(verdict) <= len(recent):
                    return Land()
        case _:
            return _held_by_a_person(unit, history)

    rounds = sum(event.cause in _CORRECTIONS for event in past.dispatches(history))
    may_correct = rounds < policy.corrections
    # A conflict is no fault of the unit's, so it does not matter what its gates have used up.
    may_merge = sum(e.cause == "merge" for e in past.dispatches(history)) < policy.corrections
    again = f"flywheel run {task}{' --land' if policy.land else ''} --corrections {rounds + 1}"
    latest = past.last(recent, "finished", "owns_checked", "rebased")
    if not latest and (moved := past.last(history, "dispatched", "rebased")) and moved.paths:
        latest = moved if moved.cause and may_merge else None  # its agent has not heard of it yet
    if latest and latest.kind == "rebased" and latest.cause:
        may_correct = may_merge if latest.paths else may_correct
        return Reconcile(latest) if may_correct else End(Exit.GATES, latest.note, again)
    if not latest or latest.kind != "owns_checked":
        return Measure()

    readings = Readings.of(history, header, latest.tree)
    problems = readings.shortfalls
    if unmeasured := [reading for reading in readings.failed if reading.reason == INCONCLUSIVE]:
        if len(unmeasured) == len(problems):  # there is nothing that its agent could correct
            return End(Exit.GATES, "; ".join(problems), again.partition(" --corrections")[0])
    if latest.reason == NO_CHANGE:
        problems.insert(0, "it changed none of the files it owns")
    if problems:
        logs = "".join(f"\noutput: {reading.path}" for reading in readings.failed if reading.path)
        cause = "; ".join(problems) + logs
        return Correct(readings) if may_correct else End(Exit.GATES, cause, again)
    match review_of(latest.tree):
        case None:
            return Inspect(latest.tree) if policy.land else End(Exit.OK, "green")
        case Stuck(cause, fix):
            return End(Exit.REFUSED, cause, fix)
        case step if policy.review.required:
            return step
    with_review = f"flywheel run {task}{' --land' if policy.land else ''} --review"
    return End(Exit.REFUSED, "its review has begun, and has not passed this tree", with_review)


def left_a_first_job(history: History) -> bool:
    """Whether the agent just abandoned a background job, and had not been resumed for one."""
    endings = [event for event in history if event.kind in ("finished", "lost")]
    if not endings or endings[-1].reason != "abandoned-job":
        return False
    was_resumed = endings[-1].attempt.startswith("c") and len(endings) > 1
    return not (was_resumed and endings[-2].reason == "abandoned-job")


def _after_failure(ending: Event, recent: History, limits: Limits) -> Step:
    tried_here = any(event.kind == "dispatched" for event in recent)
    if not tried_here or has_another_chance(ending, recent, limits):
        return Resume(ending.reason)
    cause = f"the agent ended with {ending.reason}" + (f" (exit {ending.rc})" if ending.rc else "")
    return End(
        exit_code(ending) or Exit.UNCLEAN,
        f"{cause}: {ending.note}" if ending.note else cause,
        f"flywheel run {ending.task} --resume",
    )


def _held_by_a_person(unit: Unit, history: History) -> End:
    verdict = past.last(history, "inspected", "reviewed", "blocked", "withdrawn")
    why = (
        f": {verdict.note or verdict.reason}"
        if verdict and (verdict.note or verdict.reason)
        else ""
    )
    if unit.status == "needs-correction":
        fix = f"flywheel run {unit.id} --resume --delta FILE"
    else:
        fix = f"edit {unit.brief} and plan it again"
    return End(Exit.REFUSED, f"it is {unit.status}{why}", fix)
