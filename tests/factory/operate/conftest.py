import time

import pytest

from flywheel.factory.operate.attendants import Attendants, follow
from flywheel.ledger import SECOND


@pytest.fixture
def pass_time(monkeypatch):
    """Put this process's wall clock forward by so many seconds."""
    real, ahead = time.time_ns, []
    monkeypatch.setattr(time, "time_ns", lambda: real() + sum(ahead) * SECOND)
    return ahead.append


@pytest.fixture
def in_process(monkeypatch):
    """A single pass follows its agents itself, and leaves no process behind to do so."""
    take = Attendants.take

    async def take_here(self, tasks, **options):
        if self.group:
            return await take(self, tasks, **options)
        await follow(self.factory, tasks)
        return ""

    monkeypatch.setattr(Attendants, "take", take_here)
