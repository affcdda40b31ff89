import json
import tracemalloc
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import pytest

from flywheel.ledger import Event, Tokens
from flywheel.streams import Context, Ending, Transcript, replay

Line = dict[str, Any] | bytes

RECORDINGS = Path(__file__).parents[2] / "fixtures" / "streams" / "claude"
CONTEXT = Context(task="t", attempt="r1", adapter="claude", workdir="/tree")
EXITED = Ending(rc=0, now=0)
INIT = {"type": "system", "subtype": "init", "session_id": "s1", "cwd": "/tree"}
DONE = {"type": "result", "subtype": "success", "is_error": False}


def reply(*blocks: dict[str, Any], **message: Any) -> dict[str, Any]:
    return {"type": "assistant", "message": {"content": blocks, **message}}


def say(text: str, **message: Any) -> dict[str, Any]:
    return reply({"type": "text", "text": text}, **message)


def call(tool: str, id: str = "", **given: str) -> dict[str, Any]:
    return reply({"type": "tool_use", "id": id, "name": tool, "input": given})


def answer(id: str, content: str = "", *, failed: bool = False) -> dict[str, Any]:
    block = {"type": "tool_result", "tool_use_id": id, "content": content, "is_error": failed}
    return {"type": "user", "message": {"content": [block]}}


def system(subtype: str, **fields: Any) -> dict[str, Any]:
    return {"type": "system", "subtype": subtype, **fields}


def limit(**info: Any) -> dict[str, Any]:
    return {"type": "rate_limit_event", "rate_limit_info": info}


def encode(*lines: Line) -> bytes:
    return b"".join((x if isinstance(x, bytes) else json.dumps(x).encode()) + b"\n" for x in lines)


def run(*lines: Line, ending: Ending = EXITED, **context: Any) -> list[Event]:
    return list(replay([encode(*lines)], msgspec.structs.replace(CONTEXT, **context), ending))


def finished(events: Iterable[Event]) -> Event:
    [event] = [event for event in events if event.kind == "finished"]
    return event


def names(events: Iterable[Event]) -> list[str]:
    return [f"!{event.signal}" if event.signal else event.kind for event in events]


class TestPlan:
    @pytest.mark.parametrize(
        ("text", "plan"),
        [
            ("Hello.\n  - PLAN a\nPLAN b", "PLAN a\nPLAN b"),
            ("> * **PLAN order:** a", "**PLAN order:** a"),
            ("## `PLAN` a", "`PLAN` a"),
            ("My PLAN is this", None),
            ("PLANET a", None),
        ],
    )
    def test_markers(self, text: str, plan: str | None) -> None:
        """The plan runs from its first line, without list markers and with its emphasis."""
        transcript = Transcript(CONTEXT)
        transcript.feed(encode(say(text)))
        assert transcript.take_files().get(".flywheel/runs/t.r1.plan.md") == plan

    def test_missing_at_step_20(self) -> None:
        """A missing plan is flagged at the twentieth step, and not again."""
        transcript = Transcript(CONTEXT)
        assert transcript.feed(encode(*[say("hm")] * 19)) == []
        assert names(transcript.feed(encode(say("hm")))) == ["no-plan", "!no-plan"]
        transcript.feed(encode(DONE))
        assert names(transcript.finish(EXITED)) == ["report", "finished"]

    def test_carried_over(self) -> None:
        """A session that has checked in need not do so again, and gets no second plan."""
        events = run(*[say("hm")] * 20, say("PLAN b"), DONE, checked_in=True)
        assert names(events) == ["report", "finished"]


class TestTools:
    def test_off_course(self) -> None:
        """The fifth distinct path read outside the tree is flagged at once."""
        paths = ["/a", "/a", "/tree", "/tree/x", "x", "../b", "/tree2/c", "/d"]
        transcript = Transcript(CONTEXT)
        assert transcript.feed(encode(*(call("Read", file_path=path) for path in paths))) == []
        events = transcript.feed(encode(call("Grep", path="/e"), call("Glob", path="/f")))
        assert names(events) == ["off-course", "!off-course"]
        assert events[0].note == "/a, /b, /tree2/c, /d, /e"

    def test_wrote(self) -> None:
        """`wrote` joins the writes that worked with what changed in the tree."""
        events = run(
            call("Edit", "1", file_path="/tree/failed"),
            answer("1", failed=True),
            call("NotebookEdit", "2", notebook_path="/tree/./b"),
            call("Write", "3", file_path="/outside"),
            DONE,
            ending=Ending(rc=0, now=0, changed=("b", "a", ".flywheel/x")),
        )
        assert finished(events).wrote == ("/outside", "a", "b")
        assert finished(events).wrote_from_tree == ("a",)
        assert names(events)[-2:] == ["finished", "!off-course"]

    def test_caps(self) -> None:
        """Paths and commands are capped, and a gate run after the cap still counts."""
        writes = [call("Write", file_path=f"{n:03}") for n in reversed(range(80))]
        commands = [call("Bash", command="x" * 400)] * 120
        gate = call("Bash", command="cd . && make   test")
        event = finished(run(*writes, *commands, gate, DONE, gates=("make test", "make check")))
        assert event.wrote == tuple(f"{n:03}" for n in range(50))
        assert event.commands == ("x" * 300,) * 100
        assert event.gates_unrun == ("2",)

    def test_failed_command_is_no_denial(self) -> None:
        """A command that fails has run, even if it prints the words of a denial."""
        output = "Exit code 1\nClaude requested permissions to use X"
        events = run(call("Bash", "1", command="make"), answer("1", output, failed=True), DONE)
        assert "!permission-denied" not in names(events)
        assert finished(events).commands == ("make",)

    @pytest.mark.parametrize(
        ("command", "blame"),
        [
            ("ls | A=1 git  tag -l; ls", "Bash(git tag:*) (git tag -l)"),
            ("echo $(npm publish)", "Bash(npm pub*) (npm publish)"),
            ("git tagger", "unattributed (git tagger)"),
        ],
    )
    def test_denial_names_its_pattern(self, command: str, blame: str) -> None:
        """A denied command is traced to the pattern and the segment that matched."""
        events = run(
            call("Bash", "1", command=command),
            system("permission_denied", tool_name="Bash", tool_use_id="1"),
            denied=("Bash(git tag:*)", "Bash(npm pub*)"),
        )
        assert events[0].note == f"permission denied (live): Bash: {blame}"

    def test_job_stopped_on_purpose(self) -> None:
        """A job is abandoned if it is still running or was cut off, but not if it was dismissed."""
        job = system("task_started", task_id="j", is_backgrounded=True, description="serve")
        stopped = system("task_notification", task_id="j", status="stopped")
        assert finished(run(job, DONE)).note == "background job never collected: serve"
        assert finished(run(job, stopped, DONE)).reason == "abandoned-job"
        assert finished(run(job, call("TaskStop", task_id="j"), stopped, DONE)).reason == "stop"


class TestEnding:
    def test_no_output(self) -> None:
        """Exit 0 with no output is a failure, explained by the first line of stderr."""
        [event] = run(ending=Ending(rc=0, now=0, stderr="\nno login\nmore"))
        assert (event.reason, event.rc, event.note) == ("start-failed", 0, "no login")

    @pytest.mark.parametrize(
        ("ending", "reason", "rc", "signals"),
        [
            (Ending(rc=3, now=0), "stop", 3, []),
            (Ending(rc=143, now=0, stopped="lingered"), "stop", 0, []),
            (Ending(rc=143, now=0, stopped="stalled"), "stalled", None, ["stalled"]),
            (Ending(rc=143, now=0, stopped="timeout"), "timeout", None, ["capped"]),
            (Ending(rc=0, now=0, stopped="interrupted"), "interrupted", None, []),
        ],
    )
    def test_supervisor(
        self, ending: Ending, reason: str, rc: int | None, signals: list[str]
    ) -> None:
        """The supervisor's reason wins, and what was spent is on record all the same."""
        result = DONE | {"usage": {"input_tokens": 5}, "total_cost_usd": 0.5}
        events = run(say("PLAN a"), result, ending=ending)
        event = finished(events)
        assert (event.reason, event.rc, event.tokens, event.cost) == (reason, rc, Tokens(5), 0.5)
        assert [event.signal for event in events if event.signal] == signals
        assert ("report" in names(events)) == (reason == "stop")

    def test_woken_after_a_result(self) -> None:
        """A result does not cover work that began after it."""
        assert finished(run(INIT, DONE, INIT, say("more"))).reason == "error"

    def test_last_line_without_lf(self) -> None:
        """A last line with no LF is read at the finish."""
        assert finished(replay([encode(INIT, DONE)[:-1]], CONTEXT, EXITED)).reason == "stop"


class TestLimits:
    def test_fullest_window(self) -> None:
        """Of several windows, the fullest is recorded."""
        windows = {
            "five_hour": {"utilization": 0.2, "resetsAt": 60},
            "seven_day": {"utilization": 0.97, "resetsAt": 120},
        }
        info = limit(status="allowed", rateLimitType="five_hour", unifiedWindows=windows)
        event = finished(run(info, limit(status="allowed", resetsAt=9, utilization=7), DONE))
        assert (event.limit_window, event.limit_utilization) == ("seven_day", 0.97)
        assert (event.limit_reset_at, event.reset_at) == ("1970-01-01T00:02:00Z", "")

    def test_busy_server(self) -> None:
        """A 429 that is not the subscription's does not borrow the subscription's reset time."""
        refused = DONE | {"is_error": True, "api_error_status": 429, "result": "Slow down"}
        event = finished(run(limit(status="allowed", resetsAt=60), refused))
        assert (event.reason, event.reset_at) == ("rate-limited", "")

    def test_words_are_no_limit(self) -> None:
        """Limit wording in an ordinary reply means nothing."""
        assert finished(run(DONE | {"result": "Added a rate limit"})).reason == "stop"

    def test_retry_wait(self) -> None:
        """An announced retry stands until more output comes."""
        transcript = Transcript(CONTEXT)
        transcript.feed(encode(system("api_retry", retry_delay_ms=38000)))
        assert (transcript.retry_wait, transcript.last_action) == (38, "retrying in 38s")
        transcript.feed(encode(call("Read", file_path="/tree/a\x1b\nb")))
        assert (transcript.retry_wait, transcript.last_action) == (0, "Read a b")


class TestOlderForms:
    @pytest.mark.parametrize(
        ("result", "reason"),
        [
            ({"type": "result", "stop_reason": "end_turn"}, "stop"),
            ({"type": "result", "stop_reason": "max_tokens"}, "length"),
            ({"type": "result", "subtype": "error_max_budget_usd", "is_error": True}, "capped"),
            (DONE | {"is_error": True, "result": "Session Limit reached"}, "rate-limited"),
            ({"type": "other", "is_error": True}, "error"),
            ({"type": "result"}, "error"),
        ],
    )
    def test_reasons(self, result: Line, reason: str) -> None:
        """Results from before `terminal_reason` are understood."""
        assert finished(run(say("hm"), result)).reason == reason

    def test_usage(self) -> None:
        """Without figures per model, `usage` and the running total of cost serve."""
        usage = {"output_tokens": 9, "output_tokens_details": {"thinking_tokens": 4}}
        results = [DONE | {"usage": usage, "total_cost_usd": total} for total in (1, 3)]
        event = finished(run(say("hm", usage=usage), *results))
        assert event.tokens == Tokens(output=10, reasoning=8)
        assert (event.cost, event.peak_reasoning) == (3, 4)

    def test_text_before_a_tool(self) -> None:
        """Text on the line of a tool call can be the plan, but not the report."""
        line = reply({"type": "text", "text": "PLAN a"}, {"type": "tool_use", "name": "Read"})
        assert names(run(line, DONE)) == ["worker_plan", "finished"]

    def test_denials(self) -> None:
        """A denial is live if a tool result tells of it, and follows `finished` otherwise."""
        live = answer("1", "Claude requested permissions to use WebFetch", failed=True)
        events = run(call("WebFetch", "1"), live, DONE, checked_in=True)
        assert names(events) == ["!permission-denied", "finished"]

        denials = [{"tool_name": "Write", "tool_input": {"file_path": "/x"}}]
        events = run(DONE | {"permission_denials": denials})
        assert names(events) == ["finished", "!permission-denied"]
        assert events[0].note == "permission denied: Write /x"


def test_masking() -> None:
    """A secret is masked before a text is clipped, so no part of it is left anywhere."""
    secret = "sk-" + "z" * 400
    transcript = Transcript(CONTEXT, mask=lambda text: text.replace(secret, "***"))
    events = transcript.feed(
        encode(
            say(f"PLAN {secret}"),
            call("Bash", "1", command=f"deny {secret}"),
            system("permission_denied", tool_use_id="1"),
            call("Bash", "2", command=f"serve {secret}"),
            system("task_started", task_id="j", tool_use_id="2", is_backgrounded=True),
            DONE,
        )
    )
    events += transcript.finish(Ending(rc=0, now=0, note=secret))
    assert finished(events).commands == ("serve ***",)
    shown = events, transcript.take_files(), transcript.last_action, transcript.last_text
    assert "sk-" not in repr(shown)


class TestBadBytes:
    @pytest.mark.parametrize(
        "junk",
        [
            b"\xff\xfe added 3 packages",
            b'{"type":"assistant","mess',
            b'{"type":"system","x":' + b"[" * 100_000 + b"]" * 100_000 + b"}",
            b'{"type":' + b"9" * 5000 + b"}",
            b"null",
            b"[]",
            b"\0",
        ],
        ids=lambda junk: repr(junk[:20]),
    )
    def test_junk(self, junk: bytes) -> None:
        """A line that makes no sense is skipped."""
        assert finished(run(junk, INIT, junk, DONE, junk)).reason == "stop"

    @pytest.mark.parametrize("flaw", [b'"\\ud83d"', b'"\xff"', b"NaN", b"1e999", b"-1", b"9" * 30])
    def test_flawed_field(self, flaw: bytes) -> None:
        """One bad value does not lose the rest of its line."""
        line = b'{"type":"result","subtype":"success","result":%s,"total_cost_usd":%s}'
        event = finished(run(line % (flaw, flaw)))
        assert (event.reason, event.cost) == ("stop", 0)

    def test_session_like_a_flag(self) -> None:
        """An id that could pass for a flag is not kept for a resume."""
        assert finished(run(INIT | {"session_id": "--help"}, DONE)).session == ""

    @pytest.mark.parametrize("name", ["deny_bash", "background_abandoned", "rate_limit_rejected"])
    def test_wrong_types(self, name: str) -> None:
        """Whatever stands in the place of any value, the events can still be written."""

        def mutants(value: Any) -> Iterable[Any]:
            yield from (None, True, -1, 10**11, 2**80, float("nan"), "\ud83d", [[]], {"a": {}})
            if isinstance(value, dict):
                yield from (value | {key: m} for key in value for m in mutants(value[key]))
            elif isinstance(value, list) and value:
                yield from ([m] for m in mutants(value[0]))

        for line in (RECORDINGS / f"{name}.jsonl").read_bytes().splitlines():
            for mutant in mutants(json.loads(line)):
                events = run(json.dumps(mutant).encode())
                assert msgspec.json.decode(msgspec.json.encode(events), type=list[Event]) == events

    def test_long_line(self) -> None:
        """A 20 MiB line is read, even in pieces that split its characters."""
        text = "€" * (7 << 20)
        data = encode(msgspec.json.encode(say(text)), DONE)
        transcript = Transcript(CONTEXT)
        for start in range(0, len(data), 1 << 16):
            transcript.feed(data[start : start + (1 << 16)])
        assert transcript.last_text == text
        assert transcript.concluded

    def test_oversized_line(self) -> None:
        """A line of 64 MiB or more is skipped with a note, and is not held in memory."""
        chunks = [*[b"x" * (1 << 20)] * 200, b"\n", encode(DONE)]
        event, peak = measured(chunks)
        assert (event.reason, event.note) == ("stop", "skipped 1 line(s) of 64 MiB or more")
        assert peak < 100 << 20

    @pytest.mark.slow
    def test_constant_memory(self) -> None:
        """Memory does not grow with the stream, even if no call or job ever ends."""

        def stream(rounds: int) -> Iterable[bytes]:
            for n in range(rounds):
                yield encode(
                    say("hm", id=f"m{n}"),
                    call("Write", f"w{n}", file_path=f"/{n}"),
                    call("Bash", f"b{n}", command=f"echo {n}"),
                    system("permission_denied", tool_use_id=f"d{n}", tool_name=f"T{n}"),
                    system("task_started", task_id=f"j{n}", is_backgrounded=True),
                )

        assert measured(stream(5000))[1] < 1.5 * measured(stream(1000))[1]


def measured(chunks: Iterable[bytes]) -> tuple[Event, int]:
    """The `finished` of a stream, and the most memory that reading it took."""
    tracemalloc.start()
    try:
        return finished(replay(chunks, CONTEXT, EXITED)), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
