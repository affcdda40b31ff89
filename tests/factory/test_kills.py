"""Whenever flywheel is killed, the same command finishes the job and repeats no paid work."""

import itertools
import os
import random
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from tests.project import Project, eventually, write

WAVE = ("run", "--all", "--land")
KILLED = Path(__file__).parents[1] / "killed.py"


def killed(project, point, *args, delay=0):
    """Whether the command got as far as `point`. If not, it must have succeeded."""
    argv = [sys.executable, "-P", KILLED, point, delay, *args]
    done = subprocess.run(list(map(str, argv)), cwd=project.root, capture_output=True, text=True)
    print(done.stdout, done.stderr[-600:])
    assert done.returncode in (0, -signal.SIGKILL)
    return bool(done.returncode)


def assert_all_landed(project, attempts):
    """`attempts` is how many each unit's script calls for."""
    for kind in ("dispatched", "started", "finished"):
        assert Counter(event.task for event in project.events(kind)) == attempts
    assert len(project.agent.calls()) == sum(attempts.values())
    assert {(event.reason, event.rc) for event in project.events("finished")} == {("stop", 0)}
    trailers = project.git("log", "--format=%(trailers:key=Flywheel-Task,valueonly)").split()
    assert sorted(trailers) == sorted(e.task for e in project.events("landed")) == sorted(attempts)
    assert not project.git("status", "--porcelain", "--untracked-files=no")
    assert not project.git("branch", "--list", "fw/*")
    assert not list(project.home.glob("leases/*.json"))
    assert not project.processes()
    project.verify()


@pytest.mark.parametrize(
    "point, delay",
    [("Popen.*/bin/sh", 0), ("Popen.*/bin/sh", 0.02), (r"os.remove.*@landing", 0)],
    ids=["before the spawn", "just after it", "after the landing"],
)
def test_a_kill_around_the_spawn_or_the_landing(project, point, delay):
    project.unit("a", {"say": "PLAN order: write"}, write("a.txt"))
    assert killed(project, point, *WAVE, delay=delay)
    project.run(*WAVE)
    assert_all_landed(project, {"a": 1})


def test_a_kill_in_mid_stream_loses_no_output(project):
    go = project.scratch / "go"
    usage = {"usage": {"input": 7, "output": 3}}
    project.unit("a", write("a.txt") | usage, {"wait_for": go}, {"say": "The end."} | usage)
    wave = project.spawn(*WAVE)
    eventually(lambda: project.events("started"))
    wave.kill()
    wave.wait()
    go.touch()
    project.run(*WAVE)
    assert_all_landed(project, {"a": 1})
    (finished,) = project.events("finished")
    assert (finished.tokens.input, finished.tokens.output, finished.wrote) == (14, 6, ("a.txt",))


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
def test_twenty_kills_at_random_moments_of_a_wave(project, seed):
    chance, tasks = random.Random(seed), [f"u{n:02}" for n in range(24)]
    for n, task in enumerate(tasks):
        needs = chance.choice(tasks[:n]) if n > 8 and chance.random() < 0.4 else "none"
        steps = {"hang": chance.random() / 3}, write(f"{task}.txt"), {"hang": chance.random() / 5}
        project.brief(task, *steps, needs=needs, gate=f"test -s {task}.txt")
    project.run("plan", project.home / "briefs")
    for _ in range(20):
        assert killed(project, chance.randint(1, 70), *WAVE, "-j", 6, delay=chance.random() / 50)
    project.run(*WAVE, "-j", 6)
    assert_all_landed(project, dict.fromkeys(tasks, 1))
    assert set(project.files()) == {"README.md", *(f"{task}.txt" for task in tasks)}


@pytest.mark.slow
def test_ten_reboots_in_a_wave(project):
    """The agents and gates die too, so sessions are resumed, or begun again if none had begun."""
    chance, tasks = random.Random(1), [f"u{n:02}" for n in range(16)]
    for task in tasks:
        turn = [{"say": "PLAN order: write"}, {"hang": chance.random() / 3}, write(f"{task}.txt")]
        project.brief(task, *[turn] * 11, gate=f"test -s {task}.txt")
    project.run("plan", project.home / "briefs")
    for _ in range(10):
        assert killed(project, chance.randint(1, 70), *WAVE, "-j", 6, delay=chance.random() / 50)
        while left := project.processes():
            for process in left:  # by group, so that no wrapper records its agent's death
                with suppress(ProcessLookupError):
                    os.killpg(os.getpgid(process.pid), signal.SIGKILL)
    project.run(*WAVE, "-j", 6)
    assert sorted(event.task for event in project.events("landed")) == tasks
    assert sorted(e.task for e in project.events("finished") if e.reason == "stop") == tasks
    project.verify()


def plain(project):
    """A first tree, with set-up and a project gate."""
    project.configure(worktree={"setup": "true"}, review={"group_gates": ["test -s README.md"]})
    project.unit("a", gate="test -s a.txt")
    return {"a": 1}, {"a.txt": "x"}


def corrected(project):
    """A used tree, a sharded ledger, and a gate that is red at first."""
    project.unit("first")
    project.run("log", "--shard")
    project.run(*WAVE)
    project.unit("a", [write("a.txt", "bad")], [write("a.txt", "good")], gate="grep good a.txt")
    return {"first": 1, "a": 2}, {"a.txt": "good"}


def conflicting(project):
    """The queue sends the unit back."""
    project.unit("a", [write("a.txt", "mine\n")], [write("a.txt", "both\n")])
    project.run("run", "a", "--worktree")
    project.commit({"a.txt": "theirs\n"})
    return {"a": 2}, {"a.txt": "both"}


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("set_up", [plain, corrected, conflicting])
def test_a_kill_at_each_step(tmp_path, set_up):
    for step in itertools.count(1):
        (tmp_path / str(step)).mkdir()
        project = Project.create(tmp_path / str(step))
        try:
            attempts, landed = set_up(project)
            was_killed = killed(project, step, *WAVE)
            project.run(*WAVE)
            assert_all_landed(project, attempts)
            assert {name: project.git("show", f"main:{name}") for name in landed} == landed
        finally:
            project.close()
        if not was_killed:
            break
    assert step > 30
