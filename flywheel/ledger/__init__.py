"""The hash-chained record of everything, and the state that is derived from it.

Appending is in `flywheel.ledger.writer`.
"""

from flywheel.ledger._chain import Acknowledged, Break, ChainReport, check_chain
from flywheel.ledger._codec import decode, encode
from flywheel.ledger._events import (
    ChangedFile,
    Event,
    Goal,
    Header,
    Health,
    PausedModel,
    Route,
    Score,
    Tokens,
    WaveRecord,
)
from flywheel.ledger._in_git import IGNORE_ALL, ignore_if_new
from flywheel.ledger._kinds import DIMENSIONS, KINDS, InvalidEvent, is_group, is_id, validate
from flywheel.ledger._layout import is_sharded, log_files, shard_of
from flywheel.ledger._lines import DamagedLedger
from flywheel.ledger._projection import STATUS_END, STATUS_START, document, row, write_projections
from flywheel.ledger._reader import Reader
from flywheel.ledger._state import State
from flywheel.ledger._time import SECOND, format_ts, instant, parse_ts
from flywheel.ledger._units import IN_FLIGHT, Unit, is_sent_back, status_after

__all__ = [
    "DIMENSIONS",
    "IGNORE_ALL",
    "IN_FLIGHT",
    "KINDS",
    "SECOND",
    "STATUS_END",
    "STATUS_START",
    "Acknowledged",
    "Break",
    "ChainReport",
    "ChangedFile",
    "DamagedLedger",
    "Event",
    "Goal",
    "Header",
    "Health",
    "InvalidEvent",
    "PausedModel",
    "Reader",
    "Route",
    "Score",
    "State",
    "Tokens",
    "Unit",
    "WaveRecord",
    "check_chain",
    "decode",
    "document",
    "encode",
    "format_ts",
    "ignore_if_new",
    "instant",
    "is_group",
    "is_id",
    "is_sent_back",
    "is_sharded",
    "log_files",
    "parse_ts",
    "row",
    "shard_of",
    "status_after",
    "validate",
    "write_projections",
]
