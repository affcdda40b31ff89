"""Running every check on every trail."""

from pathlib import Path

from msgspec import Struct

from flywheel.aidlc import _advice, _basis, _integrity, _leaks, _presence, _seal
from flywheel.aidlc._findings import Finding
from flywheel.aidlc._trails import read
from flywheel.errors import Exit

_CHECKS = (
    _integrity.damage,
    _integrity.fork_hashes,
    _seal.seals,
    _presence.human_decisions,
    _advice.fields,
    _advice.transitions,
    _advice.sensors,
    _advice.reviews,
    _advice.merge_dispatches,
    _advice.source_chain,
    _advice.run_floors,
    _basis.validation_bases,
    _leaks.leaks,
)


class Report(Struct):
    trails: int = 0
    shards: int = 0
    sealed: int = 0
    blocks: int = 0
    findings: list[Finding] = []

    @property
    def verdict(self) -> str:
        levels = {finding.level for finding in self.findings}
        return next((level for level in ("fail", "inconclusive") if level in levels), "pass")

    @property
    def exit_code(self) -> Exit:
        return {"fail": Exit.REFUSED, "inconclusive": Exit.INCONCLUSIVE}.get(self.verdict, Exit.OK)


def verify(path: Path) -> Report:
    """Check the trails under `path`. A warning that recurs in a trail is given once, counted."""
    report = Report()
    for trail in read(path):
        report.trails += 1
        report.shards += len(trail.shards)
        report.sealed += len(trail.seals)
        report.blocks += len(trail.blocks)
        warned: dict[str, Finding] = {}
        for finding in (finding for check in _CHECKS for finding in check(trail)):
            first = warned.setdefault(finding.message, finding)
            if first is finding or finding.level != "warning":
                report.findings.append(finding)
            else:
                first.count += finding.count
    return report
