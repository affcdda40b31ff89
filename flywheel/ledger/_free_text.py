"""Which parts of an event are prose, and so may have had a secret pasted into them."""

from msgspec.structs import replace

from flywheel.ledger._events import Event
from flywheel.masking import Mask

_PROSE = ("note", "reason", "title", "observed", "evidence", "ask")
_LISTS_OF_PROSE = ("commands", "checks")


def masked(event: Event, mask: Mask) -> Event:
    """`event` without secrets. Paths, ids and gates stay whole: rules compare them."""
    changes: dict[str, object] = {
        key: mask(text) for key in _PROSE if (text := getattr(event, key))
    }
    for key in _LISTS_OF_PROSE:
        if texts := getattr(event, key):
            changes[key] = tuple(map(mask, texts))
    if event.goal:
        changes["goal"] = replace(event.goal, title=mask(event.goal.title))
    return replace(event, **changes) if changes else event
