import shutil

import pytest

from tests.project import write

PASS = ("inspect", "a", "--verdict", "pass", "--session", "lead")
ATTEST = ("attest", "a", "--evidence", "ci/runs/7", "--commit")


@pytest.fixture
def worker(project):
    """The session of the agent that has just finished unit `a` in the root."""
    project.unit("a", [write("a.txt")], header="live-gate: test -f a.txt")
    project.run("run", "a")
    return project.state.unit("a").session


def test_a_worker_cannot_inspect_whatever_the_readings(project, worker):
    project.refused("T4", "inspect", "a", "--verdict", "pass", "--session", worker)
    project.refused("T4", "inspect", "a", "--verdict", "rework", "--session", worker)
    project.refused("", "inspect", "a", "--verdict", "pass", code=2)


def test_a_workers_environment_holds_no_gauge(project, worker, monkeypatch):
    monkeypatch.setenv("FLYWHEEL_ATTEMPT", f"{project.home}/runs/a.r1")
    project.refused("T4", "validate", "a")
    project.refused("T4", *PASS)
    project.refused("T4", *ATTEST, "HEAD", "--session", "lead")
    project.refused("T4", "claim-edit", "--paths", "README.md", "--session", "lead")


def test_a_pass_needs_readings_of_the_units_present_work(project, worker):
    project.refused("T3", "inspect", "unknown", *PASS[2:])
    project.refused("T3", *PASS)
    project.run("validate", "a", "--live")
    logged = ("log", "--task", "a", "--kind", "inspected", *PASS[2:])
    assert "fix: flywheel inspect a" in project.refused("T3", *logged)
    project.write({"a.txt": "changed"})
    project.refused("T3", *PASS)
    project.write({"a.txt": "x\n"})
    project.run("run", "a")
    project.refused("T3", *PASS)


def test_a_pass_may_borrow_readings_across_changes_outside_owns(project, worker):
    measured = project.run("validate", "a", "--live", "--json").json["tree"]
    project.write({"neighbour.txt": "x"})
    verdict = project.run(*PASS, "--note", "good", "--json").json
    assert verdict["note"] == f"good; reading from tree {measured} (diff outside owns)"
    project.git("gc", "-q", "--prune=now")
    project.verify()


def test_borrowed_readings_do_not_overrule_those_of_the_very_tree(project, worker):
    project.run("validate", "a", "--live")
    project.write({"stray.txt": "x"})
    project.run("validate", "a", code=5)
    assert "stray.txt" in project.refused("T3", *PASS)


def test_verify_is_inconclusive_without_the_clone_that_holds_the_trees(project, worker, clone):
    project.write({clone / "a.txt": "from the clone"})
    project.run("validate", "a", "--live", "--workdir", clone)
    project.write({clone / "neighbour.txt": "x"})
    project.run(*PASS, "--workdir", clone)
    project.verify()
    moved = shutil.move(clone, project.scratch / "moved")
    items = project.run("verify", "a", "--json", code=8).json["items"]
    assert [(i["rule"], i["pass"]) for i in items if i.get("inconclusive")] == [("T3", False)]
    project.run("verify", "a", "--workdir", moved)


def test_an_attested_commit_passes_and_verify_names_the_evidence(project, worker):
    project.commit({"a.txt": "merged"})
    commit = project.git("rev-parse", "HEAD")
    project.commit({"a.txt": "later"})
    readings = project.run(*ATTEST, commit[:8], "--session", "lead", "--json").json
    assert [(r.get("gate"), r["source"], r["commit"]) for r in readings] == [
        (gate, "external", commit) for gate in ("1", "live1", None)
    ]
    project.run(*PASS, code=6)
    assert project.run(*PASS, "--commit", commit[:8], "--json").json["commit"] == commit
    assert "attested: ci/runs/7" in project.run("verify", "a").out


def test_attest_refuses_a_worker_an_undispatched_unit_and_a_stray(project, worker):
    project.unit("b")
    project.commit({"a.txt": "x", "stray.txt": "x"})
    project.refused("T4", *ATTEST, "HEAD", "--session", worker)
    project.refused("T5", "attest", "b", *ATTEST[2:], "HEAD", "--session", "lead")
    assert "stray.txt" in project.refused("T3", *ATTEST, "HEAD", "--session", "lead")
    assert "README.md" in project.refused("T3", *ATTEST, "HEAD~", "--session", "lead")
    project.refused("T3", *ATTEST, "--all", "--session", "lead")
    project.refused("T3", *PASS, "--commit", "--all")


def test_an_attempt_that_was_logged_by_hand_can_be_judged(project, forge):
    project.unit("a")
    project.run("log", "--task", "a", "--kind", "dispatched", "--attempt", "r1")
    sent = {"attempt": "r2", "sha256": project.events("planned")[0].header.sha256}
    forge({"task": "a", "kind": "dispatched"} | sent)
    project.brief("a", gate="edited later")
    project.write({"a.txt": "x"})
    project.run("validate", "a")
    project.run(*PASS)
    project.run("verify", "a")


REWORK = {"kind": "inspected", "verdict": "rework", "persona": "inspector"}
FINDING = {"kind": "review_finding", "finding": "a-r1-1", "severity": "major", "path": "a.txt"}
READING = {"kind": "owns_checked", "persona": "supervisor"}


@pytest.mark.parametrize(
    ("rule", "events"),
    [
        ("T1", [{"kind": "dispatched", "attempt": "r1", "sha256": "0" * 64}]),
        ("T1", [{"kind": "dispatched", "attempt": "c1", "sha256": "0" * 64, "brief": "gone"}]),
        ("T3", [REWORK | {"verdict": "pass", "tree": "HEAD^{tree}"}]),
        ("T3", [READING | {"source": "external", "session": "lead"}]),
        ("T4", [{"kind": "report", "session": "s"}, REWORK | {"session": "s"}]),
        ("T4", [{"kind": "finished", "session": "s"}, READING | {"session": "s"}]),
        ("T4", [{"kind": "report", "session": "s"}, {"kind": "excepted", "session": "s"}]),
        ("T5", [{"kind": "landed", "commit": "abcdef0"}]),
        ("T5", [{"kind": "land_corrected", "session": "lead", "note": "wrong commit"}]),
        ("T8", [READING | {"persona": "inspector"}]),
        ("T8", [REWORK | {"persona": "supervisor"}]),
        ("W1", [{"kind": "started"}, {"kind": "withdrawn", "note": "no longer wanted"}]),
    ],
)
def test_each_rule_has_a_ledger_that_fails_it_alone(project, forge, rule, events):
    project.unit("a")
    forge(*(event | {"task": "a"} for event in events))
    result = project.run("verify", "--all", "--json", code=6).json
    assert not result["passed"]
    assert [item["rule"] for item in result["items"] if not item["pass"]] == [rule]


@pytest.mark.parametrize(
    ("rule", "before", "of_the_pass"), [("R1", [FINDING], {}), ("P1", [], {"panel": ["docs"]})]
)
def test_a_measured_pass_fails_a_review_rule_alone(project, forge, rule, before, of_the_pass):
    project.unit("a")
    tree = project.run("validate", "a", "--json").json["tree"]
    verdict = REWORK | {"verdict": "pass", "tree": tree} | of_the_pass
    forge(*(event | {"task": "a"} for event in [*before, verdict]))
    items = project.run("verify", "--all", "--json", code=6).json["items"]
    assert [item["rule"] for item in items if not item["pass"]] == [rule]


def test_verify_says_that_a_lost_delta_was_acknowledged(project, forge):
    project.unit("a")
    lost = {"task": "a", "attempt": "c1", "sha256": "0" * 64}
    forge(lost | {"kind": "dispatched"}, lost | {"kind": "amended", "note": "overwritten"})
    assert "acknowledged: delta for c1 not retained (overwritten)" in project.run("verify", "a").out


def test_verify_wants_a_subject_and_fails_an_unknown_one(project):
    project.run("verify", code=2)
    project.run("verify", "--all")
    assert "FAIL unknown T3" in project.run("verify", "unknown", code=6).out
