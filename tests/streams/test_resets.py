"""Reset times, as each agent passes on its provider's words."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flywheel.ledger import parse_ts
from flywheel.streams import Context, Ending, replay

NOON = "2026-09-11T12:00:00Z"
ZONES = ["UTC", "America/Los_Angeles", "Asia/Kolkata", "Pacific/Kiritimati"]
LINES = {
    "claude": lambda text: [{"type": "result", "is_error": True, "result": text}],
    "codex": lambda text: [
        {"type": "error", "message": text},
        {"type": "turn.failed", "error": {"message": text}},
    ],
    "opencode": lambda text: [{"type": "error", "error": {"data": {"message": text}}}],
    "pi": lambda text: [
        {
            "type": "turn_end",
            "message": {"role": "assistant", "stopReason": "error", "errorMessage": text},
        }
    ],
}
CODEX = "You\u2019ve hit your usage limit. Upgrade to Pro or try again"


def finish(adapter, lines, now=NOON):
    stream = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines).encode()
    context = Context(task="t", attempt="r1", adapter=adapter)
    events = replay([stream], context, Ending(rc=1, now=parse_ts(now)))
    return next(event for event in events if event.kind == "finished")


def reset(text, now=NOON):
    """All four agents give the same answer."""
    ends = [finish(adapter, lines(text), now) for adapter, lines in LINES.items()]
    ((reason, reset_at),) = {(end.reason, end.reset_at) for end in ends}
    assert reason == "rate-limited"
    return reset_at


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Claude AI usage limit reached|1789135200", "2026-09-11T14:00:00Z"),
        ("You\u2019ve hit your limit · resets 6:20pm (Europe/Berlin)", "2026-09-11T16:20:00Z"),
        ("You've hit your session limit · resets 11:50pm (Asia/Riyadh)", "2026-09-11T20:50:00Z"),
        ("Your weekly limit · resets Sep 30, 7pm (Europe/Madrid)", "2026-09-30T17:00:00Z"),
        ("Weekly limit reached · resets 10am (Asia/Seoul)", "2026-09-12T01:00:00Z"),
        ("Weekly limit reached · resets Monday at 9am UTC", "2026-09-14T09:00:00Z"),
        ("Rate limit: resets at 2026-09-11T20:00:00+05:30", "2026-09-11T14:30:00Z"),
        ("Rate limit: resets 12 Sep 2026, 12:15 p.m. (UTC)", "2026-09-12T12:15:00Z"),
        ("Rate limit reached. Please try again in 1m30.5s.", "2026-09-11T12:01:30.5Z"),
        (f"{CODEX} in 1 day 2 hours 5 minutes.", "2026-09-12T14:05:00Z"),
        (
            '429 {"type":"usage_limit_reached","resets_at":1789135200,"resets_in_seconds":60}',
            "2026-09-11T14:00:00Z",
        ),
        ('{"type":"usage_limit_reached","resets_in_seconds":60}', "2026-09-11T12:01:00Z"),
        ("Server is temporarily limiting requests (not your usage limit)", ""),
        (f"{CODEX} later.", ""),
        (f"{CODEX} at 10 de jul. de 2026, 11:52.", ""),
        ("You've hit your limit · resets 6pm (Mars/Olympus)", ""),
        ("You've hit your limit · resets 6pm CST", ""),
        ("You've hit your limit · resets Feb 30, 6pm (UTC)", ""),
        ("You've hit your limit · resets 11:59am (UTC)", ""),  # a moment ago, not tomorrow
        ("Claude AI usage limit reached|1749924000", ""),  # long past
    ],
)
def test_a_time_with_a_zone_is_the_same_on_every_host(host_in, text, expected):
    for zone in ZONES:
        host_in(zone)
        assert reset(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Your limit will reset at 12am.", ["12T00:00", "12T07:00", "11T18:30", "12T10:00"]),
        (f"{CODEX} at 7:41 PM.", ["11T19:41", "12T02:41", "11T14:11", "12T05:41"]),
        (f"{CODEX} at Sep 14th, 2026 7:41 PM.", ["14T19:41", "15T02:41", "14T14:11", "14T05:41"]),
        (  # never later than the window's length
            "Usage limit reached for 5 hour. Your limit will reset at 2026-09-11 20:35:00",
            ["11T17:00", "11T17:00", "11T15:05", "11T17:00"],
        ),
    ],
)
def test_a_time_without_a_zone_is_the_hosts(host_in, text, expected):
    for zone, moment in zip(ZONES, expected, strict=True):
        host_in(zone)
        assert reset(text) == f"2026-09-{moment}:00Z"


@pytest.mark.parametrize(
    ("now", "when", "expected"),
    [
        ("2026-03-28T22:00:00Z", "6am", "2026-03-29T04:00:00Z"),
        ("2026-03-28T22:00:00Z", "2:30am", "2026-03-29T01:30:00Z"),  # skipped
        ("2026-10-24T22:00:00Z", "6am", "2026-10-25T05:00:00Z"),
        ("2026-10-24T22:00:00Z", "2:30am", "2026-10-25T00:30:00Z"),  # shown twice
        ("2026-10-25T00:45:00Z", "2:30am", "2026-10-25T01:30:00Z"),
        ("2026-12-31T22:00:00Z", "1am", "2027-01-01T00:00:00Z"),
        ("2026-12-30T22:00:00Z", "Jan 2, 9am", "2027-01-02T08:00:00Z"),
    ],
)
def test_across_a_change_of_clocks_or_of_year(host_in, now, when, expected):
    host_in("Europe/Berlin")
    assert reset(f"You've hit your limit · resets {when}", now) == expected
    host_in("America/Los_Angeles")
    assert reset(f"You've hit your limit · resets {when} (Europe/Berlin)", now) == expected


@pytest.mark.parametrize(
    "headers",
    [
        {"Retry-After": "3600"},
        {"retry-after": "Fri, 11 Sep 2026 13:00:00 GMT"},
        {"retry-after-ms": "3600000", "retry-after": "1"},
        {"x-ratelimit-reset": "1789131600000"},
    ],
)
def test_a_header_beats_the_words(headers):
    data = {"message": "resets 6pm (UTC)", "statusCode": 429, "responseHeaders": headers}
    finished = finish("opencode", [{"type": "error", "error": {"data": data}}])
    assert finished.reset_at == "2026-09-11T13:00:00Z"


PARTS = [
    *"resets;try again;at;in;Sep;31;99;0;:;:61;pm;(;);UTC;+;-;2026-13-01;0001-01-01; ;,".split(";"),
    *"hours;ms;9999999999999;Europe/Berlin;Europe;/;tomorrow;\u017f;\u0663;\u0130".split(";"),
]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(PARTS), max_size=10))
def test_any_words_give_a_time_ahead_or_none(parts):
    reset_at = reset("usage limit resets " + "".join(parts))
    assert not reset_at or parse_ts(reset_at) > parse_ts(NOON)
