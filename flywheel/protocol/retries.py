"""Which failed attempts flywheel tries again by itself."""

import re

from flywheel.config import Limits
from flywheel.ledger import Event
from flywheel.protocol import history as past
from flywheel.protocol.history import History
from flywheel.protocol.lost import host_left
from flywheel.protocol.pauses import LIMITED, limits_in_a_row

_HOSTS_TRIED = 5  # machines of a pool come and go, through no fault of the unit's
_LOGIN = re.compile(
    r"(?:^|; |status:? |error: )401\b|failed to authenticate|not logged in|run /login",
    re.IGNORECASE,
)


def login_refused(ending: Event) -> bool:
    """The provider does not know the user, so no unit on that model can do any better."""
    return ending.reason == "error" and bool(_LOGIN.search(ending.note))


def session_forgotten(history: History) -> bool:
    """Whether the latest attempt resumed a session, and the agent would not even start on it."""
    ending = past.last(history, "finished", "lost")
    if not (ending and ending.reason == "start-failed" and ending.session):
        return False
    told = (event for event in history if event.kind in ("started", "finished"))
    return any(e.session == ending.session and e.attempt != ending.attempt for e in told)


def has_another_chance(ending: Event, recent: History, limits: Limits) -> bool:
    """`recent` is what one command has seen of the unit. Each cause has its own allowance."""
    if ending.reason == LIMITED:
        return limits_in_a_row(recent) <= limits.rate_limit_retries
    if ending.reason == "suspended":
        return True  # the dispatch waits for the thaw, or is refused
    if host_left(ending):
        return sum(map(host_left, recent)) < _HOSTS_TRIED
    if _was_cut_off(ending):
        return sum(_was_cut_off(event) and not host_left(event) for event in recent) <= 1
    allowed = {"stalled": 1, "error": limits.provider_error_retries}.get(ending.reason, 0)
    alike = sum(e.kind == "finished" and e.reason == ending.reason for e in recent)
    return alike <= allowed and not login_refused(ending)


def _was_cut_off(event: Event) -> bool:
    return event.kind == "lost" or (event.kind, event.reason) == ("finished", "interrupted")
