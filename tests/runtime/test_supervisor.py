"""The supervisor's timers, at their real lengths, on trio's virtual clock."""

import json
import math

import anyio
import pytest
import trio

from flywheel.runtime import Environment, Job, Limits, Status, supervise
from flywheel.streams import Context, Transcript

MINUTE, HOUR = 60, 3600
INIT = {"type": "system", "subtype": "init", "session_id": "s1"}
CALL = {
    "type": "assistant",
    "message": {
        "id": "m1",
        "content": [{"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "make"}}],
    },
}
ANSWER = {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "t1"}]}}
RESULT = {"type": "result", "subtype": "success", "is_error": False, "result": "Done."}


class ScriptedHost:
    """Prints each line at its second, and exits at `exits_at`, unless it is ended before."""

    def __init__(self, *lines, exits_at=math.inf, writes_until=-math.inf):
        self.lines = [(at, json.dumps(line).encode() + b"\n") for at, line in lines]
        self.exits_at, self.writes_until = exits_at, writes_until
        self.killed = False

    @property
    def now(self):
        return trio.current_time()

    @property
    def output(self):
        return b"".join(line for at, line in self.lines if at <= min(self.now, self.exits_at))

    async def start(self, job):
        pass

    async def status(self, job):
        alive = self.now < self.exits_at
        return Status(True, alive, None if alive else 143 if self.killed else 0)

    async def read(self, job, offset):
        return self.output[offset:]

    async def wait(self, job, offset=None):
        await trio.sleep_until(min([self.exits_at, *(at for at, _ in self.lines if at > self.now)]))

    async def files_changed(self, job, *, within):
        return self.now - within < self.writes_until

    async def end(self, job):
        if self.now < self.exits_at:
            self.exits_at, self.killed = self.now, True


@pytest.fixture
def watch(tmp_path):
    """Supervise a host's job. Returns why it was stopped, and when."""

    async def ignore(events):
        pass

    async def watch(host, **limits):
        stem = str(tmp_path / "t.r1")
        job = Job(stem=stem, argv=(), cwd="", environment=Environment(), output="", errors="")
        transcript = Transcript(Context(task="t", attempt="r1", adapter="claude"))
        limits = {"start": MINUTE, "stall": HOUR, "linger": 10, "output_bytes": 1 << 20} | limits
        with trio.fail_after(24 * HOUR):
            _, stop = await supervise(host, job, transcript, Limits(**limits), ignore)
        assert not (await host.status(job)).alive
        return stop.reason, trio.current_time()

    return watch


@pytest.mark.trio
async def test_an_agent_that_never_speaks_is_silent(watch, autojump_clock):
    assert await watch(ScriptedHost()) == ("silent", MINUTE)


@pytest.mark.trio
async def test_quiet_after_a_tool_result_is_a_stall(watch, autojump_clock):
    host = ScriptedHost((1, INIT), (2, CALL), (30, ANSWER))
    assert await watch(host) == ("stalled", 30 + HOUR)


@pytest.mark.trio
async def test_a_quiet_agent_is_left_alone_while_files_change(watch, autojump_clock):
    host = ScriptedHost((0, INIT), writes_until=4.5 * HOUR)
    assert await watch(host) == ("stalled", 6 * HOUR)


@pytest.mark.trio
async def test_a_long_tool_call_is_no_stall(watch, autojump_clock):
    end = 3 * HOUR
    host = ScriptedHost((1, INIT), (2, CALL), (end, ANSWER), (end, RESULT), exits_at=end + 1)
    assert await watch(host) == ("", end + 1)


@pytest.mark.trio
async def test_an_announced_retry_adds_its_wait(watch, autojump_clock):
    retry = {"type": "system", "subtype": "api_retry", "retry_delay_ms": 30 * MINUTE * 1000}
    assert await watch(ScriptedHost((0, INIT), (5, retry))) == ("stalled", 5 + 1.5 * HOUR)


@pytest.mark.trio
async def test_an_agent_that_lingers_is_ended_after_the_grace(watch, autojump_clock):
    assert await watch(ScriptedHost((0, INIT), (100, RESULT))) == ("lingered", 110)


@pytest.mark.trio
async def test_a_background_job_holds_off_the_grace(watch, autojump_clock):
    job = {"type": "system", "subtype": "task_started", "task_id": "j", "is_backgrounded": True}
    host = ScriptedHost((0, INIT), (1, job), (2, RESULT), exits_at=2 * HOUR)
    assert await watch(host) == ("", 2 * HOUR)


@pytest.mark.trio
async def test_the_run_file_has_a_ceiling_even_during_a_call(watch, autojump_clock):
    host = ScriptedHost((0, INIT), (1, CALL), (HOUR, {"noise": "x" * 2000}))
    assert await watch(host, output_bytes=1000) == ("flooded", HOUR)


@pytest.mark.trio
async def test_an_agent_that_works_on_past_the_cost_cap_is_stopped(watch, autojump_clock):
    host = ScriptedHost((0, INIT), (5, RESULT | {"total_cost_usd": 2}), (8, CALL))
    assert await watch(host, cost=1.5) == ("capped", 8)


@pytest.mark.trio
async def test_cancellation_stops_the_agent_as_interrupted(watch, autojump_clock):
    with anyio.move_on_after(2 * HOUR):
        outcome = await watch(ScriptedHost((0, INIT), (1, CALL)))
    assert outcome == ("interrupted", 2 * HOUR)


@pytest.mark.trio
async def test_a_stop_decided_before_a_crash_is_carried_out(watch, autojump_clock, tmp_path):
    (tmp_path / "t.r1.stop").write_text("stalled\nno output")
    assert await watch(ScriptedHost((0, INIT))) == ("stalled", 0)
