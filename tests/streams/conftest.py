import time

import pytest


@pytest.fixture
def host_in(monkeypatch):
    def move(zone):
        monkeypatch.setenv("TZ", zone)
        time.tzset()

    yield move
    monkeypatch.undo()
    time.tzset()


@pytest.fixture
def in_utc(host_in):
    host_in("UTC")
