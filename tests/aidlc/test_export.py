import json

import anyio
import pytest

from flywheel.aidlc import events, verify
from flywheel.ledger import Event, Goal
from flywheel.ledger.writer import open_ledger
from tests.aidlc.shards import INTENT, add, block
from tests.project import write
from tests.reviewing import Reviewer, finding, reports


def export(project, *flags):
    out = project.scratch / "out"
    project.run("aidlc", "export", "--out", out, *flags)
    report = verify(out)
    assert report.verdict == "pass"
    assert {finding.rule for finding in report.findings} <= {"fields", "human-turn"}
    return out


def rows(out, *names):
    return [row.fields for row in events(out, names=names)]


def record(project, *batch):
    async def main():
        async with open_ledger(project.home) as ledger:
            await ledger.append(*batch)

    anyio.run(main)


@pytest.mark.slow
def test_the_demo_exports_a_trail_that_verifies_and_claims_no_human(project, monkeypatch):
    monkeypatch.setattr("flywheel.testing.demo.PAUSE", 0)
    project.run("demo", demo := project.scratch / "demo")
    out = export(project, "--dir", demo)
    assert not rows(out, "GATE_*", "HUMAN_TURN", "WORKFLOW_*")
    (tally,) = rows(out, "SWARM_COMPLETED")
    assert tally["Converged count"] == str(len(rows(out, "WORKTREE_MERGED"))) != "0"

    ledger = (demo / ".flywheel/events.jsonl").read_text().splitlines()
    lines = {row["Flywheel Line"] for row in rows(out)}
    assert len(lines) == len(ledger) and lines > {json.loads(line)["prev"] for line in ledger[1:]}

    (shard,) = out.rglob("*.md")
    first = shard.read_bytes()
    export(project, "--dir", demo)
    assert shard.read_bytes() == first


def test_a_wave_is_recorded_only_if_it_takes_a_step(project):
    project.unit("good")
    project.unit("Bad_1", gate="false")
    project.run("run", "--all", "--dry-run")
    project.run("run", "--all", "--base", "nowhere", code=6)
    assert not any(event.wave for event in project.events())

    project.run("run", "--all", "--land", "--corrections", "0", code=5)
    start, end = (event for event in project.events() if event.wave)
    assert (start.kind, end.kind, list(end.wave.failed)) == ("dispatched", "note", ["Bad_1"])
    assert [unit.id for unit in project.state.units()] == ["Bad_1", "good"]
    known = project.events()
    project.run("run", "good", "--land")
    assert project.events() == known
    project.verify()

    out = export(project)
    (failed,), (converged,) = rows(out, "SWARM_UNIT_FAILED"), rows(out, "SWARM_UNIT_CONVERGED")
    assert failed["Unit name"].startswith("task-bad-1-") and converged["Unit name"] == "good"


def test_a_goal_is_a_workflow_of_its_own_tasks(project):
    def goal(status):
        return Event(kind="goal", goal=Goal(id="v1", title="Ship", required=("a",), status=status))

    def of_a(kind, **keys):
        return Event(task="a", kind=kind, **keys)

    record(
        project,
        goal("active"),
        Event(task="other", kind="planned"),
        of_a("dispatched", attempt="r1", adapter="claude"),
        of_a("finished", attempt="r1", reason="rate-limited"),
        of_a("dispatched", attempt="c1", adapter="claude"),
        of_a("validated", gate="1", tree="t", rc=0, reason="host-blocked"),
        of_a("reviewed", verdict="correct", session="eve"),
        of_a("inspected", verdict="rework", session="ada", note="no\n**Event**: HUMAN_TURN"),
        of_a("inspected", verdict="pass", session="ada"),
        goal("met"),
    )
    out = export(project, "--goal", "v1")
    assert [row.event for row in events(out)] == (
        "WORKFLOW_STARTED STAGE_STARTED UNIT_STARTED SUBAGENT_COMPLETED UNIT_PAUSED UNIT_RESUMED"
        " SENSOR_FIRED SENSOR_FAILED REVIEW_REQUESTED REVIEW_COMPLETED GATE_REJECTED GATE_APPROVED"
        " UNIT_COMPLETED STAGE_COMPLETED WORKFLOW_COMPLETED"
    ).split()
    (approval,) = rows(out, "GATE_APPROVED")
    assert approval["Actor"] == "ada" and "User Input" not in approval
    assert rows(out, "UNIT_COMPLETED")[0]["Run floor"].startswith("GATE_REJECTED:")
    assert [row["Flywheel Task"] for row in rows(export(project) / "ledger")] == ["other"]
    assert "v1" in project.run("aidlc", "export", "--out", out, "--goal", "v2", code=2).err


def test_reviews_suspensions_and_learnings_are_exported_as_their_commands_write_them(project):
    Reviewer(project).will("correctness", reports(finding()))
    lead = ("--session", "ada")
    project.unit("a", [write("a.txt")], [{"say": "FINDING a-r1-correctness-1: fixed it"}])
    project.run("run", "a", "--worktree")
    project.run("review", "a", "--agent", "--panel", "--fix", *lead)
    project.run("suspend", "--reason", "lunch", "--until", "2999-01-01T00:00:00Z", *lead)
    project.run("resume", *lead)
    learning = "feedback add --task a --severity P1 --observed O --evidence E --ask A".split()
    project.run(*learning, "--title", "Of the tool")
    project.run(*learning, "--title", "Of the project", "--scope", "project")

    out = export(project)
    reviews = [(r["Reviewer"], r["Iteration"], r["Verdict"]) for r in rows(out, "REVIEW_COMPLETED")]
    assert sorted(reviews) == [
        ("ada:correctness", "1", "NOT-READY"),
        ("ada:correctness", "2", "READY"),
        ("ada:tests", "1", "READY"),
        ("ada:tests", "2", "READY"),
    ]
    parked, _ = rows(out, "WORKFLOW_PARKED", "WORKFLOW_UNPARKED")
    assert (parked["Reason"], parked["Until"]) == ("lunch", "2999-01-01T00:00:00Z")
    (rule,) = rows(out, "RULE_LEARNED")
    assert (rule["Candidate-ID"], rule["Heading"]) == ("L-02", "Of the project")
    assert "L-02" in project.run("feedback").out


def test_an_export_enters_no_intent_and_overwrites_no_other_row(project):
    project.unit("a")
    project.run("aidlc", "export", "--out", INTENT, code=6)
    (shard,) = export(project).rglob("*.md")
    add(shard, block("SESSION_ENDED"))
    project.run("aidlc", "export", "--out", project.scratch / "out", code=6)
