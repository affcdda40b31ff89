"""Agent bytes in, ledger events out, with no I/O and no clock.

    bytes ─LineSplitter─▶ lines ─an agent's Parser─▶ observations ─Transcript─▶ events

Only the middle step knows the agent. A new one is a module like `_claude.py` and a row in
`_adapters.py`.
"""

from flywheel.streams._adapters import ADAPTERS, Adapter, adapter
from flywheel.streams._attempt import Command, Context, Ending, Launch
from flywheel.streams._narration import Narrator, Passage
from flywheel.streams._observations import Result
from flywheel.streams._prompts import WORKER_RULES, lead_message
from flywheel.streams._transcript import Transcript, replay

__all__ = [
    "ADAPTERS",
    "WORKER_RULES",
    "Adapter",
    "Command",
    "Context",
    "Ending",
    "Launch",
    "Narrator",
    "Passage",
    "Result",
    "Transcript",
    "adapter",
    "lead_message",
    "replay",
]
