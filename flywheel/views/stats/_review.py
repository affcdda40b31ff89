"""What review found, by persona and by level, and what came of it."""

from msgspec import Struct

from flywheel.ledger import Event, State, is_group
from flywheel.protocol.findings import BLOCKING, INTEGRATION, Finding, findings, rounds

_GENERAL = "general"


class Persona(Struct):
    persona: str
    level: str
    reviews: int = 0
    findings: int = 0
    by_severity: dict[str, int] = {}
    fixed: int = 0  # by the worker's latest word
    disputed: int = 0
    dismissed: int = 0


class Level(Struct):
    level: str
    rounds: int = 0
    rounds_not_pass: int = 0
    findings: int = 0
    blocking: int = 0


class ReviewFigures(Struct):
    open_blocking: int
    by_persona: list[Persona]
    by_level: list[Level]


def review_figures(state: State) -> ReviewFigures:
    """Only agents' reviews count; a verdict by hand is no round."""
    personas: dict[str, Persona] = {}
    levels = {name: Level(name) for name in ("unit", "group")}
    open_blocking = 0

    def persona(dimension: str) -> Persona:
        name, level = dimension or _GENERAL, "group" if dimension == INTEGRATION else "unit"
        return personas.setdefault(name, Persona(name, level))

    reviewed = state.of_kind("reviewed", "group_reviewed", "review_finding")
    for task in dict.fromkeys(event.task for event in reviewed):
        history, level = state.history(task), levels["group" if is_group(task) else "unit"]
        for _, reviews in rounds(history):
            level.rounds += 1
            level.rounds_not_pass += any(review.verdict != "pass" for review in reviews)
            for review in reviews:
                persona(INTEGRATION if is_group(task) else review.category).reviews += 1
        for finding in findings(history, state.history):
            _count(finding, row := persona(finding.dimension), levels[row.level])
            open_blocking += finding.blocks
    releases = [_releases(audits)] if (audits := state.of_kind("release_audited")) else []
    by_persona = [personas[name] for name in sorted(personas)]
    return ReviewFigures(open_blocking, by_persona, [*levels.values(), *releases])


def _count(finding: Finding, persona: Persona, level: Level) -> None:
    severity = finding.event.severity
    level.findings += 1
    level.blocking += severity in BLOCKING
    persona.findings += 1
    persona.by_severity[severity] = persona.by_severity.get(severity, 0) + 1
    if finding.dismissal:
        persona.dismissed += 1
    elif finding.answers:
        persona.fixed += finding.answers[-1].verdict == "fixed"
        persona.disputed += finding.answers[-1].verdict == "disputed"


def _releases(audits: list[Event]) -> Level:
    """A release audit's findings are its failed checks."""
    failed = sum(check.endswith("=fail") for audit in audits for check in audit.checks)
    return Level("release", len(audits), sum(a.verdict != "pass" for a in audits), failed, failed)
