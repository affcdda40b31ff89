"""One event as one line."""

from flywheel.ledger import Event
from flywheel.views.text import one_line

_TELLING = (
    "signal verdict reason rule gate rc session steps cost wrote commit reset_at path note".split()
)


def describe(event: Event) -> str:
    """The keys that say most, as `key=value`."""
    values = ((key, getattr(event, key)) for key in _TELLING)
    return one_line(
        " ".join(
            f"{key}={','.join(value) if isinstance(value, tuple) else value}"
            for key, value in values
            if value or (key == "rc" and value == 0)
        )
    )
