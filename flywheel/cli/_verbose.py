"""`-v`: diagnostics on stderr. Only that flag imports this module, and with it structlog."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import structlog
from structlog.typing import EventDict, Processor

from flywheel._version import __version__
from flywheel.diagnostics import listening, note
from flywheel.masking import Mask
from flywheel.views.text import visible

_LONGEST_FIELD = 2000


class _Stderr:
    def debug(self, line: str) -> None:
        with suppress(OSError):  # the work goes on if nobody reads this any more
            sys.stderr.write(f"{line}\n")  # one write, as threads share it


@contextmanager
def verbosely(command: str) -> Iterator[None]:
    """Lines for a person on a terminal, and JSON lines anywhere else."""
    mask = Mask()

    def fit_to_show(_logger: object, _method: str, fields: EventDict) -> EventDict:
        return {
            name: value if isinstance(value, int | float | None) else shown(value)
            for name, value in fields.items()
        }

    def shown(value: object) -> str:
        # Word by word and before any quoting, which could disguise a secret.
        words = value if isinstance(value, list | tuple) else [value]
        return visible(" ".join(mask(str(word)) for word in words))[:_LONGEST_FIELD]

    render: Processor = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        render = structlog.dev.ConsoleRenderer(
            colors=not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb",
            pad_event_to=12,
            sort_keys=False,
        )
    stamp = structlog.processors.TimeStamper("iso")
    logger = structlog.wrap_logger(_Stderr(), [fit_to_show, stamp, render], structlog.BoundLogger)
    with listening(logger.debug):
        note("command", name=command, version=__version__)
        yield
