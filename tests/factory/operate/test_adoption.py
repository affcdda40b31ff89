"""Attempts whose supervisor is dead."""

import json
import os

import pytest

from flywheel.factory.attempts.orphans import after_caretakers
from tests.factory.operate.scenes import let_go, orphaned, reasons, rebooted, running
from tests.project import eventually

ADOPTERS = [("supervise",), ("controller", "--once"), ("recover", "--apply")]


def holder(project, task):
    return json.loads((project.home / f"leases/{task}.r1.json").read_text())["pid"]


@pytest.mark.parametrize("command", ADOPTERS)
def test_an_agent_that_died_with_the_machine_is_resumed(project, in_process, command):
    rebooted(project, "a")
    (status,) = project.home.glob("runs/a.r1*.status")
    status.write_text(f"pid {os.getpid()}\n")  # its number has gone to another process
    project.configure(limits={"rate_limit_retries": 0})
    project.run(*command)

    first, second = project.events("finished")
    assert (first.reason, second.reason, second.session) == ("interrupted", "stop", first.session)
    assert project.git("show", f"{first.checkpoint}:a.txt") == "half"
    project.verify()


def test_a_session_that_died_too_is_replaced(project, in_process):
    rebooted(project, "a")
    for stored in project.agent.state.rglob(f"*{project.agent.calls()[0].session}*"):
        stored.unlink()
    let_go(project)
    project.run("controller", "--once")
    project.run("controller", "--once")
    assert reasons(project) == ["interrupted", "start-failed", "stop"]


def test_an_agent_that_ended_unwatched_gets_its_true_finish(project):
    orphaned(project, "a")
    let_go(project)
    eventually(lambda: not project.processes())
    assert project.run("supervise", "--json").json == {
        "adopted": ["a"],
        "resumed": [],
        "measured": {"a": True},
    }
    (finished,) = project.events("finished")
    assert (finished.rc, project.git("show", f"{finished.commit}:a.txt")) == (0, "whole")


@pytest.mark.slow
def test_rivals_adopt_each_attempt_once_and_the_wave_comes_back_for_them(project):
    orphaned(project, "a", "b")
    dead = holder(project, "a")
    assert "a r1 running: adopt" in project.run("recover").out
    for rival in [project.spawn(*command) for command in ADOPTERS]:
        assert rival.wait() == 0
    eventually(lambda: dead not in (holder(project, "a"), holder(project, "b")))

    project.unit("c")
    wave = project.spawn("run", "--all", "--land")
    assert any(line.startswith("c landed") for line in wave.stdout)
    let_go(project)
    assert wave.wait() == 0
    assert reasons(project) == ["stop"] * 3
    assert len(project.agent.calls()) == len(project.events("landed")) == 3
    project.verify()


@pytest.mark.slow
def test_a_single_run_joins_the_attempt_that_a_controller_adopted(project, monkeypatch):
    orphaned(project, "a")
    controller = project.spawn("controller")
    eventually(lambda: holder(project, "a") == controller.pid)
    project.run("run", "a", "--delta", project.root / "README.md", code=6)

    def once_it_waits(factory, task):
        let_go(project)
        return after_caretakers(factory, task)

    monkeypatch.setattr("flywheel.factory.attempts.run.after_caretakers", once_it_waits)
    project.run("run", "a")
    assert (reasons(project), len(project.agent.calls())) == (["stop"], 1)


@pytest.mark.slow
def test_what_a_stopped_controller_had_adopted_is_resumed_by_the_next(project, in_process):
    orphaned(project, "a")
    controller = project.spawn("controller")
    eventually(lambda: holder(project, "a") == controller.pid)
    assert "rule C1" in project.run("controller", "--once", code=6).err
    controller.terminate()
    controller.wait()
    assert not project.processes()
    project.run("controller", "--once")
    assert reasons(project) == ["interrupted", "stop"]


def test_what_a_person_interrupted_stays_stopped(project):
    wave = running(project, "a")
    assert project.run("supervise", "--json").json["adopted"] == []
    wave.terminate()
    wave.wait()
    for command in ADOPTERS:
        project.run(*command)
    assert reasons(project) == ["interrupted"]
    assert len(project.events("dispatched")) == 1


def test_wait_sees_the_end_of_an_unwatched_attempt(project):
    orphaned(project, "a")
    dead = holder(project, "a")
    tell = ("--notify", f'echo "$FLYWHEEL_FINISHED" >>{project.scratch}/told')
    project.run("wait", "a", "--timeout", "20ms", *tell, code=8)
    eventually(lambda: holder(project, "a") != dead)
    let_go(project)
    assert "a r1 finished reason=stop" in project.run("wait", "a", "--interval", "20ms", *tell).out
    told = (project.scratch / "told").read_text().splitlines()
    assert told == ["a - reason=timeout exit=8", "a r1 reason=stop exit=0"]

    project.unit("b", {"exit": 1})
    project.run("run", "b", code=4)
    assert len(project.run("wait", "a", "b", "--json", code=4).json) == 2
    assert "plan" in project.run("wait", "nobody", code=1).err
