"""What the recordings do not show: older forms, bad lines, and what a supervisor is told."""

import json

import msgspec
import pytest

from flywheel.ledger import Event, Tokens
from flywheel.streams import Ending, Launch, Transcript, adapter
from tests.streams.test_recordings import FIXTURES, context


def recorded(agent, name):
    return (FIXTURES / agent / f"{name}.jsonl").read_bytes().splitlines(keepends=True)


def fed(agent, *lines, **known):
    transcript = Transcript(msgspec.structs.replace(context(agent), **known))
    for line in lines:
        transcript.feed(line if isinstance(line, bytes) else json.dumps(line).encode() + b"\n")
    return transcript


def finished(transcript):
    return next(e for e in transcript.finish(Ending(rc=0, now=0)) if e.kind == "finished")


def test_pi_with_its_figures_only_in_turn_end():
    usage = {"input": 5, "output": 2, "cacheRead": 1, "cost": {"total": 0.5}}
    said = {"role": "assistant", "content": [{"type": "text", "text": "Hi"}]}
    transcript = fed(
        "pi",
        {"type": "tool_execution_start", "toolName": "edit", "args": {"path": "a.py"}},
        {"type": "turn_end", "message": said | {"usage": usage, "stopReason": "toolUse"}},
        {"type": "message_end", "message": said},
        {"type": "turn_end", "message": said | {"usage": usage, "stopReason": "stop"}},
    )
    end = finished(transcript)
    assert (end.reason, end.steps, end.cost, end.wrote) == ("stop", 2, 1, ("a.py",))
    assert (end.tokens, transcript.last_text) == (Tokens(input=10, output=4, cache_read=2), "Hi")


def test_codex_with_only_completed_items_and_no_running_total():
    item = {"type": "command_execution", "command": "make test"}
    end = finished(
        fed(
            "codex",
            {"type": "item.completed", "item": item},
            {"type": "turn.completed", "usage": {"input_tokens": 9, "cached_input_tokens": 4}},
            spent_before=Tokens(input=1000),
        )
    )
    assert (end.reason, end.commands) == ("stop", ("make test",))
    assert end.tokens == Tokens(input=5, cache_read=4)


def test_opencode_patches_count_as_writes():
    patch = "*** Begin Patch\n*** Update File: a.py\n+*** Add File: no\n*** Add File: b.py\n"
    part = {"tool": "apply_patch", "state": {"input": {"patchText": patch}}}
    assert finished(fed("opencode", {"type": "tool_use", "part": part})).wrote == ("a.py", "b.py")


def test_opencode_may_go_on_after_a_stop_with_calls():
    """So it must not be ended as lingering."""
    call = {"type": "tool_use", "part": {"tool": "read"}}
    transcript = fed("opencode", call, {"type": "step_finish", "part": {"reason": "stop"}})
    assert not transcript.concluded
    assert finished(transcript).reason == "stop"


def test_pi_waiting_to_retry_has_not_concluded():
    lines = recorded("pi", "http_429")
    waiting = next(n for n, line in enumerate(lines, 1) if b"auto_retry_start" in line)
    transcript = fed("pi", *lines[:waiting])
    assert (transcript.concluded, transcript.retry_wait) == (False, 2)


@pytest.mark.parametrize("agent", ["codex", "opencode", "pi"])
def test_a_long_command_is_known_or_suspected(agent):
    cut, whole = fed(agent, *recorded(agent, "sigterm")), fed(agent, *recorded(agent, "clean"))
    assert cut.may_hide_a_call if agent == "opencode" else cut.busy
    assert (whole.concluded, whole.busy, whole.may_hide_a_call) == (True, False, False)


@pytest.mark.parametrize("agent", ["opencode", "pi"])
def test_cost_is_known_before_the_end(agent):
    assert fed(agent, *recorded(agent, "sigterm")).cost > 0


@pytest.mark.parametrize(
    ("agent", "name", "words", "retry_after"),
    [
        ("claude", "rate_limit_rejected", "(UTC)", None),
        ("codex", "usage_limit", "try again at 7:41 PM.", None),
        ("opencode", "http_429", "Rate limit exceeded", "2"),
        ("pi", "http_429", "429 Rate limit exceeded", None),
    ],
)
def test_a_limit_keeps_its_words_and_headers(agent, name, words, retry_after):
    result = fed(agent, *recorded(agent, name)).result
    assert (result.reason, result.headers.get("retry-after")) == ("rate-limited", retry_after)
    assert result.message.endswith(words)


def test_a_port_is_not_a_status():
    error = {"message": "unexpected status 401, url: http://proxy:429/v1"}
    assert finished(fed("codex", {"type": "turn.failed", "error": error})).reason == "error"


def test_a_program_keeps_only_the_end_of_its_output():
    transcript = fed("command", b"x" * 999 + b"\n", (b"y" * 999 + b"\n") * 3000, b"\xff end")
    finished(transcript)
    assert len(transcript.last_text) <= 1 << 20
    assert transcript.last_text.endswith("y\n\ufffd end\n")


def test_codex_turns_off_the_users_mcp_servers():
    settings = (b'[mcp_servers."a.b"]\ncommand = "x"\n', b"not = [toml", b"\xff")
    args = adapter("codex").command(Launch(settings=settings)).args
    assert 'mcp_servers={"a.b"={enabled=false}}' in args


def mutants(value):
    yield from (None, -1, 2**80, "\ud83d", [[]], {"a": {}})
    if isinstance(value, dict):
        yield from (value | {key: m} for key in value for m in mutants(value[key]))
    elif isinstance(value, list):
        yield from ([m] for item in value for m in mutants(item))


@pytest.mark.parametrize("agent", ["codex", "opencode", "pi"])
@pytest.mark.parametrize("name", ["clean", "http_429"])
def test_wrong_types(agent, name):
    """Whatever stands in the place of any value, the events can still be written."""
    for line in recorded(agent, name):
        if b'"message_update"' not in line:
            events = fed(agent, *mutants(json.loads(line))).finish(Ending(rc=0, now=0))
            assert msgspec.json.decode(msgspec.json.encode(events), type=list[Event]) == events
