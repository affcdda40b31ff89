"""Findings in words: for the worker that must fix them, and as a thread for people to read."""

from collections.abc import Iterator, Sequence

from flywheel.ledger import Event, Header
from flywheel.protocol.brief import render_header
from flywheel.protocol.findings import INTEGRATION, Finding, Round, rounds
from flywheel.protocol.history import History
from flywheel.protocol.panel import Matrix
from flywheel.protocol.phrases import flat

MARKER = "<!-- flywheel:review-thread -->"

_CONTRACT = """\
Fix each finding, and change nothing unrelated. Run every gate again. If a finding is wrong, leave
the code as it is and say why. End your report with one line for each finding, in one of two forms:

    FINDING <id>: fixed <evidence>
    FINDING <id>: disputed <reason>

The work is then reviewed again, whatever you answer.
"""


def headline(finding: Finding) -> str:
    event = finding.event
    return flat(f"{finding.id} [{event.severity}] {event.path}:{event.line_no} — {event.title}")


def delta(header: Header, found: Sequence[Finding]) -> str:
    """The correction that asks a worker to fix `found`."""
    blocks = (
        f"FINDING {headline(finding)}\n  scenario: {flat(finding.event.observed)}\n"
        f"  fix hint: {flat(finding.event.ask) or '(none)'}"
        for finding in found
    )
    title = "# TASK: fix the review findings"
    return "\n\n".join((render_header(header).rstrip("\n"), title, *blocks, _CONTRACT))


def thread(task: str, history: History, found: Sequence[Finding], tree: str, matrix: Matrix) -> str:
    """`found` holds the findings to show; `matrix`, if any, is that of `tree`."""
    lines = [MARKER, f"# Review of {task}", "", "Generated from the ledger; edits are overwritten."]
    is_a_group = task.startswith("group:")
    own = [f for f in found if is_a_group or f.dimension != INTEGRATION]
    for one in rounds(history):
        lines += _round(one, [finding for finding in own if finding.round == one.number])
    if routed := [f for f in found if not is_a_group and f.dimension == INTEGRATION]:
        lines += ["", "## From group reviews", *_findings(routed)]
    if crashes := [event for event in history if event.verdict == "crashed"]:
        lines += ["", "## Crashed reviewers", ""]
        lines += (f"- {e.category}, tree {e.tree[:7]}: {_text(e.note)}" for e in crashes)
    if matrix:
        lines += ["", f"## Panel verdict matrix — tree {tree[:7]}", ""]
        lines += (f"- {dimension}: {verdict}" for dimension, verdict in matrix.items())
    blockers = [f"- {_text(headline(finding))}" for finding in found if finding.blocks]
    return "\n".join([*lines, "", "## Open blocking findings", "", *(blockers or ["None."]), ""])


def _round(one: Round, found: list[Finding]) -> Iterator[str]:
    first = one.reviews[0]
    yield ""
    if not first.category:
        yield f"## Round {one.number} — {_summary(first)}"
        yield from ("", _text(first.note), *_findings(found))
        return
    yield from (f"## Round {one.number} — review panel", "")
    yield from (f"- {r.category}: {_summary(r)}; {_text(r.note)}" for r in one.reviews)
    for review in one.reviews:
        if own := [finding for finding in found if finding.dimension == review.category]:
            yield from ("", f"### {review.category}", *_findings(own))


def _summary(review: Event) -> str:
    return _text(f"{review.verdict}, {review.session}, {review.model}, tree {review.tree[:7]}")


def _findings(found: Sequence[Finding]) -> Iterator[str]:
    for finding in found:
        yield from ("", f"- {_text(headline(finding))}", f"  - status: {_text(finding.status)}")
        yield f"  - scenario: {_text(finding.event.observed)}"
        if finding.event.ask:
            yield f"  - fix hint: {_text(finding.event.ask)}"
        for answer in finding.answers:
            who = f"{answer.attempt} {answer.session}"
            yield f"  - {_text(who)}: {answer.verdict} — {_text(answer.note)}"


def _text(words: str) -> str:
    """So that it makes no tag, link or image."""
    escaped = flat(words).replace("<", "&lt;")
    return escaped.replace("](", r"]\(")
