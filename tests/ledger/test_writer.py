import json
import subprocess
import sys
from hashlib import sha256

import anyio
import pytest

from flywheel.ledger import DamagedLedger, Event, InvalidEvent, Reader, check_chain, log_files
from flywheel.ledger.writer import open_ledger

GENESIS = "2633a98fe2fda6c14a06d731840915e675efe89b901ea652d50adee3db4fdaec"


def note(text="n", task=""):
    return Event(kind="note", note=text, task=task)


def lines(path):
    return path.read_bytes().splitlines()


async def append(home, *events):
    async with open_ledger(home) as ledger:
        for event in events:
            await ledger.append(event)


@pytest.mark.anyio
async def test_each_line_chains_to_the_one_before_and_a_batch_shares_its_time(tmp_path):
    async with open_ledger(tmp_path) as ledger:
        await ledger.append(note())
        await ledger.append(note(), note())
    raw = lines(tmp_path / "events.jsonl")
    first, second, third = map(json.loads, raw)
    assert "prev" not in first
    assert [second["prev"], third["prev"]] == [sha256(line).hexdigest() for line in raw[:2]]
    assert first["ts"] != second["ts"] == third["ts"]


@pytest.mark.anyio
async def test_a_guard_sees_appends_that_share_its_write(tmp_path):
    def only_once(state):
        if state.history("a"):
            raise LookupError

    async def try_to(ledger):
        try:
            await ledger.append(note(task="a"), guard=only_once)
        except LookupError:
            refused.append(True)

    refused = []
    async with open_ledger(tmp_path) as ledger, anyio.create_task_group() as group:
        for _ in range(20):
            group.start_soon(try_to, ledger)
    assert (len(lines(tmp_path / "events.jsonl")), len(refused)) == (1, 19)


@pytest.mark.anyio
async def test_an_invalid_event_takes_its_whole_batch_with_it(tmp_path):
    async with open_ledger(tmp_path) as ledger:
        for bad in (Event(kind="planned"), note("x" * (17 << 20))):
            with pytest.raises(InvalidEvent):
                await ledger.append(note(), bad)
        assert not ledger.state.of_kind("note")


@pytest.mark.anyio
async def test_a_cancelled_block_can_still_append(tmp_path):
    with anyio.CancelScope() as scope:
        async with open_ledger(tmp_path) as ledger:
            scope.cancel()
            await ledger.append(note())
    assert len(lines(tmp_path / "events.jsonl")) == 1


@pytest.mark.anyio
@pytest.mark.parametrize("kept", [1, 5, 40, -2])
async def test_a_torn_line_loses_only_itself(tmp_path, kept):
    await append(tmp_path, note("one"), note("two"))
    path = tmp_path / "events.jsonl"
    first, second = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(first + second[:kept])
    assert [event.note for event in Reader(tmp_path).events()] == ["one"]
    await append(tmp_path, note("three"))
    assert [event.note for event in Reader(tmp_path).events()] == ["one", "three"]
    assert check_chain(tmp_path).torn == ["events.jsonl line 2"]


@pytest.mark.anyio
@pytest.mark.parametrize("damage", [b"<<<<<<< HEAD", b"oops", b'{"ts":"x","rc":"1"}', b'{"ts":"2'])
async def test_a_damaged_line_is_named(tmp_path, damage):
    await append(tmp_path, note(), note(), note())
    first, _, third = lines(tmp_path / "events.jsonl")
    (tmp_path / "events.jsonl").write_bytes(b"\n".join([first, damage, third, b""]))
    with pytest.raises(DamagedLedger, match=r"events\.jsonl line 2"):
        Reader(tmp_path)
    assert not check_chain(tmp_path).intact


@pytest.mark.anyio
async def test_the_chain_shows_edits_and_reorders_but_not_crlf(tmp_path):
    await append(tmp_path, note("one"), note("two"), note("three"))
    path = tmp_path / "events.jsonl"
    one, two, three = lines(path)

    def broken(*rewritten, end=b"\n"):
        path.write_bytes(b"".join(line + end for line in rewritten))
        return check_chain(tmp_path).broken

    assert broken(one, two, three, end=b"\r\n") is None
    assert broken(one, two.replace(b"two", b"2"), three).line == 3
    assert broken(one, three).kind == "removed"
    assert broken(one, three, two).kind == "reordered"


@pytest.mark.anyio
async def test_sharding_seals_the_single_file_and_routes_events(tmp_path):
    async with open_ledger(tmp_path) as ledger:
        await ledger.append(Event(kind="planned", task="a"))
        assert await ledger.shard()
        assert not await ledger.shard()
        await ledger.append(Event(kind="started", task="a"))
        await ledger.append(note(task="a"))
        await ledger.append(Event(kind="planned", task="nul.x"))
        await ledger.append(Event(kind="session_start", session="s1"))
        with pytest.raises(InvalidEvent, match="two shards"):
            await ledger.append(Event(kind="planned", task="a"), Event(kind="planned", task="b"))
    names = ["@floor", "@session-s1", "@task-nul.x", "a"]
    assert log_files(tmp_path)[1:] == [f"events/{name}.jsonl" for name in names]
    seal = json.loads(lines(tmp_path / "events/@floor.jsonl")[0])
    assert (seal["prev"], seal["note"]) == (GENESIS, "legacy log sealed at 1 lines")
    assert [e.kind for e in Reader(tmp_path).state.history("a")] == ["planned", "started", "note"]
    assert check_chain(tmp_path).intact
    (tmp_path / "events.jsonl").write_text("")
    assert not check_chain(tmp_path).intact


APPENDER = """
import anyio, pathlib, sys
from flywheel.ledger import Event
from flywheel.ledger.writer import open_ledger

async def main(home, name):
    async with open_ledger(pathlib.Path(home)) as ledger:
        for n in range(20):
            if (name, n) == ("0", 10) and sys.argv[3] == "shard":
                await ledger.shard()
            await ledger.append(Event(kind="planned", task=f"t{n % 3}", note=f"{name}.{n}"))

anyio.run(main, *sys.argv[1:3])
"""


@pytest.mark.parametrize("layout", ["single", "shard"])
@pytest.mark.slow
def test_sixteen_processes_make_one_unbroken_chain_per_file(tmp_path, layout):
    """Even when one of them switches the layout under the others."""
    command = [sys.executable, "-c", APPENDER, str(tmp_path)]
    writers = [subprocess.Popen([*command, str(n), layout]) for n in range(16)]
    assert [writer.wait() for writer in writers] == [0] * 16
    assert len({e.note for e in Reader(tmp_path).events() if e.kind == "planned"}) == 320
    assert check_chain(tmp_path).intact
    for name in log_files(tmp_path):
        raw = lines(tmp_path / name)
        prevs = [json.loads(line)["prev"] for line in raw[1:]]
        assert prevs == [sha256(line).hexdigest() for line in raw[:-1]]
