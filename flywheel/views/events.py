"""One event as one line."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from flywheel.ledger import Event
from flywheel.protocol import readings
from flywheel.protocol.phrases import some
from flywheel.views.text import local_time, money, one_line, span

_TELLING = (
    "signal verdict reason rule gate rc session model title step result steps cost wrote commit"
    " reset_at until path note"
).split()
_CAUSES = {
    "gates": "sent back by its readings",
    "merge": "sent back by the merge queue",
    "resume": "resumed",
    "auto-resume": "resumed",
}


def of_session(events: Iterable[Event], session: str) -> list[Event]:
    """Those that it recorded, and the dispatches that it led."""
    return [event for event in events if session and session in (event.session, event.lead)]


def event_document(event: Event) -> dict[str, object]:
    """The event with the keys that it has in the ledger, unknown ones among them."""
    document: dict[str, Any] = msgspec.to_builtins(event)
    unknown: dict[str, object] = document.pop("unknown", {})
    return document | unknown


def event_line(event: Event) -> str:
    who = f"{event.task} {event.attempt}".strip() or "-"
    return one_line(f"{local_time(event.ts)} {who} {event.kind} {describe(event)}")


def describe(event: Event) -> str:
    """What the event says beyond its kind. For a rare or unknown kind that is `key=value`."""
    return one_line(", ".join(filter(None, _clauses(event))))


def cause_in_words(cause: str) -> str:
    """Why flywheel itself dispatched a unit again."""
    return _CAUSES.get(cause, f"sent back for {cause}")


def telling_keys(event: Event) -> str:
    values = ((key, getattr(event, key)) for key in _TELLING)
    return one_line(
        " ".join(
            f"{key}={','.join(value) if isinstance(value, tuple) else value}"
            for key, value in values
            if value or (key == "rc" and value == 0)
        )
    )


def _clauses(event: Event) -> Iterator[str]:
    match event.kind:
        case "planned":
            yield event.brief
            yield f"needs {some(event.needs)}" if event.needs else ""
        case "dispatched":
            yield f"{event.adapter} {event.model}" + (event.host and f" on {event.host}")
            yield event.cause and cause_in_words(event.cause)
        case "finished":
            yield event.reason + (f" (exit {event.rc})" if event.rc else "")
            yield f"{event.steps} steps, {money(event.cost)}"
            yield f"wrote {some(event.wrote)}" if event.wrote else ""
            yield event.reset_at and f"resets {local_time(event.reset_at)}"
        case "validated" if readings.passed(event):
            yield f"`{event.command or event.gate}` passed in {span(event.duration_ms / 1000)}"
        case "validated":
            yield f"`{event.command or event.gate}` failed ({readings.describe(event)})"
            yield event.path and f"see {event.path}"
            return
        case "owns_checked" if event.outside:
            yield f"outside its owns: {some(readings.outside(event))}"
        case "owns_checked":
            yield event.reason or "within its owns"
        case "inspected" | "reviewed" | "group_reviewed" | "audited":
            yield f"{event.category} {event.verdict} by {event.session or event.model}".strip()
            yield money(event.cost) if event.cost else ""
        case "review_finding":
            where = f"{event.path}:{event.line_no}".removesuffix(":0")
            yield f"{event.finding} {event.severity} {where} {event.title}"
        case "finding_response":
            yield f"{event.finding} {event.verdict}"
        case "landed" | "land_corrected":
            yield f"as {event.commit[:12]}"
        case "rebased":
            yield event.note
            yield event.batch and f"see flywheel explain {event.batch}"
            return
        case "started":
            yield f"session {event.session}"
        case "health" if health := event.health:
            yield f"running {health.running}, andon {health.andon}"
        case "signal":
            yield event.signal
        case "worker_plan" | "report":
            yield event.path
        case "note" | "session_command":
            pass
        case _:
            yield telling_keys(event)
            return
    yield event.note
