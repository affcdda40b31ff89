"""Which review panel a tree needs, and what each of its members has said of that tree."""

from collections.abc import Iterable

from msgspec.structs import replace

from flywheel.config import Review
from flywheel.ledger import Event
from flywheel.protocol.findings import BLOCKING, findings, is_by_an_agent, rounds
from flywheel.protocol.history import History

Matrix = dict[str, str]  # dimension -> pass, correct, crashed or missing

_CELLS = {"pass": "✓", "correct": "✗"}


def is_by_a_member(event: Event) -> bool:
    is_a_review = is_by_an_agent(event) or event.verdict == "crashed"
    return event.kind == "reviewed" and bool(event.category) and is_a_review


def panel_applies(history: History, config: Review) -> bool:
    return config.required or any(map(is_by_a_member, history))


def panel_for(history: History, tree: str, config: Review) -> tuple[str, ...]:
    """The configured dimensions, unless this very tree was found small enough for fewer."""
    scoped = (e.panel for e in reversed(history) if e.kind == "panel_scoped" and e.tree == tree)
    return next(scoped, tuple(member.persona for member in config.panel))


def required_panel(history: History, tree: str, config: Review) -> tuple[str, ...]:
    """The dimensions that a pass of `tree` needs; none if no panel applies."""
    return panel_for(history, tree, config) if panel_applies(history, config) else ()


def with_its_panel(verdict: Event, history: History, config: Review) -> Event:
    """An `inspected` event with the panel in force, so that `verify` needs no config."""
    is_a_pass = verdict.verdict == "pass"
    return replace(
        verdict, panel=required_panel(history, verdict.tree, config) if is_a_pass else ()
    )


def verdict_matrix(history: History, tree: str, dimensions: Iterable[str]) -> Matrix:
    latest = {e.category: e for e in history if e.tree == tree and is_by_a_member(e)}
    return {name: _verdict(history, latest.get(name)) for name in dimensions}


def latest_matrix(history: History, config: Review) -> tuple[str, Matrix]:
    """The tree that a member last reviewed, and its matrix; empty if there has been no panel."""
    tree = next((event.tree for event in reversed(history) if is_by_a_member(event)), "")
    return tree, verdict_matrix(history, tree, panel_for(history, tree, config) if tree else ())


def _verdict(history: History, review: Event | None) -> str:
    if not review:
        return "missing"
    if review.verdict == "correct" and review.adapter:
        number = next(r.number for r in rounds(history) if review in r.reviews)
        reported = [
            finding
            for finding in findings(history, lambda group: ())
            if (finding.round, finding.dimension) == (number, review.category)
            and finding.event.severity in BLOCKING
        ]
        if reported and all(finding.dismissal for finding in reported):
            return "pass"
    return review.verdict


def lacking(matrix: Matrix) -> Matrix:
    return {dimension: verdict for dimension, verdict in matrix.items() if verdict != "pass"}


def describe(matrix: Matrix) -> str:
    return ", ".join(f"{dimension}={verdict}" for dimension, verdict in matrix.items())


def cells(matrix: Matrix) -> str:
    """One character for each dimension."""
    return "".join(_CELLS.get(verdict, "·") for verdict in matrix.values())
