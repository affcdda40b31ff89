"""What flywheel is doing, for finding out why it is slow or stuck. Nothing happens unless asked.

Fields may quote a command line, so whoever shows them masks them. None holds an environment, a
prompt or a command's input.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tenacity import RetryCallState

Listener = Callable[..., object]

_listeners: list[Listener] = []  # for the whole process, since git and hosts have threads


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Call `listener(event, **fields)`, from any thread, for as long as the block lasts."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def note(event: str, **fields: object) -> None:
    for listener in _listeners:
        listener(event, **fields)


def note_end(event: str, began: float, **fields: object) -> None:
    """Note something that has taken since `began`, a reading of `time.monotonic`."""
    if _listeners:
        note(event, **fields, ms=round((time.monotonic() - began) * 1000))


def note_retry(state: "RetryCallState") -> None:
    """For tenacity's `before_sleep`."""
    error = state.outcome and state.outcome.exception()
    note("retry", tries=state.attempt_number, wait=round(state.upcoming_sleep, 2), error=error)
