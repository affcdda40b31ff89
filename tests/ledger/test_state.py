import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flywheel.ledger import Event, Reader, document, encode, format_ts, row, write_projections
from flywheel.paths import Paths


def write(home, timed):
    with (home / "events.jsonl").open("ab") as file:
        file.writelines(encode(e, ts=format_ts(ns), prev="") + b"\n" for ns, e in timed)


def unit_after(home, *events):
    write(home, enumerate(events))
    return Reader(home).state.unit("a")


def of_a(kind, **keys):
    return Event(task="a", kind=kind, **keys)


@pytest.mark.parametrize(
    ("event", "status"),
    [
        (of_a("started"), "running"),
        (of_a("inspected", verdict="pass"), "passed"),
        (of_a("inspected", verdict="rework"), "needs-correction"),
        (of_a("inspected", verdict="scrap"), "rejected"),
        (of_a("inspected", verdict="escalate"), "blocked"),
        (of_a("reviewed", verdict="pass", adapter="claude", persona="reviewer"), "dispatched"),
        (of_a("from-the-future"), "dispatched"),
    ],
)
def test_statuses(tmp_path, event, status):
    assert unit_after(tmp_path, of_a("planned"), of_a("dispatched"), event).status == status


def test_an_earlier_attempts_events_are_stale(tmp_path):
    attempts = [of_a("dispatched", attempt=name) for name in ("r1", "r2")]
    unit = unit_after(tmp_path, *attempts, of_a("finished", attempt="r1"))
    assert (unit.status, unit.stale, unit.attempts) == ("dispatched", ("finished r1",), 2)


def test_a_new_plan_clears_the_row_but_keeps_the_count(tmp_path):
    finished = of_a("finished", attempt="r1", session="s", rc=0, reason="stop")
    unit = unit_after(tmp_path, of_a("dispatched", attempt="r1"), finished, of_a("planned"))
    assert row(unit) == {"id": "a", "status": "planned", "attempts": 1, "updated_at": format_ts(2)}


EVENTS = st.builds(
    Event,
    task=st.sampled_from(["a", "b"]),
    kind=st.sampled_from(["planned", "dispatched", "started", "finished", "signal", "landed"]),
    attempt=st.sampled_from(["", "r1", "r2"]),
    reason=st.sampled_from(["", "stop", "error"]),
)


@given(st.lists(st.tuples(st.integers(0, 5), EVENTS), max_size=12), st.randoms())
def test_state_depends_on_neither_the_order_of_lines_nor_when_they_were_read(timed, random):
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        write(Path(first), timed)
        following = Reader(Path(second))
        for item in random.sample(timed, len(timed)):
            write(Path(second), [item])
            following.refresh()
        assert document(following.state) == document(Reader(Path(first)).state)


def test_the_cache_gives_the_same_state_and_notices_a_rewritten_log(tmp_path):
    write(tmp_path, ((n, Event(task=f"t{n}", kind="planned")) for n in range(600)))
    Reader(tmp_path)
    (cache,) = tmp_path.glob("cache/*.msgpack")
    write(tmp_path, [(600, Event(task="t0", kind="landed"))])
    assert Reader(tmp_path).state.counts() == {"landed": 1, "planned": 599}

    log = tmp_path / "events.jsonl"
    log.write_bytes(log.read_bytes().replace(b'"planned"', b'"blocked"'))
    assert Reader(tmp_path).state.counts() == {"blocked": 599, "landed": 1}
    cache.write_bytes(cache.read_bytes()[:-9] + b"corrupted")
    assert Reader(tmp_path).state.counts() == {"blocked": 599, "landed": 1}


def test_a_cache_that_was_only_partly_decoded_is_saved_whole(tmp_path):
    write(tmp_path, ((n, Event(task=f"t{n}", kind="landed")) for n in range(600)))
    Reader(tmp_path)
    write(tmp_path, ((600 + n, Event(task="t0", kind="dispatched", model="m")) for n in range(600)))
    Reader(tmp_path)
    staying = Reader(tmp_path)
    for _ in range(2):
        staying.refresh()
    (cache,) = tmp_path.glob("cache/*.msgpack")
    cache.write_bytes(bytes(cache.stat().st_size))

    cached, fresh = staying.state, Reader(tmp_path, cache=False).state
    assert (cached.counts(), cached.models()) == ({"dispatched": 1, "landed": 599}, ["m"])
    assert document(cached) == document(fresh)
    assert all(cached.history(task) == fresh.history(task) for task in fresh.tasks())


def test_the_board_keeps_what_people_wrote_around_its_table(tmp_path):
    paths = Paths(tmp_path)
    paths.home.mkdir()
    paths.board.write_text("My notes\n")
    write(paths.home, [(0, of_a("started", session="<!-- flywheel:status:end -->|"))])
    for _ in range(2):
        write_projections(paths, Reader(paths.home).state)
    board = paths.board.read_text()
    assert board.startswith("My notes\n")
    assert board.count("| a | running |") == board.count("<!-- flywheel:status:end -->") == 1


@pytest.mark.parametrize("units", [0, 600])
def test_the_copies_follow_the_state_whether_or_not_their_rows_are_cached(tmp_path, units):
    paths = Paths(tmp_path)
    paths.home.mkdir()
    for time, kind, changed in [(0, "planned", units), (1, "landed", units // 100)]:
        write(paths.home, ((time, Event(task=f"t{n}", kind=kind)) for n in range(changed)))
        state = Reader(paths.home).state
        write_projections(paths, state)
        assert paths.state.read_text() == json.dumps(document(state), indent=2) + "\n"
        assert paths.board.read_text().count(f"| {kind} |") == changed
