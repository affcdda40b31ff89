"""The review's part of a wave: what a green tree still needs before it may be inspected."""

from dataclasses import dataclass

from flywheel import config
from flywheel.ledger import Header
from flywheel.protocol import history as past
from flywheel.protocol.findings import INTEGRATION, Finding, Histories, blocking, by_owns
from flywheel.protocol.history import History
from flywheel.protocol.panel import is_by_a_member, lacking, panel_for, verdict_matrix
from flywheel.protocol.phrases import some

ROUNDS = 3
CAUSE = "review"  # of a dispatch that sends findings back


@dataclass(frozen=True)
class Review:
    """Hear these members of the panel; "" is the general reviewer."""

    dimensions: tuple[str, ...]


@dataclass(frozen=True)
class Fix:
    """Send findings back to the agent."""

    findings: list[Finding]


@dataclass(frozen=True)
class Stuck:
    cause: str
    fix: str


def next_review_step(
    history: History,
    histories: Histories,
    header: Header,
    tree: str,
    panel: config.Review | None,
    *,
    known: int,
) -> Review | Fix | Stuck | None:
    """None when review has no objection to `tree`. With no `panel`, only open findings count."""
    found = blocking(history, histories)
    dimensions = panel_for(history, tree, panel) if panel else ()
    matrix = lacking(verdict_matrix(history, tree, dimensions))
    if not (found or matrix):
        return None
    task = history[0].task
    own = [finding for finding in found if finding.dimension != INTEGRATION]

    # What was said before the worker last had its turn must be said again, even of the same tree.
    lately = [e for e in past.since(history, "dispatched") if e.tree == tree]
    said = {e.category: e.verdict for e in lately if e.kind == "reviewed" and e.adapter}
    seen = past.since(history[known:], "dispatched")
    crashes = [e.category for e in seen if is_by_a_member(e) and not e.adapter]
    raised = dict.fromkeys(finding.dimension for finding in own)
    if "" in raised and "" not in said:
        return Review(("",))  # alone, as a general round closes the members' findings too
    unheard = [name for name in matrix | raised if name not in said or name not in raised]
    if due := [name for name in unheard if name not in crashes]:
        return Review(tuple(due))

    inside, outside = by_owns(own, header.owns)
    fixes = sum(event.cause == CAUSE for event in past.dispatches(history))
    if inside and fixes + 1 < ROUNDS:
        return Fix(inside)
    again = f"flywheel review {task} --agent{' --panel' if panel else ''} --fix --session YOU"
    if found:
        first = (inside or outside or found)[0]
        dismiss = f"flywheel review {task} --dismiss {first.id} --session YOU --note WHY"
        ids = some([finding.id for finding in found])
        if inside:
            return Stuck(f"open blocking review findings: {ids}", f"{again}, or: {dismiss}")
        if outside:
            widen = f"add {first.event.path} to its owns, or: {dismiss}"
            return Stuck(f"open blocking review findings outside its owns: {ids}", widen)
        regroup = f"review {first.event.reason} again, or: {dismiss}"
        return Stuck(f"open blocking integration findings: {ids}", regroup)
    if due := [name for name in unheard if crashes.count(name) < ROUNDS]:
        return Review(tuple(due))
    return Stuck(f"the review is incomplete: {', '.join(unheard)} crashed", again)


def unanswered(history: History, histories: Histories) -> list[Finding]:
    """The findings that were last sent to the worker, if its answers have yet to be recorded."""
    for index in reversed(range(len(history))):
        event = history[index]
        if event.kind == "planned" or (event.kind == "finding_response" and event.attempt):
            break
        if event.kind == "dispatched" and event.cause == CAUSE and event.header:
            sent = by_owns(blocking(history[:index], histories), event.header.owns)[0]
            return [finding for finding in sent if finding.dimension != INTEGRATION]
    return []
