import json
import signal
import subprocess
import sys
from dataclasses import dataclass

import pytest

from flywheel.testing import ScriptedAgent


@dataclass
class Played:
    status: int
    stdout: bytes
    stderr: bytes

    @property
    def lines(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def result(self):
        return self.lines[-1]

    @property
    def tool_results(self):
        return [line["message"]["content"][0] for line in self.lines if line["type"] == "user"]


@pytest.fixture
def agent(tmp_path):
    return ScriptedAgent(tmp_path / "state")


@pytest.fixture
def play(agent, tmp_path):
    def play(prompt, *flags):
        argv = [*agent.command, "-p", *flags]
        done = subprocess.run(argv, input=prompt.encode(), cwd=tmp_path, capture_output=True)
        return Played(done.returncode, done.stdout, done.stderr)

    return play


@pytest.fixture
def start(agent, tmp_path):
    """Start the agent on a script, and hand it over once its `init` line has been read."""
    started = []

    def start(*steps):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = subprocess.Popen(agent.command, cwd=tmp_path, **pipes)
        started.append(process)
        with process.stdin:
            process.stdin.write(agent.script(steps).encode())
        assert json.loads(process.stdout.readline())["subtype"] == "init"
        return process

    yield start
    for process in started:
        with process:
            process.kill()


def test_steps_are_really_carried_out(agent, play, tmp_path):
    """Files are written, read and deleted, commands run, and failures reach the stream."""
    played = play(
        agent.script(
            {"write": "a/b.txt", "content": "é\n"},
            {"read": "a/b.txt"},
            {"shell": "cp a/b.txt c.txt; echo no >&2; exit 3"},
            {"delete": "a"},
            {"read": "a/b.txt"},
            {"say": "All done."},
        )
    )
    _, read, shell, _, missing = played.tool_results
    assert read["content"] == "1\té\n"
    assert (shell["content"], shell["is_error"]) == ("Exit code 3\nno", True)
    assert missing["is_error"]
    assert (tmp_path / "c.txt").read_bytes() == "é\n".encode()
    assert (played.status, played.result["result"]) == (0, "All done.")


def test_a_session_plays_one_turn_per_invocation(agent, play, tmp_path):
    """A resume moves on even if it quotes the brief; another script starts from its top."""
    brief = agent.script([{"say": "first"}], [{"say": "second"}])
    session = play(brief).result["session_id"]
    prompts = [brief, "go on", f"{brief}\n{agent.script({'say': 'other'})}"]
    results = [play(prompt, "--resume", session).result for prompt in prompts]
    assert [result["result"] for result in results] == ["second", "Done.", "other"]
    assert {result["session_id"] for result in results} == {session}
    assert play(brief).result["result"] == "first"

    calls = agent.calls()
    assert [call.turn for call in calls] == [0, 1, 2, 0, 0]
    assert (calls[2].prompt, calls[2].argv[-1]) == ("go on", session)
    assert tmp_path.samefile(calls[2].cwd)


def test_the_total_cost_runs_over_the_session(agent, play):
    """Only `model_usage_since_last_result` is this invocation's alone."""
    first = play(agent.script([{"cost": 0.5}], [{"say": "hi", "usage": {"output": 7}, "cost": 2}]))
    result = play("", "--resume", first.result["session_id"]).result
    own = result["model_usage_since_last_result"]["scripted"]
    assert (own["costUSD"], own["outputTokens"], result["total_cost_usd"]) == (2, 7, 2.5)


def test_an_unknown_session_fails(play):
    """It exits 1, says so on stderr, and prints only a failed result."""
    played = play("", "--resume", "nobody")
    assert (played.status, len(played.lines), played.result["is_error"]) == (1, 1, True)
    assert b"No conversation found" in played.stderr


def test_raw_output_and_a_sudden_exit(agent, play):
    """Bytes go out unchanged, and `exit` leaves no result."""
    played = play(agent.script({"raw": b"\xff{half", "stderr": "oops", "exit": 9}))
    assert (played.status, played.stderr) == (9, b"oops")
    assert played.stdout.split(b"\n")[1:] == [b"\xff{half"]


def test_a_denied_command_is_not_run(agent, play, tmp_path):
    """It is reported live and in the result, and the run still succeeds."""
    played = play(agent.script({"deny": "touch x"}))
    assert not (tmp_path / "x").exists()
    assert any(line.get("subtype") == "permission_denied" for line in played.lines)
    assert played.result["permission_denials"][0]["tool_input"] == {"command": "touch x"}
    assert played.status == 0


def test_a_rate_limit_states_its_reset(agent, play):
    """The turn ends there, with the rejected event before the failed result."""
    played = play(agent.script({"error": {"status": 429, "resets_in": 60}}, {"say": "unsaid"}))
    _, event, notice, result = played.lines
    assert event["rate_limit_info"]["status"] == "rejected"
    assert (notice["error"], result["api_error_status"], played.status) == ("rate_limit", 429, 1)
    assert result["result"].startswith("You've hit your limit · resets ")


def test_a_test_can_hold_the_agent(start, tmp_path):
    """`wait_for` blocks until its path exists, and `linger` outlasts the result."""
    here, go = tmp_path / "here", tmp_path / "go"
    process = start({"touch": here, "say": "waiting", "wait_for": go}, {"linger": 600})
    process.stdout.readline()
    assert here.exists()
    go.touch()
    assert json.loads(process.stdout.readline())["type"] == "result"
    assert process.poll() is None


def test_sigterm_leaves_no_result(start):
    """As with claude, the status is 143 and the stream just stops."""
    process = start({"hang": 600})
    process.send_signal(signal.SIGTERM)
    assert (process.wait(), process.stdout.read()) == (143, b"")


def test_a_spawned_command_outlives_the_agent(start, tmp_path):
    """It still holds the agent's stdout after the agent has gone."""
    process = start({"spawn": "until test -e go; do sleep 0.02; done; echo late"})
    status = process.wait()
    (tmp_path / "go").touch()
    assert (status, process.stdout.read()[-5:]) == (0, b"late\n")


@pytest.mark.parametrize("broken", ["a misspelt key", "a missing file"])
def test_a_broken_script_is_named(agent, play, broken):
    """A mistake in a test does not pass for an agent with nothing to do."""
    played = play(agent.script({"wirte": "a"}) if "key" in broken else "SCRIPT: /no/such.json")
    assert played.status == 1
    assert played.stderr.startswith(b"scripted agent: ")


def test_version_is_not_a_call(agent, play):
    """Asking for the version starts no session."""
    assert play("", "--version").stdout.endswith(b" (Claude Code)\n")
    assert agent.calls() == []


def test_the_worker_entry_takes_overrides(agent):
    """The adapter stays claude, and only the program is replaced."""
    worker = agent.worker(max_parallel=1)
    assert (worker["adapter"], worker["max_parallel"]) == ("claude", 1)
    assert worker["command"][0] == sys.executable
