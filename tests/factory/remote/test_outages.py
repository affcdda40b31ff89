"""However the network behaves, a unit lands once, and no attempt has two agents."""

import os
import shutil
import subprocess
from itertools import chain, cycle

import pytest

from flywheel.factory.remote import link
from tests.project import eventually, runs, write

LAND = ("run", "--all", "--land")


@pytest.mark.slow
def test_every_call_may_be_made_twice(project, far, monkeypatch):
    """With transfers in many chunks. The gate's change must not be lost with a reply."""
    monkeypatch.setattr(link, "CHUNK", 20_000)
    far.loses_reply = chain([False] * 3, cycle([True, False])).__next__  # once it is chosen
    project.commit({"big": os.urandom(30_000).hex()})
    content = os.urandom(30_000).hex()
    gate = "cat a.txt; if grep -q wrong a.txt; then echo >a.txt; fi"
    project.unit("a", [write("a.txt", "wrong")], [write("a.txt", content)], gate=gate)
    project.run(*LAND)
    assert project.git("show", "main:a.txt") == content
    assert (project.home / "evidence/a/c1/gate-1.log").read_text() == content
    assert len(project.agent.calls()) == len(project.events("dispatched")) == 2
    project.verify()


def test_a_script_that_a_dead_connection_delivers_late_does_nothing(project, far):
    project.unit("a")
    project.run("run", "a", "--worktree")
    (script,) = (script for script, _ in far.scripts if "\ncheck_out " in script)
    assert subprocess.run(["sh", "-c", script]).returncode
    assert (far.trees[0] / "a.txt").exists()


@pytest.mark.slow
def test_a_host_that_stays_away_gives_up_its_unit_and_its_late_agent_is_ended(project, hosts):
    far, other = hosts.values()
    limits = {"checkpoint_every": "100ms"}
    project.configure(hosts=[far.entry(give_up_after="200ms"), other.entry(slots=1)], limits=limits)
    kept = project.root / ".git/refs/flywheel/checkpoints/a/r1"
    far.is_away = kept.exists
    cut = f"case $PWD in */far*) until [ -e {kept} ]; do sleep 0.05; done; echo late >a.txt;; esac"
    hang = "case $PWD in */far*) exec sleep 600;; esac"
    first = "[ -e a.txt ] && echo second >>a.txt || echo first >a.txt"
    project.unit("a", {"shell": first}, {"shell": cut}, {"shell": hang})
    project.run(*LAND)
    assert project.git("show", "main:a.txt") == "first\nsecond"
    assert [event.host for event in project.events("dispatched")] == ["far", "other"]
    assert "its host was given up" in project.events("finished")[0].note
    late, second = project.agent.calls()
    assert late.session != second.session and "# TASK: Do a" in second.prompt

    far.is_away = lambda: False
    project.unit("b")
    project.run(*LAND)
    assert not far.trees
    eventually(lambda: not runs(late.pid))
    project.verify()


@pytest.mark.slow
def test_an_agent_that_finished_out_of_reach_has_not_finished(project, hosts):
    """Its stream said that it was done, but its work never arrived."""
    far, other = hosts.values()
    project.configure(hosts=[far.entry(give_up_after="100ms"), other.entry(slots=1)])
    far.is_away = lambda: far.calls["end"] > 0
    project.unit("a")
    project.run(*LAND)
    assert [event.reason for event in project.events("finished")] == ["interrupted", "stop"]
    assert "a.txt" in project.files()


@pytest.mark.slow
def test_time_without_a_connection_is_no_stall(project, far):
    begun, back = project.scratch / "begun", project.scratch / "back"
    tries = iter(range(10**6))
    far.is_away = lambda: begun.exists() and (next(tries) < 90 or back.touch())
    project.unit("a", write("a.txt"), {"touch": begun}, {"say": "Busy."}, {"wait_for": back})
    project.run(*LAND, "--stall-timeout", "1s")
    assert [event.reason for event in project.events("finished")] == ["stop"]


@pytest.mark.slow
def test_a_unit_whose_host_lost_its_tree_is_measured_here_and_corrected_there(project, far):
    project.configure(worktree={"setup": "touch ready"})
    gate = "test -f ready && grep -c x a.txt | grep 2"
    project.unit("a", *[[{"shell": "echo x >>a.txt"}]] * 2, gate=gate)
    project.run("run", "a", "--worktree")
    shutil.rmtree(far.root)
    project.run(*LAND)
    assert [event.host for event in project.events("validated", "a")] == ["", "far"]
    assert project.git("show", "main:a.txt") == "x\nx"


@pytest.mark.slow
def test_a_session_on_a_host_that_was_taken_out_starts_anew_here(project, far):
    project.unit(
        "a", {"shell": "[ -e a.txt ] && echo done >a.txt || touch a.txt"}, gate="test -s a.txt"
    )
    project.run("run", "a", "--worktree")
    project.configure(hosts=[])
    project.run(*LAND)
    assert len({call.session for call in project.agent.calls()}) == 2
