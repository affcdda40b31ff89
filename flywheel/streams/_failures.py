"""What a failed call to the model amounts to, whichever agent made it."""

import re

from flywheel.streams._observations import Result

_LIMITED = re.compile(
    r"(?:rate|usage|session|weekly|hour|hit your)[ _]limit|limit will reset|too many requests"
    r"|(?:^|status:? )429\b",
    re.IGNORECASE,
)


def failure(
    message: str, *, status: object = None, headers: dict[str, str] | None = None, body: str = ""
) -> Result:
    """Only for the words of an error: a reply or a tool may well talk about limits."""
    if status == 401 and "401" not in message:
        message = f"401 {message}"  # which is how a refused login is told from the ledger
    limited = status == 429 or _LIMITED.search(message)
    return Result("rate-limited" if limited else "error", message, headers or {}, body)
