"""Agents that misbehave as processes, and the checkpoints of their work."""

import json
import subprocess

import pytest

from tests.project import eventually, write

HANG = {"hang": 600}
JOB = {"type": "system", "subtype": "task_started", "task_id": "j", "is_backgrounded": True}
ABANDON = [{"say": "Started."}, {"raw": json.dumps(JOB) + "\n"}]


def reasons(project):
    return [event.reason for event in project.events("finished")]


@pytest.mark.parametrize("step", [{"linger": 600}, {"spawn": "sleep 600"}])
def test_an_agent_is_finished_whatever_outlasts_its_result(project, step):
    project.configure(limits={"linger": "50ms"})
    project.unit("a", write("a.txt"), step)
    project.run("run", "a")
    assert reasons(project) == ["stop"]
    assert not project.processes()


def test_a_stalled_agent_is_stopped_and_checkpointed(project):
    project.unit("a", write("a.txt"), HANG)
    project.run("run", "a", "--stall-timeout", "1s", code=7)
    (finished,) = project.events("finished")
    assert project.git("show", f"{finished.checkpoint}:a.txt") == "x"
    assert "stalled" in [event.signal for event in project.events("signal")]
    assert not project.processes()


@pytest.mark.slow
def test_the_ceiling_holds_with_no_supervisor_alive(project):
    project.configure(limits={"attempt_timeout": "2s"})
    project.unit("a", {"shell": "sleep 600"})
    supervisor = project.spawn("run", "a")
    eventually(project.agent.calls)
    supervisor.kill()
    pid = project.agent.calls()[0].pid
    eventually(lambda: pid not in [process.pid for process in project.processes()])
    project.run("run", "a", code=None)
    assert reasons(project)[0] == "timeout"
    assert not project.processes()


def test_an_escaped_child_is_ended_and_a_namesake_lives(project, monkeypatch):
    monkeypatch.setattr("flywheel.runtime._processes.GRACE", 0.1)
    ready, child = project.scratch / "ready", project.scratch / "child.py"
    child.write_text(
        "import os, signal, time\n"
        "if not os.fork():\n"
        "    os.setsid()\n"
        "    signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
        f"    open({str(ready)!r}, 'w').write(str(os.getpid()))\n"
        "    time.sleep(600)\n"
    )
    project.unit("a", {"spawn": f"{project.agent.command[0]} {child}"}, {"wait_for": ready})
    waiting = ["claude", "-c", "read"]
    with subprocess.Popen(waiting, executable="bash", stdin=subprocess.PIPE) as namesake:
        try:
            project.run("run", "a")
            assert not project.processes()
            assert namesake.poll() is None
        finally:
            namesake.kill()


@pytest.mark.parametrize("wave", [[], ["-j", "1"]])
@pytest.mark.parametrize("second, code", [([write("a.txt")], 0), (ABANDON, 4)])
def test_an_abandoned_job_is_resumed_once(project, wave, second, code):
    project.unit("a", ABANDON, second, [write("a.txt")])
    project.run("run", "a", *wave, code=code)
    assert reasons(project) == ["abandoned-job", "abandoned-job" if code else "stop"]
    first, resumed = project.agent.calls()
    assert resumed.session == first.session
    assert "in the foreground, where a command may take 1h" in resumed.prompt
    project.verify()


def test_a_running_attempt_is_checkpointed(project):
    go = project.scratch / "go"
    project.configure(limits={"checkpoint_every": "100ms"})
    project.unit("a", write("a.txt"), write("stray.txt"), {"wait_for": go})
    running = project.spawn("run", "a", "--worktree")
    (kept,) = eventually(lambda: project.run("checkpoint", "list", "--json").json)
    assert project.files(kept["commit"]) == ["README.md", "a.txt"]
    project.run("checkpoint", "restore", "a", "--force", code=6)
    go.touch()
    assert running.wait() == 0


def test_a_checkpoint_is_shown_restored_and_dropped(project):
    project.commit({"old.txt": "old\n"})
    steps = write("a.txt", "half\n"), {"delete": "old.txt"}, {"exit": 1}
    project.unit("a", *steps, owns="a.txt (new), old.txt")
    project.run("run", "a", code=4)
    assert project.run("checkpoint", "list", "a").out.startswith("a r1 ")
    assert "+half" in project.run("checkpoint", "diff", "a", "r1").out

    project.write({"a.txt": "mine\n"})
    project.git("restore", "old.txt")
    assert "a.txt" in project.run("checkpoint", "restore", "a", code=6).err
    kept = project.run("checkpoint", "restore", "a", "--force").out.split()[7]
    assert project.git("show", f"{kept}:a.txt") == "mine"
    assert project.git("status", "--short", "a.txt", "old.txt") == "D old.txt\n?? a.txt"
    assert (project.root / "a.txt").read_text() == "half\n"

    project.run("checkpoint", "drop", "a")
    assert "no checkpoint" in project.run("checkpoint", "diff", "a", code=1).err


def test_a_checkpoint_does_not_undo_what_the_user_committed_since(project):
    project.unit("a", [write("a.txt")], [write("a.txt", "more\n"), {"exit": 1}])
    project.run("run", "a")
    project.commit({"theirs.txt": "x\n"})
    project.write({".flywheel/briefs/a.delta.txt": "More."})
    project.run("run", "a", "--resume", code=4)
    assert project.run("checkpoint", "restore", "a", "--force", "--json").json["paths"] == ["a.txt"]
