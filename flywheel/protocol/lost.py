"""Attempts that nobody saw end: the abandoned, and those that died with their machine."""

from flywheel.ledger import SECOND, Event, format_ts, instant

DIED = "the agent died unwatched, with no exit status"
LEFT = "stopped along with the command that had taken it over"
HOST_LEFT = "its host was given up"


def died(finished: Event) -> bool:
    """Whether it was cut off by accident, and not by a Ctrl-C to the command that ran it."""
    causes = (DIED, LEFT, HOST_LEFT)
    return finished.reason == "interrupted" and any(cause in finished.note for cause in causes)


def host_left(event: Event) -> bool:
    """Whether it ends an attempt whose agent, and session, are out of reach."""
    return (event.kind, event.reason) == ("finished", "interrupted") and HOST_LEFT in event.note


def abandoned(
    dispatched: Event, *, lease_expiry: int | None, output_at: int | None, now: int, after: float
) -> Event | None:
    """The `lost` event that is due, if any. Times are nanoseconds; `after` is seconds."""
    if lease_expiry is not None:
        deadline, reason = lease_expiry, "lease-expired"
        note = f"lease expired at {format_ts(lease_expiry)}"
    elif output_at is not None:
        deadline, reason = output_at + int(after * SECOND), "idle"
        note = f"no live lease; run file idle since {format_ts(output_at)}"
    else:
        deadline, reason = instant(dispatched.ts) + int(after * SECOND), "idle"
        note = f"no live lease; no run file; dispatched at {dispatched.ts}"
    if now <= deadline:
        return None
    return Event(
        task=dispatched.task, kind="lost", attempt=dispatched.attempt, reason=reason, note=note
    )
