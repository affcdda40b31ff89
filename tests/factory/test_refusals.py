"""Refusals that depend on the rest of the factory: each names its rule and changes nothing."""

import json
import os

import pytest

LEAD = ("--session", "lead")


def start_by_hand(project, task):
    project.run("log", "--task", task, "--kind", "dispatched", "--attempt", "r1")


@pytest.mark.parametrize(
    ("rule", "other", "config"),
    [
        ("owns", {"owns": "*.txt (new)"}, {}),
        ("exclusive", {"header": "exclusive: db"}, {}),
        ("limits", {}, {"limits": {"per_host": 1}}),
    ],
)
def test_a_running_unit_holds_another(project, rule, other, config):
    project.configure(**config)
    project.unit("a", header="exclusive: db")
    project.unit("b", **other)
    start_by_hand(project, "b")
    project.refused(rule, "run", "a", "--worktree")


def test_a_running_unit_is_not_dispatched_planned_or_withdrawn(project):
    project.unit("a")
    start_by_hand(project, "a")
    log = ("log", "--task", "a", "--note", "why", "--kind")
    project.refused("W1", *log, "withdrawn")
    project.refused("in-flight", *log, "planned", "--brief", project.brief("a"))
    project.refused("in-flight", "run", "a")


@pytest.mark.parametrize(
    ("rule", "step", "limits"),
    [
        ("budget", {"cost": 2}, {"budget": {"wave_cost_usd": 1}}),
        ("rate", {"say": "Done."}, {"rate_per_minute": 1}),
        ("breaker", {"error": {"status": 500}}, {"breaker": {"errors": 1}}),
        ("rate-limit", {"error": {"status": 429, "resets_in": 9999}}, {"rate_limit_retries": 0}),
    ],
)
def test_an_earlier_attempt_holds_the_next(project, rule, step, limits):
    project.configure(limits=limits)
    project.unit("a")
    project.unit("b", step)
    project.run("run", "b", code=None)
    project.refused(rule, "run", "a", "--worktree")


def test_a_quiet_gate_holds_a_dispatch(project):
    holder = {"task": "b", "gate": "1", "pid": os.getppid(), "host": os.uname().nodename}
    project.unit("a")
    project.write({project.home / "locks/quiet.lock": json.dumps(holder)})
    project.refused("quiet", "run", "a")


def test_a_session_does_not_move_to_another_adapter(project):
    other = {"name": "other", "adapter": "command", "model": "m", "command": ["true"]}
    project.configure(workers=[project.agent.worker(), other])
    project.unit("a")
    project.run("run", "a")
    project.write({project.home / "briefs/a.delta.txt": "Again."})
    project.refused("resume", "run", "a", "--resume", "--worker", "other")


def test_a_failed_setup_is_recorded_and_starts_no_agent(project):
    project.configure(worktree={"setup": "echo no network; exit 3"})
    project.unit("a")
    assert "(rule setup)" in project.run("run", "a", "--worktree", code=6).err
    _, setup, refusal = project.events()
    assert (setup.rc, refusal.rule, setup.note) == (3, "setup", refusal.note)
    assert "(exit 3)" in setup.note and setup.note.endswith("\nno network")
    assert not project.agent.calls()


def test_a_suspension_is_begun_and_ended_once(project):
    project.unit("a")
    project.refused("suspended", "resume", *LEAD)
    project.run("suspend", *LEAD)
    project.refused("suspended", "suspend", *LEAD)
    project.refused("suspended", "run", "a")


def test_a_worker_may_log_a_note_but_not_widen_its_owns_or_thaw_the_factory(project, monkeypatch):
    project.unit("a")
    monkeypatch.setenv("FLYWHEEL_ATTEMPT", f"{project.home}/runs/a.r1")
    log = ("log", "--note", "why", "--kind")
    project.refused("T4", *log, "amended", "--task", "a", "--brief", project.brief("a", owns="**"))
    project.refused("T4", *log, "unsuspended", *LEAD)
    project.run(*log, "note")


def test_only_a_break_is_reanchored_and_a_lost_record_only_by_force(project):
    reanchor = ("log", "--reanchor", "--note", "why")
    for note in "abc":
        project.run("note", note)
    project.refused("T10", *reanchor)
    log = project.home / "events.jsonl"
    first, _, third = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(first + third)
    project.refused("T10", *reanchor)
    project.run(*reanchor, "--force", *LEAD)
    said = "; acknowledged break at events.jsonl line 2 (removed), by lead: why"
    assert said in project.run("recover").out and said in project.run("verify", "--log").out


def test_no_way_of_landing_goes_past_a_line_that_has_had_no_audit(project):
    project.configure(audit={"first_article": True})
    project.passed("a")
    project.refused("T7", "land", "a", "--merge")
    project.refused("T7", "ship", "a")
    assert "rule T7" in project.run("run", "a", "--land", code=6).out
    assert project.files() == ["README.md"]

    project.git("merge", "-q", "fw/a")
    by_hand = ("land", "a", "--commit", "main", *LEAD)
    for way in ([], ["--exception", "seen"], ["--by-lead", "--reason", "mine"]):
        project.refused("T7", *by_hand, *way)
    project.run("audit", "a", "--session", "qa")
    project.run(*by_hand)
