"""What a resumed agent session brings with it from its earlier attempts."""

from flywheel.ledger import Event, Tokens
from flywheel.protocol import history as past
from flywheel.protocol.history import History


def spent_by(history: History, session: str) -> Tokens:
    ends = (e for e in _of_session(history, session) if e.kind == "finished")
    return sum((end.tokens for end in ends if end.tokens), Tokens())


def carried_plan(history: History, session: str, attempt: str) -> Event | None:
    """The session's check-in, for its new attempt: a conversation has only one first reply."""
    if not (plan := past.last(_of_session(history, session), "worker_plan")):
        return None
    return Event(
        task=plan.task,
        kind="worker_plan",
        attempt=attempt,
        path=plan.path,
        sha256=plan.sha256,
        note=f"carried over from {plan.attempt} (resumed session {session[:8]})",
    )


def _of_session(history: History, session: str) -> list[Event]:
    told = (event for event in history if event.kind in ("started", "finished"))
    attempts = {event.attempt for event in told if session and event.session == session}
    return [event for event in history if event.attempt in attempts]
