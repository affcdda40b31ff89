"""The audit trails of AWS's AI-DLC: Markdown shards to read, check, write and export to."""

from flywheel.aidlc._entries import Entry, parse_batch
from flywheel.aidlc._export import export
from flywheel.aidlc._findings import Finding
from flywheel.aidlc._forks import fork, merge
from flywheel.aidlc._format import Block
from flywheel.aidlc._query import events
from flywheel.aidlc._registry import REGISTRY, EventType
from flywheel.aidlc._seal import Seal, seal
from flywheel.aidlc._timeline import Span, timeline
from flywheel.aidlc._trails import NotAShard
from flywheel.aidlc._verify import Report, verify
from flywheel.aidlc._writer import append, append_note

__all__ = [
    "REGISTRY",
    "Block",
    "Entry",
    "EventType",
    "Finding",
    "NotAShard",
    "Report",
    "Seal",
    "Span",
    "append",
    "append_note",
    "events",
    "export",
    "fork",
    "merge",
    "parse_batch",
    "seal",
    "timeline",
    "verify",
]
