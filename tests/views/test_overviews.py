"""`status`, `watch`, `trace`, `context`, `handoff`, and what every view must survive."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from flywheel.ledger import SECOND, Health, PausedModel, Reader, format_ts
from tests.project import eventually, write

OF_THE_LEDGER = [
    "status",
    "status --health",
    "watch --once --last 100",
    "trace ada",
    "context",
    "handoff --stdout",
    "cost",
    "stats --by model --kind --metrics",
    "fleet status",
]
HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b31m\r[bold]x[/] <script>alert(1)</script>"


def test_an_empty_ledger_renders(project):
    for command in OF_THE_LEDGER:
        assert project.run(*command.split()).out or command.startswith("watch")
        if not command.startswith("watch"):
            json.loads(project.run(*command.split(), "--json").out)


def test_hostile_text_and_unknown_kinds_stay_text(project, record, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    project.run("fleet", "add")
    project.unit("a", [{"say": HOSTILE}, {"shell": f"# {HOSTILE}"}, write("a.txt", HOSTILE)])
    project.run("run", "a")
    record("a", "dispatched", attempt="r2", model=HOSTILE, lead="ada")
    record("a", "finished", attempt="r2", reason=HOSTILE, note=HOSTILE, cost=1)
    record("", "note", note=HOSTILE, session="ada")
    with (project.home / "events.jsonl").open("a") as file:
        file.write('{"ts":"never","task":"a","kind":"novel","session":"ada","hue":"red"}\n')

    for command in [*OF_THE_LEDGER, "explain a", "logs a r1", "diff a"]:
        for flags in ([], ["--json"]):
            out = project.run(*command.split(), *flags).out
            assert out.replace("\n", "").isprintable(), command
    for command in ("status", "explain a", "logs a r1", "cost", "trace ada"):
        assert "[bold]x[/] <script>" in project.run(*command.split()).out
    assert "<script>" not in project.run("context").out
    assert "never a novel" in project.run("watch", "--once").out
    assert project.run("trace", "ada", "--json").json[-1]["hue"] == "red"


def test_status_says_what_needs_attention_and_why(project, record):
    for task, reason in [("cut", "length"), ("fine", "stop"), ("red", "stop"), ("mended", "stop")]:
        record(task, "planned")
        record(task, "dispatched", attempt="r1")
        record(task, "finished", attempt="r1", reason=reason, cost=0.5)
    record("red", "validated", gate="1", rc=1)
    record("red", "validated", gate="2", rc=0)
    record("red", "owns_checked", outside=("x",))
    record("mended", "validated", gate="1", rc=143, reason="timeout")
    record("mended", "validated", gate="1", rc=0)
    record("sent", "planned")
    record("sent", "inspected", verdict="rework")
    record("late", "planned")
    record("late", "dispatch_refused", rule="budget", note="spent")
    record("", "suspended", session="ada", note="lunch")

    status = project.run("status", "--json").json
    assert {row["task"]: row["why"] for row in status["attention"]} == {
        "cut": "r1 length",
        "red": "r1 gate 1 failed, outside its owns",
        "sent": "inspected: rework",
    }
    assert (status["suspended"]["session"], status["cost"]) == ("ada", 2)
    lines = project.run("status").out.splitlines()
    assert lines[0].startswith("SUSPENDED since ")
    assert lines[1] == "4 finished, 1 needs-correction, 1 planned; $2.00 spent"
    assert lines[-2:] == ["Refused: 1", "  late planned refused: budget"]


def test_a_unit_that_a_wave_held_needs_attention_and_explain_says_why(project):
    project.unit("a", [write("README.md")], owns="README.md")
    project.unit("b")
    project.write({"README.md": "mine\n"})
    project.run("run", "--all", "--land", code=6)
    [row] = project.run("status", "--json").json["attention"]
    assert row["why"].startswith("held: ") and "README.md" in row["why"]
    for command in ("explain a", "context"):
        assert row["why"].removeprefix("held: ") in project.run(*command.split()).out


def test_an_agent_whose_flywheel_has_died_needs_attention(project):
    project.unit("a", [{"wait_for": project.scratch / "never"}])
    wave = project.spawn("run", "--all")
    eventually(lambda: project.status("a") == "running")
    assert "Attention" not in project.run("status").out
    wave.kill()
    wave.wait()
    for command in ("status", "context"):
        assert "flywheel recover --apply" in project.run(command).out


def test_status_stays_a_summary_and_imports_little(project, record):
    for number in range(200):
        record(f"u{number}", "planned")
        record(f"u{number}", "finished", reason="error")
    script = "import sys; from flywheel.cli import main; main(['status']); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=project.root, capture_output=True, text=True
    )
    *lines, modules = done.stdout.splitlines()
    assert {"Attention: 200", "  and 150 more, which --json lists"} < set(lines)
    assert {"anyio", "rich", "flywheel.config", "flywheel.protocol.andon"}.isdisjoint(
        modules.split()
    )


def test_stale_health_fails_status_and_warns_a_watcher(project, record):
    assert project.run("status", "--health", "--json").json is None
    counts = dict.fromkeys(("running", "stalled", "rate_limited", "finished", "andon"), 0)
    health = Health(**counts, controller_generation=1, stale_after="10m")
    record("", "health", ago=3600, health=health)
    assert project.run("status", "--health", code=1).out.startswith("health STALE (1h0m")
    assert "running 0" in project.run("status", "--health", "--stale-after", "2h").out
    assert "health STALE" in project.run("watch", "--once").err


def test_health_tells_a_pause_on_the_users_clock(project, record):
    reset = time.time_ns() // SECOND + 3600
    paused = (PausedModel("opus", format_ts(reset * SECOND)),)
    counts = dict.fromkeys(("running", "stalled", "rate_limited", "finished", "andon"), 1)
    record("", "health", health=Health(**counts, controller_generation=1, paused_models=paused))
    status = project.spawn("status", "--health", env=os.environ | {"TZ": "EAST-5"})
    there = time.strftime("%H:%M", time.gmtime(reset + 5 * 3600))
    assert f"rate-limited 1 (paused: opus until {there})" in status.stdout.read()


@pytest.mark.parametrize("sharded", [False, True])
def test_the_last_events_and_the_news_are_the_ledgers_own(project, sharded):
    project.run("note", "before")
    if sharded:
        project.run("log", "--shard")
    project.unit("a")
    project.unit("b")
    reader = Reader(project.home)
    for task in "abab":
        project.run("note", "--task", task, "more")
    everything = project.events()
    assert (reader.news(), reader.news()) == (everything[-4:], [])
    for count in (0, 1, 3, 100):
        assert reader.last(count) == (everything[-count:] if count else [])


def test_watch_prints_each_event_once_until_it_is_interrupted(project):
    project.run("note", "old")
    project.run("note", "first")
    out = project.scratch / "out"
    with out.open("w") as file:
        watcher = project.spawn("watch", "--last", "1", "--interval", "10ms", stdout=file)
    eventually(lambda: "first" in out.read_text())
    project.run("note", "second")
    eventually(lambda: "second" in out.read_text())
    watcher.send_signal(signal.SIGINT)
    assert watcher.wait() == 130
    assert [line.split()[-1] for line in out.read_text().splitlines()] == ["first", "second"]


def test_trace_has_what_a_session_led_and_recorded(project, record):
    record("a", "dispatched", lead="ada")
    record("a", "started", session="agent")
    record("", "session_command", session="ada", note="flywheel land a")
    lines = project.run("trace", "ada").out.splitlines()
    assert [line.split(" ", 2)[2] for line in lines] == [
        "a dispatched",
        "- session_command flywheel land a",
    ]


def test_context_and_handoff_say_what_is_next(project, record):
    record("busy", "planned")
    record("busy", "dispatched", attempt="r1", model="opus")
    record("busy", "started", attempt="r1", session="s1")
    record("free", "planned")
    record("later", "planned", needs=("busy",))
    record("busy", "signal", signal="no-plan")
    for title in ("old", "new <!-- flywheel:handoff:end -->"):
        record("busy", "learning", title=title, severity="P2")

    context = project.run("context", "--json", "--learnings", "1").json
    assert context["in_flight"] == [
        {"task": "busy", "attempt": "r1", "model": "opus", "session": "s1"}
    ]
    assert [item["task"] for item in context["ready"]] == ["free"]
    assert context["waiting"] == [{"task": "later", "needs": "busy"}]
    assert [item["id"] for item in context["learnings"]] == ["L-02"]
    steward = project.run("context", "--role", "steward").out
    assert "- busy: no-plan" in steward
    assert "free" not in steward
    assert "inspector" in project.run("context", "--role", "boss", code=2).err

    project.write({"flywheel.md": "Mine.\n"})
    project.run("handoff")
    project.run("note", "rewrites the status table")
    project.run("handoff")
    board = (project.root / "flywheel.md").read_text()
    assert board.startswith("Mine.\n")
    assert (board.count("- later: needs busy"), board.count("<!-- flywheel:")) == (1, 4)
