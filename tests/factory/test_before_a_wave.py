import itertools
import os
import random
import shutil

import pytest

from flywheel.ledger import Header
from flywheel.protocol import owns
from flywheel.protocol.forecast import forecast
from flywheel.protocol.schedule import clash
from tests.project import write


def test_a_dry_run_gives_the_order_and_starts_nothing(project):
    project.configure(review={"group_gates": ["true"]})
    project.unit("lone", owns="a.txt (new)")
    project.unit("a")
    project.unit("b", needs="a")
    before = project.events()
    result = project.run("run", "--all", "--land", "--dry-run", "--json").json
    assert result["order"] == [["a"], ["lone", "b"]]
    assert result["overlaps"] == [{"tasks": ["a", "lone"], "rule": "owns", "on": "a.txt"}]
    assert "Critical path: a -> b" in project.run("run", "--all", "--dry-run").out
    assert project.events() == before and not project.agent.calls()


def test_a_dry_run_makes_the_checks_of_a_wave(project):
    project.unit("a", owns="README.md")
    project.unit("b", needs="a")
    project.write({"README.md": "mine\n"})
    held = project.run("run", "--all", "--dry-run", "--json", code=6).json["held"]
    assert "README.md" in held["a"]["cause"] and "needs a" in held["b"]["cause"]
    project.configure(review={"group_gates": ["false"]})
    assert "rule red-base" in project.run("run", "a", "--dry-run", code=6).err
    project.configure(workers=[project.agent.worker(command=["no-such-agent"])])
    assert "not on PATH" in project.run("run", "a", "--dry-run", code=1).err


def test_a_git_that_could_land_nothing_is_refused_before_an_agent_starts(project, monkeypatch):
    project.unit("a")
    old = project.scratch / "old/git"
    says = "echo git version 2.37.1 '(Apple Git-137.1)'"
    script = f'case "$*" in *" version") {says} ;; *) exec {shutil.which("git")} "$@" ;; esac'
    project.write({old: f"#!/bin/sh\n{script}\n"})
    old.chmod(0o755)
    monkeypatch.setenv("PATH", f"{old.parent}:{os.environ['PATH']}")
    refusal = project.run("run", "--all", "--land", code=1).err
    assert f"2.37.1 (Apple Git-137.1) ({old}) is too old" in refusal and "git 2.38" in refusal
    assert not project.agent.calls()


def test_an_agent_is_told_the_project_gates_of_today_unless_its_brief_has_its_own(project):
    project.configure(review={"group_gates": ["echo outdated"]})
    project.write({"TODO.md": "- [ ] Listed\n- [ ] Gated\n  gate: echo own\n"})
    project.run("plan", "--list", "TODO.md")
    project.configure(review={"group_gates": ["echo present"]})
    for task in ("listed", "gated"):
        project.run("run", task)
    listed, gated = (call.prompt for call in project.agent.calls())
    assert "echo present" in listed and "outdated" not in listed
    assert "echo own" in gated and "echo present" not in gated


@pytest.mark.parametrize("dirty", ["src/old.py", "src/a new one.py"])
def test_uncommitted_edits_hold_only_the_unit_that_names_them(project, dirty):
    project.commit({"src/old.py": "old\n"})
    project.unit("held", write("src/x.py"), owns="src/")
    project.unit("anything", owns="**")
    project.write({dirty: "mine\n"})
    assert f"uncommitted changes in {dirty}" in project.run("run", "--all", "--land", code=6).out
    assert (project.status("held"), project.status("anything")) == ("planned", "landed")
    project.commit({dirty: "mine\n"})
    project.run("run", "--all", "--land")
    project.verify()


def test_a_manifest_brings_the_lockfile_beside_it(project):
    project.unit("a", write("web/package.json"), write("web/yarn.lock"), owns="web/package.json")
    project.run("run", "a", "--land")
    assert "web/yarn.lock" in project.files()
    assert not owns.covers(("web/package.json",), "yarn.lock")
    assert not owns.covers(("package.json",), "uv.lock")
    assert not owns.covers(("Cargo.toml", "!Cargo.lock"), "Cargo.lock")
    assert owns.overlap(("go.mod",), ("go.sum",))


def test_the_forecast_misses_no_overlap():
    entries = "** a/ a/b a/b/c a/*.py **/c d go.mod go.sum *.mod !a/b".split()
    chance = random.Random(1)
    for _ in range(50):
        headers = {
            str(n): Header(
                owns=tuple(chance.sample(entries, chance.randint(0, 2))),
                exclusive=("db",) * (chance.random() < 0.3),
            )
            for n in range(8)
        }
        pairs = itertools.combinations(headers, 2)
        expected = {pair for pair in pairs if clash(*map(headers.get, pair))}
        assert {tuple(sorted(o.tasks)) for o in forecast(headers, 3).overlaps} == expected
