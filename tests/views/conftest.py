import time

import pytest

from flywheel.ledger import SECOND, Event, encode, format_ts


@pytest.fixture
def record(project):
    """Append events as another tool might have, each `ago` seconds in the past."""

    def append(task, kind, *, ago=0, to=project.home, **keys):
        ts = format_ts(time.time_ns() - ago * SECOND)
        with (to / "events.jsonl").open("ab") as file:
            file.write(encode(Event(task=task, kind=kind, **keys), ts=ts, prev="") + b"\n")

    return append
