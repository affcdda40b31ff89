import json
import subprocess
import sys
from pathlib import Path

import pytest

from flywheel.cli._parsing import command_names

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.mark.parametrize("name", command_names())
def test_every_help_has_an_example(name, capsys):
    from flywheel.cli import main

    with pytest.raises(SystemExit):
        main([name, "--help"])
    assert f"  flywheel {name}" in capsys.readouterr().out


def test_help_imports_nothing_heavy():
    script = "import sys; from flywheel.cli import main; main(['--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    heavy = {"anyio", "asyncio", "msgspec", "psutil", "rich", "structlog", "tenacity"}
    assert "flywheel.cli.commands.run" in loaded
    assert heavy.isdisjoint(loaded.splitlines()[-1].split())


def test_flags_take_one_dash_and_values_may_start_with_one(project):
    project.run("log", "-kind=note", "-note", "--not-a-flag", "--no-state=false")
    assert project.events()[0].note == "--not-a-flag"


def test_a_negative_number_is_no_flag(project):
    project.run("config", "set", "limits.rate_limit_pause_at", "-1")
    assert float(project.run("config", "get", "limits.rate_limit_pause_at").out) == -1


def test_init_keeps_the_ledger_out_of_git_unless_asked(project):
    def untracked():
        return set(project.git("ls-files", "-o", "--exclude-standard").split())

    project.unit("a")
    own = {f".flywheel/{name}" for name in (".gitattributes", "config.json")}
    assert untracked() == own | {".flywheel/briefs/a.txt"}
    project.run("init", "--track")
    assert {".flywheel/events.jsonl", "flywheel.md"} <= untracked()


def test_planning_again_skips_what_is_unchanged(project):
    project.unit("a")
    project.brief("b")
    result = project.run("plan", ".flywheel/briefs", "--json").json
    assert (result["planned"], result["unchanged"]) == (["b"], ["a"])


def test_status_and_state_follow_a_wave_on_a_sharded_ledger(project):
    project.run("log", "--shard")
    project.unit("a")
    project.unit("b", gate="false")
    project.run("run", "--all", "--land", code=5)
    status = project.run("status", "--json").json
    assert status["counts"] == {"finished": 1, "landed": 1}
    assert [row["id"] for row in status["tasks"]] == ["b"]
    assert json.loads((project.home / "state.json").read_text()) == project.run("state").json
    project.verify()


def test_replay_needs_no_repository(project):
    stream = FIXTURES / "streams/claude/clean.jsonl"
    out = project.run("replay", stream, "--adapter", "claude", "--json", cwd=project.scratch).out
    finished = json.loads(out.splitlines()[-1])
    assert (finished["reason"], finished["steps"], finished["cost"]) == ("stop", 4, 0.01026)


def test_the_demo_corrects_sends_back_and_lands_everything(project, monkeypatch):
    monkeypatch.setattr("flywheel.testing.demo.PAUSE", 0)
    demo = project.scratch / "demo"
    out = project.run("demo", demo).out
    assert "amounts gate 1: FAIL" in out
    assert "budget sent back" in out
    assert list(project.run("status", "--json", cwd=demo).json["counts"]) == ["landed"]
    project.run("verify", "--all", "--log", cwd=demo)
