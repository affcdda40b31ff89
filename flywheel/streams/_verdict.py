"""Why an attempt ended, from what the supervisor saw and what the agent said."""

import re
from collections.abc import Sequence

from msgspec import Struct

from flywheel.ledger import format_ts
from flywheel.streams._attempt import Ending
from flywheel.streams._observations import Limit, Result
from flywheel.streams._resets import reset_time

_SIGNALS = {
    "length": "capped",
    "capped": "capped",
    "timeout": "capped",
    "flooded": "capped",
    "error": "provider-error",
    "silent": "silent",
    "stalled": "stalled",
}
_RESETS = re.compile(r"\bresets (.+)")


class Verdict(Struct, frozen=True):
    reason: str
    rc: int | None
    note: str = ""
    reset_at: str = ""

    @property
    def signal(self) -> str:
        return _SIGNALS.get(self.reason, "")


def judge(
    ending: Ending,
    result: Result | None,
    *,
    steps: int,
    abandoned: Sequence[str],
    limit: Limit | None,
) -> Verdict:
    """An exit status never makes an attempt clean: agents exit 0 after all sorts of failure."""
    if ending.stopped not in ("", "lingered"):
        return Verdict(ending.stopped, None)  # the status would only echo our own signal
    rc = 0 if ending.stopped else ending.rc
    complaint = ending.stderr.strip().partition("\n")[0]

    if result is None:
        if not steps:
            return Verdict("start-failed", rc, complaint or "the agent ended without a reply")
        return Verdict("error", rc, f"the agent ended without a result: {complaint}".rstrip(": "))
    if result.reason == "rate-limited":
        return _rate_limited(rc, result, limit, ending)
    if result.reason != "stop":
        return Verdict(result.reason, rc, result.message or complaint)
    if abandoned:
        note = f"background job never collected: {', '.join(abandoned)}"
        return Verdict("abandoned-job", rc, note)
    return Verdict("stop", rc)


def _rate_limited(rc: int | None, result: Result, limit: Limit | None, ending: Ending) -> Verdict:
    message = result.message
    # A busy server also answers 429, and that is no reason to wait out a window with room in it.
    reset_at = ""
    if limit and (limit.rejected or "reset" in message):
        reset_at = format_ts(limit.resets_at)
    elif reset := reset_time(result, ending.now, ending.utc_offset):
        reset_at = format_ts(reset)
    when = stated[1] if (stated := _RESETS.search(message)) else reset_at
    return Verdict("rate-limited", rc, f"limit resets {when}" if when else message, reset_at)
