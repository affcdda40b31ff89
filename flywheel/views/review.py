"""Findings, the verdict matrix and a calibration, as text and as JSON."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from flywheel.protocol.findings import Finding
from flywheel.protocol.panel import Matrix, describe
from flywheel.protocol.phrases import flat
from flywheel.protocol.thread import headline

if TYPE_CHECKING:
    from flywheel.factory.review.calibrate import Calibration


def finding_lines(found: Sequence[Finding], matrix: Matrix) -> Iterator[str]:
    for finding in found:
        yield headline(finding) + ("" if finding.is_open else f" ({flat(finding.status)})")
        if finding.is_open:
            yield f"  scenario: {flat(finding.event.observed)}"
    if matrix:
        yield f"panel: {describe(matrix)}"


def findings_document(found: Sequence[Finding]) -> list[dict[str, Any]]:
    return [
        {
            "id": finding.id,
            "task": finding.event.task,
            "severity": finding.event.severity,
            "category": finding.event.category,
            "file": finding.event.path,
            "line": finding.event.line_no,
            "claim": finding.event.title,
            "scenario": finding.event.observed,
            "fix": finding.event.ask,
            "status": finding.status,
        }
        for finding in found
    ]


def calibration_lines(result: "Calibration") -> Iterator[str]:
    yield "| Persona | Commits | Hits | Misses | Extra | Recall |\n" + "|---" * 6 + "|"
    for s in result.personas:
        recall = "-" if s.recall is None else f"{s.recall:.2f}"
        yield f"| {s.persona} | {s.states} | {s.hits} | {s.misses} | {s.extra} | {recall} |"
    total = result.total
    yield (
        f"\n**Total: {total.hits} of {total.hits + total.misses} found, {total.extra} extra,"
        f" recall {total.recall:.2f}** (${result.cost:.4f})"
    )
    if result.missed:
        yield "\nMissed:\n"
        yield from (flat(f"- {c.commit} {c.file}:{c.line} {c.claim}") for c in result.missed)
