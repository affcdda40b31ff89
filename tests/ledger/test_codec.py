import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from flywheel.ledger import (
    KINDS,
    Event,
    Header,
    InvalidEvent,
    Tokens,
    decode,
    encode,
    format_ts,
    parse_ts,
    validate,
)

TS = "2027-01-04T10:00:00Z"


def line(**keys):
    return encode(Event(**keys), ts=TS, prev="").decode()


def test_a_line_is_compact_ordered_and_leaves_out_what_is_empty():
    written = line(kind="finished", task="a", cost=5.0, rc=0, steps=0, tokens=Tokens(), baseline={})
    assert written == (
        f'{{"ts":"{TS}","task":"a","kind":"finished","rc":0,"tokens":'
        '{"input":0,"output":0,"reasoning":0,"cache_read":0,"cache_write":0},"cost":5}'
    )


def test_a_floor_event_has_an_empty_task_and_text_is_raw():
    expected = f'{{"ts":"{TS}","task":"","kind":"note","note":"<é>&\\u2028"}}'
    assert line(kind="note", note="<é>&\u2028") == expected


@pytest.mark.parametrize(
    ("cost", "text"),
    [(100.0, "100"), (0.01026, "0.01026"), (1e-6, "0.000001"), (1e-7, "1e-7"), (1e21, "1e+21")],
)
def test_floats_are_written_as_go_writes_them(cost, text):
    assert line(kind="finished", cost=cost).endswith(f'"cost":{text}}}')


def test_a_header_has_capitalised_keys_and_null_for_empty_lists():
    header = Header(owns=("a",), needs_declared=True, gates=("true",), sha256="ab")
    written = line(kind="planned", header=header, baseline={"b": "1", "B": "2"})
    assert written.endswith(
        '"header":{"Owns":["a"],"Needs":null,"NeedsDeclared":true,"NeedsState":null,'
        '"Gates":["true"],"LiveGates":null,"Exclusive":null,"Review":null,"SHA256":"ab"},'
        '"baseline":{"B":"2","b":"1"}}'
    )
    assert decode(written.encode()).header == header


def test_reading_takes_any_case_any_kind_and_keeps_unknown_keys():
    event = decode(b'{"TASK":"a","kind":"staged","vs_base":{"x":1},"note":null}')
    assert event == Event(task="a", kind="staged", unknown={"vs_base": {"x": 1}})
    with pytest.raises(ValueError, match="unknown key 'colour'"):
        decode(b'{"kind":"note","colour":"red"}', strict=True)


@given(st.text(), st.floats(allow_nan=False, allow_infinity=False))
def test_any_text_and_cost_survive_a_round_trip(text, cost):
    event = Event(kind="planned", note=text + '"Owns":null', cost=cost, header=Header(owns=(text,)))
    written = encode(event, ts=TS, prev="")
    assert b"\n" not in written
    assert json.loads(written)["note"] == event.note
    assert decode(written) == replace(event, ts=TS)


@given(st.integers(0, 2**62))
def test_timestamps_keep_their_nanoseconds(ns):
    assert parse_ts(format_ts(ns)) == ns


def test_timestamps_trim_their_zeros():
    assert format_ts(1_500_000_000) == "1970-01-01T00:00:01.5Z"
    assert format_ts(10**10) == "1970-01-01T00:00:10Z"


def test_the_protocol_has_48_kinds():
    assert len(KINDS) == 48


@pytest.mark.parametrize(
    ("event", "complaint"),
    [
        (Event(kind="nonsense"), "unknown kind"),
        (Event(kind="planned"), "needs a task"),
        (Event(kind="planned", task=".."), "must be letters"),
        (Event(kind="planned", task="-x"), "must be letters"),
        (Event(kind="suspended", task="a", session="s"), "cannot have a task"),
        (Event(kind="signal", task="a", signal="loud"), "is not one of"),
        (Event(kind="started", task="a", signal="silent"), "only a signal event"),
        (Event(kind="started", task="a", attempt="x1"), "like r1"),
        (Event(kind="validated", task="a"), "needs gate; it needs tree"),
        (Event(kind="reviewed", task="a", verdict="crashed"), "needs its category"),
        (Event(kind="note", note="n", ts="yesterday"), "RFC 3339"),
    ],
)
def test_an_invalid_event_says_why(event, complaint):
    with pytest.raises(InvalidEvent, match=complaint):
        validate(event)
