import os
from collections import Counter
from pathlib import Path

import msgspec
import pytest

from tests.aidlc.shards import TITLE, add, at, block, objects

CLEAN = TITLE + block("WORKFLOW_STARTED", Request="日本語\x0c\x85 C:\\new") + block("HUMAN_TURN", 1)
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bom": "\ufeff" + CLEAN,
    "formatter": CLEAN.replace("## Heading\n", "## Heading\n\n"),
    "list items": CLEAN.replace("\n**", "\n- **"),
    "repeated timestamp": CLEAN.replace("\n\n---", f"\n**Timestamp**: {at(9)}\n\n---"),
    "no final newline": CLEAN[:-1],
    "no final separator": CLEAN[:-4],
    "torn heading": CLEAN + "\n## Gate App",
    "torn event": CLEAN + block("GATE_APPROVED")[:-12],
    "torn value": CLEAN + block("ERROR_LOGGED", Tool="something")[:-9],
}


def test_the_registry_holds_the_taxonomy(aidlc):
    kinds = objects(aidlc("registry", "--json"))
    assert (len(kinds), len({kind["category"] for kind in kinds})) == (95, 23)
    assert [sum(kind[mark] for kind in kinds) for mark in ("mandatory", "authority")] == [8, 27]


@pytest.mark.parametrize("how", SAVED)
def test_a_shard_reads_the_same_however_it_was_saved(aidlc, tmp_path, how):
    (tmp_path / "a.md").write_bytes(SAVED[how].encode())
    read = objects(aidlc("events", ".", "--json"))
    assert [(e["event"], e["timestamp"], e["fields"]) for e in read] == [
        ("WORKFLOW_STARTED", at(0), {"Request": "日本語\x0c\x85 C:\\new"}),
        ("HUMAN_TURN", at(1), {}),
    ]
    lines = SAVED[how].split("\n")
    assert all(lines[event["line"] - 1].startswith("## Heading") for event in read)
    aidlc("verify", ".")


def test_notes_errors_and_unknown_events_are_kept(aidlc, shard):
    error = f"\n## Error: Lost\n**Timestamp**: {at(1)}\n**Severity**: High\nsee below\n\n---\n"
    add(shard, block("FROM_THE_FUTURE", Detail="**Event**: X ## y"), error)
    future, note = objects(aidlc("events", shard, "--json"))
    assert (future["event"], future["fields"]) == (
        "FROM_THE_FUTURE",
        {"Detail": "**Event**: X ## y"},
    )
    assert (note["event"], note["heading"]) == (None, "Error: Lost")
    assert note["fields"] == {"Severity": "High"} and note["body"].endswith("see below")


def test_position_orders_a_shard_and_time_orders_shards(aidlc, shard):
    add(shard.with_name("z.md"), block("A", 1), block("C", 5), block("D", 2))
    add(shard.with_name("a.md"), block("B", 3), block("E", 6))
    assert [event["event"] for event in objects(aidlc("events", ".", "--json"))] == list("ABCDE")


@pytest.mark.parametrize(
    ("flags", "lines"),
    [
        (["--event", "gate_*"], [1]),
        (["--category", "sensor"], [2]),
        (["--stage", "design"], [0, 2]),
        (["--unit", "b"], [3]),
        (["--field", "stage=build"], [1]),
        (["--since", at(1), "--until", at(2)], [1, 2]),
    ],
)
def test_filters(aidlc, shard, flags, lines):
    add(
        shard,
        block("STAGE_STARTED", 0, Stage="design"),
        block("GATE_APPROVED", 1, Stage="build"),
        block("SENSOR_FIRED", 2, Stage_slug="design"),
        block("SWARM_STARTED", 3, Unit_names="a,b"),
    )
    found = objects(aidlc("events", ".", "--json", *flags))
    assert [event["timestamp"] for event in found] == [at(second) for second in lines]


def test_the_timeline_gives_states_and_durations(aidlc, shard):
    stage = {"Stage": "design"}
    add(
        shard,
        block("WORKFLOW_STARTED", Scope="mvp"),
        block("PHASE_STARTED", Phase="inception"),
        block("STAGE_STARTED", 1, **stage),
        block("STAGE_AWAITING_APPROVAL", 10, **stage),
        block("GATE_REJECTED", 15, **stage),
        block("STAGE_REVISING", 15, **stage),
        block("STAGE_AWAITING_APPROVAL", 20, **stage),
        block("GATE_APPROVED", 27, **stage),
        block("STAGE_COMPLETED", 27, **stage),
        block("PHASE_COMPLETED", 28, From_phase="inception"),
        block("PHASE_VERIFIED", 28, Phase_boundary="inception → construction"),
        block("UNIT_STARTED", 30, Unit="api"),
        block("UNIT_PAUSED", 31, Unit="api"),
    )
    spans = objects(aidlc("timeline", ".", "--json"))
    assert [(s["kind"], s["name"], s["state"], s["seconds"]) for s in spans] == [
        ("workflow", "mvp", "running", None),
        ("phase", "inception", "verified", 28),
        ("stage", "design", "completed", 26),
        ("gate", "design", "rejected", 5),
        ("gate", "design", "approved", 7),
        ("unit", "api", "paused", None),
    ]
    assert "0:00:26" in aidlc("timeline", ".").out


@pytest.mark.parametrize("path", [".", "aidlc-docs/audit.md"])
def test_the_first_version_is_named(aidlc, tmp_path, path):
    add(tmp_path / "aidlc-docs/audit.md", '\n## Start\n**User Input**: "go"\n\n---\n')
    assert "AI-DLC 1" in aidlc("verify", path, code=1).err


def test_nothing_to_read_is_an_error(aidlc, shard):
    assert "no AI-DLC shard" in aidlc("verify", ".", code=1).err
    assert "does not exist" in aidlc("verify", "missing.md", code=1).err
    add(shard).write_bytes(CLEAN.encode("utf-16"))
    assert "UTF-8" in aidlc("verify", ".", code=1).err


@pytest.mark.skipif("AIDLC_SAMPLES" not in os.environ, reason="set AIDLC_SAMPLES to real shards")
def test_real_shards_give_their_expected_counts(aidlc):
    folder = Path(os.environ["AIDLC_SAMPLES"])
    for name, expected in msgspec.json.decode((folder / "expect.json").read_bytes()).items():
        counts = Counter(e["event"] for e in objects(aidlc("events", folder / name, "--json")))
        assert counts.total() == expected["blocks"]
        assert counts.pop(None, 0) == expected["blocks_without_event"]
        assert counts == expected["events"]
    aidlc("verify", folder)
