"""`flywheel recover`: the checks, the table of next actions, and `--apply`."""

import json
import time

import pytest

from flywheel.ledger import format_ts
from tests.project import write
from tests.reviewing import Reviewer, finding, reports

HOURS = 3600


def actions(project, *flags, code=0):
    tasks = project.run("recover", "--json", *flags, code=code).json["tasks"]
    return {task["task"]: task["next"]["action"] for task in tasks}


def append_by_hand(project, **event):
    """As another tool would write it, past flywheel's rules."""
    with (project.home / "events.jsonl").open("a") as file:
        file.write(json.dumps({"ts": format_ts(time.time_ns())} | event) + "\n")


def test_following_the_advice_takes_a_unit_to_its_landing(project):
    Reviewer(project, required=True)
    project.unit("a", {"say": "PLAN order: write", **write("a.txt")})
    project.run("run", "a", "--worktree")
    for action in ("re-validate", "review", "inspect", "land"):
        (unit,) = project.run("recover", "--json").json["tasks"]
        assert (unit["next"]["action"], unit["run_file"]) == (action, "complete")
        project.run(*unit["next"]["command"].split()[1:])
    assert project.run("recover").out == "integrity: ok\n1 landed units\n"
    assert "a r1 landed" in project.run("recover", "--all").out


def test_a_tree_that_someone_else_changed_is_to_be_investigated(project):
    project.unit("a")
    project.run("run", "a", "-j", 1)
    tree = project.tree("a")
    (tree / "a.txt").write_text("mended")
    assert actions(project) == {"a": "re-validate"}
    (tree / "whose.txt").touch()
    assert "no attempt wrote whose.txt" in project.run("recover", "--apply", code=1).out
    assert not project.events("recovered")
    (tree / "whose.txt").unlink()
    project.git("reset", "-q", "--hard", "main", cwd=tree)
    assert "lacks the attempt's commit" in project.run("recover", code=1).out


def test_checkpointed_paths_are_explained(project):
    many = {"shell": "mkdir d; for n in $(seq 60); do echo >d/$n; done"}
    project.unit("a", many, {"exit": 1}, owns="d/ (new)")
    project.run("run", "a", "--worktree", code=4)
    (unit,) = project.run("recover", "--json").json["tasks"]
    assert (unit["next"]["action"], unit["checkpoints"]) == ("none", ["r1"])


def test_apply_rebases_a_stacked_unit_unless_it_conflicts(project):
    project.passed("a")
    for task in ("b", "c"):
        project.unit(task)
        project.run("run", task, "--worktree", "--base", "fw/a")
    project.git("merge", "-q", "--squash", "fw/a")
    project.git("commit", "-qm", "A\n\nFlywheel-Task: a")
    project.run("land", "a", "--commit", "main")
    project.commit({"c.txt": "theirs\n"})
    assert actions(project) == {"a": "none", "b": "rebase", "c": "rebase"}

    assert "c conflicts with main" in project.run("recover", "--apply").err
    (recovered,) = project.events("recovered")
    assert recovered.note == f"rebase b onto {project.git('rev-parse', 'main')[:7]}"
    assert actions(project, "--apply") == {"a": "none", "b": "inspect", "c": "rebase"}
    project.verify()


def test_a_finding_outside_the_owns_needs_an_owner(project):
    Reviewer(project).will("general", reports(finding("README.md")))
    project.unit("a")
    project.run("run", "a", "-j", 1)
    project.run("review", "a", "--agent", "--session", "lead", code=None)
    assert actions(project) == {"a": "assign-owner"}


@pytest.mark.parametrize("command", [("recover", "--apply"), ("controller", "--once"), ("next",)])
def test_an_attempt_from_elsewhere_is_lost_in_time(project, pass_time, command):
    project.unit("a")
    append_by_hand(project, task="a", kind="dispatched", attempt="r1")
    project.run(*command, code=None)
    assert project.status("a") == "dispatched"
    pass_time(25 * HOURS)
    assert actions(project, code=None) == {"a": "mark-lost"}
    project.run(*command, code=None)
    assert [(event.attempt, event.reason) for event in project.events("lost")] == [("r1", "idle")]


def test_a_dormant_unit_is_left_alone(project, pass_time):
    project.unit("a")
    project.run("run", "a", "--worktree")
    project.run("recover", "--dormant-after", "-1h", code=2)
    pass_time(169 * HOURS)
    assert project.run("recover", "--apply").out == "integrity: ok\n1 dormant units: a\n"
    assert "applied: re-validate a" in project.run("recover", "--apply", "--dormant-after", 0).out


def test_failures_are_grouped_by_lead_and_those_of_landed_units_are_history(project):
    for task, lead in [("a", "ann"), ("b", "bob")]:
        project.unit(task)
        project.run("run", task, "--worktree", "--session", lead)
    for task in "ab":
        append_by_hand(project, task=task, kind="inspected", verdict="pass", session="lead")
    shown = project.run("recover", "--session", "bob", code=1).out
    assert shown.index("lead bob (this session): ") < shown.index("lead ann: ")
    assert shown.count("[lead ") == shown.count("[lead ann]") == 1

    for task in "ab":
        append_by_hand(project, task=task, kind="landed", commit=project.git("rev-parse", "main"))
    integrity = project.run("recover", "--json", code=None).json["integrity"]
    assert not integrity["failed"]
    assert {item["task"] for item in integrity["history"]} == {"a", "b"}


def test_a_cut_ledger_fails_integrity(project):
    project.unit("a")
    project.unit("b")
    log = project.home / "events.jsonl"
    log.write_text(log.read_text().splitlines(keepends=True)[0])
    assert "integrity: FAIL\n  log: " in project.run("recover", code=1).out
