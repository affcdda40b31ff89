"""Bad input gets its cause, a fix and the protocol's exit code, and nothing is written."""

import pytest

from tests.project import Project


def refused(project, *args, code=1):
    before = project.events()
    error = project.run(*args, code=code).err
    assert "fix:" in error
    assert project.events() == before
    return error


def test_not_a_git_repository(tmp_path):
    project = Project(tmp_path)
    project.root.mkdir()
    assert "git init" in project.run("init", code=1).err
    assert "flywheel init" in project.run("status", code=1).err
    assert not list(project.root.iterdir())


def test_no_commit_yet(project):
    project.unit("a")
    project.git("update-ref", "-d", "HEAD")
    assert "no commit yet" in refused(project, "run", "--all")
    assert "no commit yet" in refused(project, "run", "a")


def test_no_agent(project):
    project.configure(workers=[project.agent.worker(command=["no-such-agent"])])
    project.unit("a")
    assert "not on PATH" in refused(project, "run", "--all")
    assert "not on PATH" in refused(project, "run", "a")


def test_a_broken_config(project):
    project.configure(limts={}, version=2)
    error = refused(project, "run", "--all")
    assert "limits" in error
    assert "version" in error


def test_one_bad_brief_plans_none(project):
    project.brief("good")
    project.brief("bad", gate=None)
    assert "bad.txt" in refused(project, "plan", ".flywheel/briefs")


def test_a_cycle_and_an_unknown_need(project):
    project.brief("a", needs="b")
    project.brief("b", needs="a, ghost")
    error = refused(project, "plan", ".flywheel/briefs")
    assert "need each other" in error
    assert "ghost" in error


@pytest.mark.parametrize("task", ["..", "-x", "a b", "a..b", "x.lock"])
def test_an_id_that_could_be_mistaken(project, task):
    brief = project.brief(task, owns="README.md")
    assert "task id" in refused(project, "plan", brief)
    refused(project, "log", "--kind", "planned", "--task", task, "--brief", brief)
    refused(project, "run", "--", task)


@pytest.mark.parametrize("kind", ["validated", "owns_checked", "finished", "landed"])
def test_log_refuses_what_only_a_verb_may_write(project, kind):
    project.unit("a")
    refused(project, "log", "--task", "a", "--kind", kind, code=6)


def test_a_worker_cannot_measure_or_judge(project, monkeypatch):
    project.unit("a")
    monkeypatch.setenv("FLYWHEEL_ATTEMPT", f"{project.home}/runs/a.r1")
    refused(project, "validate", "a", code=6)
    refused(project, "inspect", "a", "--verdict", "pass", "--session", "x", code=6)
    refused(project, "land", "a", "--merge", code=6)


@pytest.mark.parametrize(
    "args", [["run"], ["run", "a", "-j", "0"], ["run", "--all", "--resume"], ["verify"], ["stauts"]]
)
def test_usage_errors(project, args):
    refused(project, *args, code=2)
