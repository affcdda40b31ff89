"""AI-DLC trails as text and as JSON."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

from flywheel.aidlc import Block, EventType, Report, Span
from flywheel.views.text import one_line

_WARNINGS_SHOWN = 10  # of each rule
_INDENT = {"workflow": 0, "phase": 1, "stage": 2, "gate": 3, "unit": 3}


def block_document(block: Block) -> dict[str, object]:
    return {
        "event": block.event,
        "timestamp": block.timestamp or None,
        "fields": block.fields,
        "file": block.file,
        "line": block.line,
        "heading": block.heading,
    } | ({} if block.event else {"body": block.body})


def block_line(block: Block) -> str:
    fields = "; ".join(f"{key}: {value}" for key, value in block.fields.items())
    what = block.event or f"note ({block.heading})"
    return f"{block.timestamp or '-':20}  {one_line(what)}  {one_line(fields)}".rstrip()


def span_line(span: Span) -> str:
    name = "  " * _INDENT[span.kind] + one_line(f"{span.kind} {span.name}")
    took = "" if span.seconds is None else str(timedelta(seconds=span.seconds))
    tie = "  (tied with another shard)" if span.tied else ""
    return f"{span.start or span.end or '-':20}  {name:46} {span.state:17} {took}{tie}".rstrip()


def type_line(kind: EventType) -> str:
    marks = ["mandatory"] * kind.mandatory + ["authority"] * kind.authority
    return f"{kind.name:30}{kind.category:21}{' '.join(marks):20}{', '.join(kind.fields)}".rstrip()


def report_lines(report: Report) -> Iterator[str]:
    """Warnings first, so that what decides the verdict is next to it."""
    warned: Counter[str] = Counter()
    for finding in sorted(report.findings, key=lambda finding: finding.level != "warning"):
        if finding.level == "warning":
            warned[finding.rule] += 1
            if warned[finding.rule] > _WARNINGS_SHOWN:
                continue
        word = "WARN" if finding.level == "warning" else finding.level.upper()
        place = f"{finding.file}:{finding.line}" if finding.line else finding.file
        times = f" ({finding.count} times)" if finding.count > 1 else ""
        yield f"{word} {finding.rule} {place}: {finding.message}{times}"
    for rule, count in warned.items():
        if count > _WARNINGS_SHOWN:
            yield f"WARN {rule}: {count - _WARNINGS_SHOWN} more, which --json lists"
    yield (
        f"{report.verdict.upper()}: {report.blocks} block(s) in {report.shards} shard(s),"
        f" {report.sealed} sealed; {warned.total()} warning(s)"
    )
