"""Trying again when the network, or the server behind it, falters."""

import re
from collections.abc import Awaitable, Callable
from typing import TypeVar

from flywheel.diagnostics import note_retry
from flywheel.errors import FlywheelError

T = TypeVar("T")

_ATTEMPTS = 6
_PASSING = re.compile(
    r"HTTP (5\d\d|429)|status code: 5\d\d|returned error: 5\d\d|secondary rate limit"
    r"|error connecting to|could not resolve host|connection (reset|refused|closed)"
    r"|timed out|timeout|\bEOF\b|hung up unexpectedly",
    re.IGNORECASE,
)


async def patiently(action: Callable[[], Awaitable[T]]) -> T:
    """Run `action` again for as long as git or gh fail in a way that tends to pass.

    A failed request may still have had its effect, so an action must look before it creates.
    """
    import tenacity  # slow to import

    return await tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(_may_pass),
        wait=tenacity.wait_random_exponential(0.5, max=15),
        stop=tenacity.stop_after_attempt(_ATTEMPTS),
        before_sleep=note_retry,
        reraise=True,
    ).wraps(_awaited)(action)


async def _awaited(action: Callable[[], Awaitable[T]]) -> T:
    return await action()


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, FlywheelError) and bool(_PASSING.search(getattr(error, "stderr", "")))
