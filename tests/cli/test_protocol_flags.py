"""The protocol's flags that no larger scene has a use for."""

import json

import pytest

from tests.factory.operate.scenes import running
from tests.ledgers import night, write_ledger
from tests.project import write
from tests.reviewing import Reviewer, finding, reports

LEAD = ("--session", "lead")


def test_init_takes_a_model_and_its_variant_and_may_ignore_the_status_page(project):
    init = ("init", "--force", "--ignore", "--model", "big", "--variant", "high")
    assert "flywheel config set workers.default.model big" in project.run(*init).err
    (project.home / "config.json").unlink()
    assert "was kept" not in project.run(*init).err
    [worker] = project.run("config", "show").json["workers"]
    assert (worker["model"], worker["variant"]) == ("big", "high")
    assert project.git("check-ignore", "flywheel.md") == "flywheel.md"


def test_log_records_an_exit_status_even_of_zero(project):
    project.run("log", "--kind", "note", "--note", "it ran", "--rc", 0)
    assert project.events()[-1].rc == 0


def test_a_review_takes_its_rounds_number_and_a_hand_verdicts_model(project):
    Reviewer(project).will("general", reports(finding()))
    project.unit("a")
    project.write({"a.txt": "x\n"})
    project.run("review", "a", "--agent", "--round", 7, *LEAD, code=1)
    assert project.events("review_finding")[0].finding == "a-r7-1"
    project.run("review", "a", "--verdict", "correct", "--model", "ada", *LEAD)
    assert project.events("reviewed")[-1].model == "ada"


@pytest.mark.slow
def test_the_fixer_may_be_another_worker(project):
    Reviewer(project).will("general", reports(finding()))
    workers = project.run("config", "show").json["workers"]
    project.configure(workers=[*workers, project.agent.worker(name="mender")])
    project.unit("a", [write("a.txt")], [{"say": "FINDING a-r1-1: fixed yes"}])
    project.run("run", "a")
    project.run("review", "a", "--agent", "--fix", "--fix-worker", "mender", *LEAD)
    assert [event.worker for event in project.events("dispatched")] == ["default", "mender"]


def test_a_calibration_reviews_a_sample_of_what_left_another_branch(project):
    reviewer = Reviewer(project)
    project.git("branch", "trunk")
    for name in ("a.txt", "b.txt", "c.txt"):
        project.commit({name: "x\n"})
    cases = [{"commit": commit, "file": "a.txt"} for commit in ("HEAD", "HEAD~")]
    project.write({"cases.json": json.dumps(cases)})
    project.run("review", "calibrate", "--cases", "cases.json", "--sample", 1, "--main", "trunk")
    assert reviewer.calls == ["general"]
    assert "+++ b/a.txt" in reviewer.prompt("general")


def test_a_seed_draws_the_same_sample_of_units_again(project):
    write_ledger(project.home, night(30))
    first, again, other = (
        project.run("audit", "--sample", 0.3, "--list", "--seed", seed).out for seed in (1, 1, 2)
    )
    assert first == again != other


def test_a_release_is_audited_since_any_tag_and_against_any_notes(project):
    def failed(*flags):
        project.run("audit", "--release", "3.0", *LEAD, *flags, code=None)
        return [check for check in project.events()[-1].checks if check.endswith("=fail")]

    project.git("tag", "v1.0")
    project.commit({"a.txt": "x"}, "feat: add sync (#7)")
    project.git("tag", "v2.0")
    project.commit({"CHANGELOG.md": "## 3.0\n\n- Small things\n"})
    project.git("tag", "v3.0")
    project.write({"notes.md": "New: `repo sync`\n"})
    assert failed() == []
    assert failed("--prev", "1.0") == ["changelog=fail"]
    assert failed("--notes", "notes.md") == ["docs=fail"]


@pytest.mark.slow
def test_a_thaw_may_leave_the_stopped_units_as_they_are(project):
    run = running(project, "a")
    project.run("suspend", "--stop", *LEAD)
    assert run.wait() == 6
    assert "resumed a" not in project.run("resume", "--no-redispatch", *LEAD).out
    assert "flywheel run a --resume" in project.run("recover").out


def test_the_page_of_learnings_can_be_made_again(project):
    project.unit("a")
    learning = "--severity P1 --title Slow --observed O --evidence E --ask A".split()
    project.run("feedback", "add", "--task", "a", *learning)
    page = project.home / "learnings.md"
    made = page.read_text()
    page.unlink()
    project.run("feedback", "regen")
    assert page.read_text() == made
