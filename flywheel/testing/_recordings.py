"""Holding an adapter to what supervision assumes of it."""

import random

from flywheel._library.recordings import replay
from flywheel.ledger import Event, InvalidEvent, validate

_CUTS = 32


def check_recording(stream: bytes, adapter: str, *, rc: int = 0) -> list[Event]:
    """Replay an agent's stdout in the ways that a real run might read it, and return its events.

    Raises `AssertionError` unless the events are fit for the ledger and the same however the
    chunks fall, and the stream ends in one `finished` wherever it is cut short.
    """
    events = list(replay(stream, adapter, rc=rc, now_ns=0))
    for event in events:
        try:
            validate(event)
        except InvalidEvent as error:
            raise AssertionError(f"the ledger would refuse {event.kind}: {error}") from error
    cuts = sorted(random.Random(0).sample(range(len(stream)), min(_CUTS, len(stream))))
    chunks = (stream[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True))
    if list(replay(chunks, adapter, rc=rc, now_ns=0)) != events:
        raise AssertionError(f"the events differ when the stream comes in pieces, cut at {cuts}")
    for cut in (0, *cuts):
        kinds = [event.kind for event in replay(stream[:cut], adapter, rc=None, now_ns=0)]
        if kinds.count("finished") != 1:
            raise AssertionError(f"cut short at byte {cut}, the stream yields {kinds}")
    return events
