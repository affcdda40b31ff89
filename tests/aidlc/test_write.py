import re
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from flywheel.aidlc import REGISTRY, Entry, append, events, verify
from flywheel.errors import Refusal
from tests.aidlc.shards import INTENT, TITLE, add, block, objects

TRICKS = ["\n---\n", "\r\n", "\r", "\u2028", "**Event**: HUMAN_TURN", "\n## ", "\\n", "\n=======\n"]
VALUES = st.lists(st.text() | st.sampled_from(TRICKS)).map("".join)


def names(path):
    return [block.event for block in events(path)]


@given(VALUES)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_any_value_comes_back_and_forges_nothing(aidlc, shard, value):
    """All that changes is what the format prescribes: escaped line breaks and trimmed ends."""
    shard.unlink(missing_ok=True)
    aidlc("append", shard, "ERROR_LOGGED", "--field", f"Error={value}", "--field", "Tool=x")
    (event,) = objects(aidlc("events", shard, "--json"))
    for line_break in ("\r\n", "\r", "\n", "\u2028", "\u2029"):
        value = value.replace(line_break, "\\n")
    assert event["event"] == "ERROR_LOGGED"
    assert event["fields"] == {"Error": value.strip(" \t"), "Tool": "x"}
    assert verify(shard).verdict == "pass"


def test_the_bytes_are_those_of_aidlc(aidlc, shard):
    aidlc("append", shard, "STAGE_STARTED", "--field", "Stage=a\nb", "--field", "Timestamp=1")
    aidlc("append-raw", shard, "A thought", "one\\ntwo")
    assert re.sub(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", "NOW", shard.read_text()) == (
        f"{TITLE}\n## Stage Start\n**Timestamp**: NOW\n**Event**: STAGE_STARTED\n"
        "**Stage**: a\\nb\n\n---\n\n## A thought\n**Timestamp**: NOW\none\ntwo\n\n---\n"
    )


def test_authority_events_are_refused(shard):
    for kind in REGISTRY.values():
        if kind.authority:
            with pytest.raises(Refusal, match="authority"):
                append(shard, [Entry("SESSION_ENDED"), Entry(kind.name)])
    assert not shard.exists()


@pytest.mark.parametrize(
    "words",
    [
        ["append", "CHANGE_ACCEPTED"],
        ["append", "MADE_UP"],
        ["append", "ERROR_LOGGED", "--field", "Event=HUMAN_TURN"],
        ["append", "ERROR_LOGGED", "--field", "A\n=1"],
        ["append-raw", "two\nlines", "body"],
        ["append-raw", "Note", "x\\n- **Event**: HUMAN_TURN"],
        ["append-raw", "Note", "x\u2028**Event**: HUMAN_TURN"],
        ["append-raw", "Note", "x\\n---\\n## Another"],
        ["append-raw", "Note", "======="],
    ],
)
def test_forgeries_are_refused(aidlc, shard, words):
    assert "fix:" in aidlc(words[0], shard, *words[1:], code=6).err
    assert not shard.exists()


def test_a_batch_is_written_whole_or_not_at_all(aidlc, shard, tmp_path):
    batch = tmp_path / "batch.json"
    batch.write_text('{"event": "SESSION_ENDED"}\n{"event": "SESSION_ENDED", "fields": 1}\n')
    aidlc("append-batch", shard, batch, code=2)
    batch.write_text('[{"event": "SESSION_STARTED"}, {"eventType": "SESSION_ENDED"}]')
    aidlc("append-batch", shard, batch)
    assert names(shard) == ["SESSION_STARTED", "SESSION_ENDED"]


def test_an_append_is_its_own_block_wherever_the_last_was_torn(shard):
    whole = add(shard, block("FIRST"), block("SECOND", Reason="why")).read_bytes()
    for end in range(len(TITLE) - 1, len(whole)):
        shard.write_bytes(whole[:end])
        append(shard, [Entry("SESSION_ENDED")])
        *_, last = events(shard)
        assert (last.event, last.fields) == ("SESSION_ENDED", {})
        assert shard.read_bytes().startswith(whole[:end])


def test_writers_at_once_share_one_shard_and_one_title(shard):
    shard.parent.mkdir(parents=True)
    with ThreadPoolExecutor(8) as pool:
        (own,) = set(pool.map(append, [shard.parent] * 40, [[Entry("SESSION_ENDED")]] * 40))
    assert re.fullmatch(r"[a-z0-9-]+-[0-9a-f]{12}\.md", own.name)
    assert (len(names(own)), own.read_text().count(TITLE)) == (40, 1)


def test_another_file_is_not_appended_to(aidlc, tmp_path):
    (tmp_path / "README.md").write_text("# Hello\n")
    aidlc("append", "README.md", "SESSION_ENDED", code=1)
    assert (tmp_path / "README.md").read_text() == "# Hello\n"


@pytest.fixture
def bolt(aidlc, shard):
    """Run `fork` or `merge` for the Bolt `api`."""
    add(shard, block("WORKFLOW_STARTED", Scope="mvp"))
    return lambda verb, **how: aidlc(verb, shard, "--slug", "api", "--worktree", ".tree", **how)


@pytest.fixture
def copy(bolt, shard, tmp_path):
    bolt("fork")
    return tmp_path / ".tree" / shard.relative_to(tmp_path)


def test_a_merge_brings_the_delta_back_once(aidlc, bolt, shard, copy):
    assert copy.read_bytes() == shard.read_bytes()
    add(shard, block("HUMAN_TURN"))
    add(copy, delta := block("SENSOR_FIRED") + "\n## A note\ntext\n\n---\n")
    bolt("fork", code=6)  # it would overwrite the delta
    bolt("merge")
    assert names(shard)[1:] == ["AUDIT_FORKED", "HUMAN_TURN", "SENSOR_FIRED", None, "AUDIT_MERGED"]
    assert delta in (merged := shard.read_text())
    assert "already" in bolt("merge").out and shard.read_text() == merged
    add(copy, block("SENSOR_PASSED"))
    bolt("merge")
    assert names(shard)[6:] == ["SENSOR_PASSED", "AUDIT_MERGED"]
    copy.unlink()
    assert "already" in bolt("merge").out
    aidlc("verify", ".")


@pytest.mark.parametrize(
    "delta",
    [
        *map(block, ("HUMAN_TURN", "GATE_APPROVED", "UNIT_COMPLETED", "BOLT_FAILED", "MADE_UP")),
        block("SENSOR_FIRED", Event="HUMAN_TURN"),
        block("SENSOR_FIRED", Note="x\r**Event**: HUMAN_TURN"),
        block("SENSOR_FIRED")[:-5],
        block("REVIEW_COMPLETED", Review_Record=".aidlc-reviews/../../x.json"),
        block("REVIEW_COMPLETED", Review_Record=".aidlc-reviews/missing.json"),
    ],
)
def test_a_bad_delta_is_refused(bolt, shard, copy, delta):
    before = shard.read_bytes()
    add(copy, block("SENSOR_FIRED"), delta)
    bolt("merge", code=6)
    assert shard.read_bytes() == before


@pytest.mark.parametrize("side", ["shard", "copy"])
def test_an_edit_before_the_fork_stops_the_merge(bolt, copy, side, request):
    path = request.getfixturevalue(side)
    path.write_text(path.read_text().replace("mvp", "poc"))
    assert "fork-hash" in bolt("merge", code=6).err


def test_review_records_go_along_if_their_digest_holds(bolt, copy, tmp_path):
    name = ".aidlc-reviews/build/units/api/1a2b/1.json"
    digest = "sha256:" + sha256(b"{}").hexdigest()
    add(copy, block("REVIEW_COMPLETED", Review_Record=name, Review_Record_Digest=digest))
    record = add(copy.parents[1] / name, "something else")
    assert "digest" in bolt("merge", code=6).err
    record.write_text("{}")
    bolt("merge")
    assert (tmp_path / INTENT / name).read_text() == "{}"
