from tests.project import eventually, write
from tests.reviewing import Reviewer, finding, reports

WAVE = ("run", "a", "--land", "--review")
FIXES = [write("a.txt", "mended\n"), {"say": "FINDING a-r1-correctness-1: fixed look"}]


def test_a_blocker_is_fixed_measured_and_reviewed_again_before_it_lands(project):
    reviewer = Reviewer(project, required=True)
    reviewer.will("correctness", reports(finding()))
    project.unit("a", [write("a.txt")], FIXES)
    project.run("run", "a", "--land")

    assert project.git("show", "main:a.txt") == "mended"
    assert reviewer.calls == ["correctness"] * 2 + ["tests"] * 2
    assert "the worker says fixed: look" in reviewer.prompt("correctness", 2)
    assert [event.attempt for event in project.events("owns_checked")] == ["r1", "c1"]
    assert project.events("inspected")[0].panel == ("correctness", "tests")
    project.verify()


def test_a_finding_that_stays_open_holds_the_unit_until_it_is_dismissed(project):
    reviewer = Reviewer(project)
    reviewer.will("correctness", *[reports(finding())] * 3)
    project.unit("a")
    for _ in range(2):
        assert "--dismiss a-r3-correctness-1" in project.run(*WAVE, code=6).out
    project.run("run", "a", "--land", code=6)

    project.run("review", "a", "--dismiss", "a-r3-correctness-1", "--session", "me", "--note", "ok")
    project.run(*WAVE)
    assert reviewer.calls == ["correctness"] * 3 + ["tests"]
    assert project.status("a") == "landed"
    project.verify()


def test_a_member_that_keeps_crashing_holds_the_unit(project):
    reviewer = Reviewer(project)
    reviewer.will("tests", *["echo no; exit 1"] * 6)
    project.unit("a")
    assert "incomplete: tests crashed" in project.run(*WAVE, code=6).out
    project.run(*WAVE)
    assert reviewer.calls == ["correctness"] + ["tests"] * 7


def test_a_passed_unit_is_reviewed_before_it_lands_and_a_persons_rework_holds(project):
    reviewer = Reviewer(project, ["correctness"])
    reviewer.will("general", reports(finding("b.txt")))
    project.passed("a")
    project.passed("b")
    project.run("inspect", "b", "--verdict", "rework", "--session", "lead")
    project.run("review", "b", "--agent", "--session", "lead", code=1)
    project.run("run", "--all", "--land", "--review", code=6)
    assert reviewer.calls == ["correctness", "general"]
    assert (project.status("a"), project.status("b")) == ("landed", "needs-correction")


def test_a_killed_wave_pays_for_no_review_twice(project):
    reviewer, go = Reviewer(project), project.scratch / "go"
    reviewer.will("tests", f"until [ -e {go} ]; do sleep 0.05; done; cat a.txt && {reports()}")
    project.unit("a")
    wave = project.spawn(*WAVE)
    eventually(lambda: len(reviewer.calls) == 2 and project.events("reviewed"))
    wave.kill()
    wave.wait()
    go.touch()

    project.run(*WAVE)
    assert reviewer.calls == ["correctness", "tests"]
    assert [event.round for event in project.events("reviewed")] == [1, 1]
    project.verify()


def test_an_interrupted_review_is_no_crash(project):
    reviewer = Reviewer(project, ["tests"])
    reviewer.will("tests", "sleep 600")
    project.unit("a")
    wave = project.spawn(*WAVE)
    eventually(lambda: (reviewer.folder / "tests.1.prompt").exists())
    wave.terminate()
    wave.wait()
    assert not project.processes()

    project.run(*WAVE)
    assert [event.verdict for event in project.events("reviewed")] == ["pass"]
