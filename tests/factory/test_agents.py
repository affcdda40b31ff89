"""Whatever an agent prints, and however it starts, a wave records what truly happened."""

import shlex
from pathlib import Path

import pytest

from flywheel.factory.attempts import starts
from flywheel.factory.attempts.manifest import load_manifest
from flywheel.ledger import Tokens
from flywheel.paths import Paths

RECORDINGS = Path(__file__).parents[2] / "fixtures" / "streams"
every_agent = pytest.mark.parametrize("adapter", ["claude", "codex", "opencode", "pi"])


def play(adapter, name="clean"):
    return f"cat {shlex.quote(str(RECORDINGS / adapter / name))}.jsonl"


def stand_in(project, adapter, script, **worker):
    """Put a shell script in the agent's place. `$S` is a folder for its notes."""
    command = ["sh", "-c", f"S={shlex.quote(str(project.scratch))}; {script}", adapter]
    project.configure(
        workers=[{"name": "w", "adapter": adapter, "model": "m", "command": command} | worker]
    )


def reasons(project):
    return [event.reason for event in project.events("finished")]


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(starts, "PAUSES", (0.01,) * len(starts.PAUSES))


def test_a_huge_line_in_pieces(project):
    """20 MiB on one line, written so that characters are split between writes."""
    line = '{"type":"item.completed","item":{"type":"agent_message","text":"%s"}}\n'
    (project.scratch / "line").write_text(line % ("€" * (7 << 20)), encoding="utf-8")
    stand_in(project, "codex", f"dd if=$S/line bs=65537; {play('codex')}; echo x >a.txt")
    project.unit("a")
    project.run("run", "--all", "--land")
    assert [(end.reason, end.steps) for end in project.events("finished")] == [("stop", 6)]


@every_agent
def test_junk_is_stored_and_skipped(project, adapter):
    junk = r"""printf '\377\376\nnpm notice: new version\n{"type":"res\n[]\n\n'"""
    stand_in(project, adapter, f"{junk}; {junk} >&2; {play(adapter)}; {junk}; echo x >a.txt")
    project.unit("a")
    project.run("run", "--all", "--land")
    assert reasons(project) == ["stop"]
    for suffix in ("jsonl", "err"):
        assert (project.home / f"runs/a.r1.{suffix}").read_bytes().startswith(b"\xff\xfe\nnpm")
    project.verify()


@every_agent
@pytest.mark.parametrize("recording", ["http_500", None])
def test_exit_0_is_not_success(project, adapter, recording):
    """Neither after a failed call to the model, nor with no output."""
    stand_in(project, adapter, f"echo x >a.txt; {play(adapter, recording) if recording else ':'}")
    project.unit("a")
    project.run("run", "--all", "--land", code=4)
    assert reasons(project) == (["error", "error"] if recording else ["start-failed"])
    assert "a.txt" not in project.files()


@pytest.mark.parametrize("adapter", ["claude", "codex", "opencode", "pi", "command"])
def test_the_prompt_arrives_whole_and_then_ends(project, adapter):
    """The agent reads stdin to its end before it starts, and nothing long is in argv."""
    output = "echo Done" if adapter == "command" else play(adapter)
    stand_in(project, adapter, f'cat >$S/stdin; echo "$@" >$S/argv; {output}; echo x >a.txt')
    brief = project.brief("a")
    awkward = b"--flag \"double\" 'single' 100%s $(x) `y` \\n \xe2\x80\xa8\r\n" * 7000
    brief.write_bytes(brief.read_bytes() + awkward)
    project.run("plan", brief)
    project.run("run", "--all", "--land")
    assert len(awkward) > 300 << 10
    assert (project.scratch / "stdin").read_bytes().endswith(b"\n" + brief.read_bytes())
    assert b"--flag" not in (project.scratch / "argv").read_bytes()


def test_agents_that_fail_on_their_own_lock_take_turns(project):
    """All four fail at first. Restarts that overlapped would fail again."""
    first = "mkdir $S/$FLYWHEEL_SLOT.tried && { echo database is locked >&2; exit 1; }"
    alone = "mkdir $S/lock || exit 1; sleep 0.05; rmdir $S/lock"
    task = '$(basename "$FLYWHEEL_ATTEMPT" .r1)'
    stand_in(project, "opencode", f"{first}; {alone}; {play('opencode')}; echo x >{task}.txt")
    for name in "abcd":
        project.unit(name)
    project.run("run", "--all", "-j", 4)
    ends = project.events("finished")
    assert [(end.reason, end.note.split(";")[0]) for end in ends] == [
        ("stop", "started 2 times")
    ] * 4
    project.verify()


def test_an_agent_that_never_starts(project):
    stand_in(project, "pi", "echo >>$S/starts; echo no such model >&2; exit 1")
    project.unit("a")
    project.run("run", "--all", code=4)
    (end,) = project.events("finished")
    assert (end.reason, end.note) == ("start-failed", "started 4 times; no such model")
    assert (project.scratch / "starts").read_text() == "\n" * 4


@pytest.mark.parametrize(("flags", "note"), [(["-j", 1], "; started 2 times"), ([], "")])
@pytest.mark.slow
def test_only_a_wave_restarts_a_silent_agent(project, flags, note):
    stand_in(project, "opencode", "sleep 600")
    project.unit("a")
    project.run("run", "a", "--start-timeout", "200ms", *flags, code=3)
    assert project.events("finished")[0].note == f"no output in 0.2s{note}"
    assert not project.processes()


@pytest.mark.parametrize(
    ("adapter", "limits", "seconds"),
    [("pi", {}, 60), ("opencode", {}, 660), ("opencode", {"start_timeout": "90s"}, 90)],
)
def test_a_first_answer_gets_the_time_of_any_other(project, adapter, limits, seconds):
    stand_in(project, adapter, play(adapter))
    project.configure(limits=limits)
    project.unit("a")
    project.run("run", "a")
    assert load_manifest(Paths.find(project.root), "a", "r1").limits.start == seconds


def test_opencode_stalls_in_a_step_with_no_command(project):
    stand_in(project, "opencode", f"{play('opencode', 'sigterm')}; sleep 600")
    project.unit("a")
    project.run("run", "a", "--stall-timeout", "300ms", code=None)
    assert reasons(project) == ["stalled"]


def test_a_resume_keeps_its_plan_and_is_charged_its_own_tokens(project):
    resumed = f"{play('codex', 'resume')}; echo x >a.txt"
    stand_in(project, "codex", f'case "$*" in *resume*) {resumed};; *) {play("codex")};; esac')
    project.unit("a")
    project.run("run", "--all", "--land")
    assert project.events("finished")[1].tokens == Tokens(input=30, output=16, cache_read=4100)
    first, carried = project.events("worker_plan")
    assert (carried.attempt, carried.path, carried.sha256) == ("c1", first.path, first.sha256)
    assert carried.note == "carried over from r1 (resumed session 01a2e1ff)"
    assert not project.events("no-plan")
    project.verify()


@pytest.mark.parametrize("adapter", ["codex", "pi", "command"])
def test_a_policy_that_cannot_be_enforced_is_refused(project, adapter):
    stand_in(project, adapter, "true")
    project.configure(worker_policy={"deny": ["npm publish"]})
    project.unit("a")
    for how in ("a", "--all"):
        assert "cannot enforce a command deny list" in project.run("run", how, code=1).err
    assert [event.kind for event in project.events(task="a")] == ["planned"]


def test_any_program(project):
    """It need not be committed, and a correction brings the brief again: there is no session."""
    script = "#!/bin/sh\ngrep -q 'correct your work' && echo x >a.txt\nprintf 'One.\\n\\nTwo.\\n'\n"
    project.write({"agent.sh": script})
    (project.root / "agent.sh").chmod(0o755)
    stand_in(project, "command", "", command=["./agent.sh"])
    project.unit("a")
    project.run("run", "--all", "--land")
    assert (project.root / project.events("report")[-1].path).read_text() == "One.\n\nTwo.\n"
    assert "# TASK: Do a" in (project.home / "runs/a.c1.in").read_text()
    assert not project.events("signal")
    project.verify()


def test_a_program_that_fails_runs_once(project):
    stand_in(project, "command", "echo out of ideas >&2; exit 7")
    project.unit("a")
    project.run("run", "a", code=4)
    (end,) = project.events("finished")
    assert (end.reason, end.rc, end.note) == ("error", 7, "out of ideas")


@pytest.mark.parametrize("adapter", ["claude", "opencode"])
def test_sim_plays_its_workers_recording(project, adapter):
    project.write({"run.jsonl": (RECORDINGS / adapter / "clean.jsonl").read_text()})
    project.configure(workers=[{"name": "w", "adapter": "sim", "model": "run.jsonl"}])
    project.unit("a")
    project.run("run", "a", "--model", "another")
    (end,) = project.events("finished")
    assert (end.reason, end.rc, end.steps, end.commands) == ("stop", 0, 4, ("python3 hello.py",))
    project.verify()
