"""Pauses, stagger and routing, as functions of a ledger and a time."""

import pytest

from flywheel.config import Limits, Routing, Worker
from flywheel.ledger import SECOND, Event, Reader, encode, format_ts
from flywheel.protocol.pauses import pause, suspension, wake
from flywheel.protocol.routing import route

NOW = 1_800_000_000 * SECOND
HOUR = 3600 * SECOND
RESET = format_ts(NOW + HOUR)


@pytest.fixture
def state_of(tmp_path):
    def fold(*events):
        lines = (encode(e, ts=format_ts(NOW + n), prev="") + b"\n" for n, e in enumerate(events))
        (tmp_path / "events.jsonl").write_bytes(b"".join(lines))
        return Reader(tmp_path, cache=False).state

    return fold


def finished(reason, task="a", **fields):
    return Event(task=task, kind="finished", model="m", reason=reason, **fields)


LIMITED = finished("rate-limited", reset_at=RESET)
NEARLY = finished("stop", limit_utilization=0.96, limit_reset_at=RESET)


@pytest.mark.parametrize(
    ("events", "is_paused"),
    [
        ([LIMITED], True),
        ([LIMITED, finished("error", "b")], True),
        ([LIMITED, finished("stop", "b")], False),
        ([LIMITED, Event(kind="probed", model="m", reason="ok")], False),
        ([finished("rate-limited")], False),
        ([NEARLY], True),
        ([NEARLY, finished("stop", limit_utilization=0.1, limit_reset_at=RESET)], False),
    ],
)
def test_a_pause_lasts_until_the_reset_or_better_news(state_of, events, is_paused):
    state = state_of(*events)
    assert bool(pause(state, Limits(), "m", NOW)) == is_paused
    assert not pause(state, Limits(), "m", NOW + HOUR)
    assert not pause(state, Limits(), "another", NOW)


def test_twenty_units_wake_five_seconds_apart_a_minute_after_the_reset(state_of):
    state = state_of(*(finished("rate-limited", f"u{n}", reset_at=RESET) for n in range(20)))
    wakes = [wake(state, state.history(f"u{n}")[-1]) for n in range(20)]
    assert {w.at for w in wakes} == {NOW + HOUR + 60 * SECOND}
    assert [w.stagger for w in wakes] == list(range(0, 100, 5))


def test_a_suspension_ends_at_its_time_or_with_a_thaw(state_of):
    frozen = Event(kind="suspended", session="ada", until=RESET)
    thawed = Event(kind="unsuspended", session="ada")
    assert suspension(state_of(thawed, frozen), NOW)
    assert not suspension(state_of(frozen), NOW + HOUR)
    assert not suspension(state_of(frozen, thawed), NOW)


def test_routing_explores_its_share_and_always_draws_the_same(state_of):
    sent = Event(task="a", kind="dispatched", adapter="pi", model="m")
    state = state_of(*[sent, finished("stop")] * 3)
    routing = Routing(candidates=("x", "m", "y"), objective="clean_rate", explore=0.25)
    worker = Worker(adapter="pi", routing=routing)
    routes = [route(state, worker, f"t{n}", "") for n in range(400)]
    assert {(r.pick, r.model) for r in routes} == {
        ("exploit", "m"),
        ("explore", "x"),
        ("explore", "y"),
    }
    assert 70 < sum(r.pick == "explore" for r in routes) < 130
    assert route(state, worker, "t0", "") == routes[0]
