"""`-v` says what flywheel does, on stderr alone, and costs nothing when it is not given."""

import json
import subprocess
import sys

import anyio
import pytest

from flywheel.cli._verbose import verbosely
from flywheel.concurrency import flocked
from flywheel.diagnostics import listening
from flywheel.repo import Git, GitError
from flywheel.repo._git import outlasting_locks


def diagnostics(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def test_a_wave_tells_its_steps_as_json(project):
    project.unit("a")
    result = project.run("-v", "run", "--all", "--land", "--json")
    told = diagnostics(result.err)
    assert result.json and (told[0]["event"], told[0]["name"]) == ("command", "run")
    assert all(entry["timestamp"] for entry in told)
    assert any(e["event"] == "git" and e["rc"] == 0 and e["ms"] >= 0 for e in told)
    assert [e["attempt"] for e in told if e.get("kind") == "dispatched"] == ["r1"]
    assert [(e["tasks"], e["green"]) for e in told if e["event"] == "queue.batch"] == [("a", True)]
    assert any(e["event"] == "job.start" and e["job"].endswith("a.r1") for e in told)
    assert not diagnostics(project.run("note", "quiet again").err)


def test_a_secret_in_a_command_line_is_masked(project, monkeypatch, capsys):
    monkeypatch.setenv("DEPLOY_TOKEN", secret := 'it\'s "hush" \\ hush')
    with verbosely("test"):
        anyio.run(Git(project.root).text, "rev-parse", "--sq-quote", secret, "\x1b[2J")
    told = diagnostics(capsys.readouterr().err)[-1]
    assert told["args"] == r"rev-parse --sq-quote [masked] \x1b[2J"


def test_structlog_is_not_imported_without_it(project):
    script = "import sys; from flywheel.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    for flags in ([], ["-v"]):
        argv = [sys.executable, "-c", script, "note", "hello", *flags]
        done = subprocess.run(argv, cwd=project.root, capture_output=True, text=True)
        assert ("structlog" in done.stdout.split()) == bool(flags)


@pytest.mark.anyio
async def test_waits_for_locks_and_retries_are_told(tmp_path):
    told = []
    failures = [GitError("add", "index.lock': File exists")] * 2

    def git():
        if failures:
            raise failures.pop()

    async def second():
        async with flocked(tmp_path / "lock"):
            await outlasting_locks(git)

    with listening(lambda event, **fields: told.append(event)):
        async with anyio.create_task_group() as group, flocked(tmp_path / "lock"):
            group.start_soon(second)
            await anyio.wait_all_tasks_blocked()
    assert told == ["lock.wait", "lock.got", "retry"]
