"""`ship` with the real gh and a real remote."""

import signal
import subprocess
import sys

import pytest

from tests.project import write
from tests.shipping.hub import run

pytestmark = pytest.mark.real

STEPS = "preflight commit merge-base gates push pr ci merge landed closed".split()
QUICKLY = ("--poll", "1ms")


def ship(project, *flags, code=0):
    return project.run("ship", "a", *QUICKLY, *flags, code=code)


def steps(project):
    return [(event.step, event.result) for event in project.events("shipped")]


def move_main(project, hub, files):
    """Someone else's commit reaches the remote."""
    other = project.scratch / "other"
    if not other.exists():
        project.git("clone", "-q", str(hub.bare), str(other))
    project.git("pull", "-q", "--ff-only", cwd=other)
    for name, content in files.items():
        (other / name).write_text(content)
    project.git("add", "-A", cwd=other)
    project.git("-c", "user.name=Bo", "-c", "user.email=b@x", "commit", "-qm", "Other", cwd=other)
    project.git("push", "-q", cwd=other)


def on_main(hub):
    return hub.git("ls-tree", "--name-only", "main").split()


@pytest.fixture
def passed(project, hub):
    project.passed("a", gate="test ! -e poison")


def test_a_unit_goes_through_every_step_and_is_signed(project, hub, passed):
    hub.polls = [[], [run("test", None)], [run("test"), run("docs", "skipped")]]
    report = ship(project, "--json").json

    assert steps(project) == [(s, "skip" if s in ("commit", "closed") else "ok") for s in STEPS]
    assert [row["step"] for row in report["steps"]] == STEPS
    [landed], [pull] = project.events("landed"), hub.pulls
    assert landed.commit == hub.git("rev-parse", "main")
    assert landed.tree == project.events(task=landed.batch)[-1].tree
    signature = "Flywheel-Task: a\nShipped-by: flywheel 0.1.0 (unit a, attempt r1, 1/1 gates)"
    assert hub.git("log", "-1", "--format=%B", "main") == f"Do a (#1)\n\n{signature}"
    assert hub.git("log", "-1", "--format=%B", "fw/a") == f"a ship\n\n{signature}"
    assert pull["body"].endswith("· unit a · 1/1 gates · 0 correction(s)\n")

    before = project.events()
    ship(project)
    assert project.events() == before
    project.verify()


# The ledger's own append is wrapped, so that the kill falls exactly before or after an event.
KILLER = """
import os, signal, sys
from flywheel.cli import main
from flywheel.ledger.writer import Ledger

append, (when, step, *words) = Ledger.append, sys.argv[1:]

async def append_and_die(self, *events, **options):
    fatal = any(event.step == step for event in events)
    if not (fatal and when == "before"):
        await append(self, *events, **options)
    if fatal:
        os.kill(os.getpid(), signal.SIGKILL)

Ledger.append = append_and_die
sys.exit(main(words))
"""


@pytest.mark.parametrize("when", ["before", "after"])
def test_killed_at_each_step_it_ends_with_one_pull_request_and_one_landing(
    project, hub, passed, when
):
    """`before` is the harder case: the step has had its effect, and the ledger does not know."""
    move_main(project, hub, {"other.txt": "x\n"})
    for step in STEPS:
        command = [sys.executable, "-c", KILLER, when, step, "ship", "a", *QUICKLY]
        done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
        assert done.returncode == -signal.SIGKILL, (step, done.stdout, done.stderr)
    ship(project)

    assert len(hub.pulls) == len(project.events("landed")) == 1
    assert [step for step, _ in steps(project)] == STEPS
    assert hub.git("rev-list", "--count", "main") == "3"
    project.verify()


def test_a_502_that_hides_a_success_makes_nothing_twice(project, hub, passed):
    hub.falter = ["POST pulls", "GET check-runs", "PUT merge"]
    ship(project)
    assert not hub.falter
    assert len(hub.pulls) == 1
    assert hub.git("rev-list", "--count", "main") == "2"


def test_a_failed_check_on_a_later_page_stops_it_until_that_passes(project, hub, passed):
    many = [run(f"shard {n}") for n in range(205)]
    hub.polls = [[*many, run("last", "failure")]]
    assert "checks failed: last" in ship(project, code=5).err
    assert steps(project)[-1] == ("ci", "fail")

    hub.polls, hub.statuses = [many], [{"context": "legacy", "state": "error"}]
    assert "checks failed: legacy" in ship(project, code=5).err
    assert on_main(hub) == ["README.md"]

    ship(project, "--ignore-check", "legacy")
    assert len(hub.pulls) == 1


def test_required_checks_must_appear_and_succeed(project, hub, passed):
    project.configure(ship={"required_checks": ["test", "legacy"]})
    assert "waiting for legacy" in ship(project, "--ci-timeout", "0s", code=5).err
    hub.polls, hub.statuses = (
        [[run("test", "skipped")]],
        [{"context": "legacy", "state": "success"}],
    )
    assert "required-check-skipped: test" in ship(project, code=5).err
    hub.polls = [[run("test")]]
    ship(project)


def test_checks_are_inferred_from_the_last_three_merges(project, hub, passed):
    for year, names in enumerate(["old", "test lint once", "test lint", "lint test"]):
        pull = hub.add_pull("x", state="closed", merged_at=f"202{year}-01-01T00:00:00Z")
        hub.past_runs[pull["head"]["sha"]] = [run(name) for name in names.split()]
    assert "waiting for lint\n" in ship(project, "--ci-timeout", "0s", code=5).err
    hub.polls = [[run("test"), run("lint", "skipped")]]
    ship(project)


def test_a_check_that_appears_late_is_waited_for(project, hub, passed):
    hub.polls = [[run("a")], [run("a"), run("b")], [run("a"), run("b"), run("c", "timed_out")]]
    assert "checks failed: c" in ship(project, code=5).err


def test_it_measures_again_when_the_base_moves(project, hub, passed):
    moves = ["1.txt", "2.txt"]
    hub.on_poll = lambda: moves and move_main(project, hub, {moves.pop(): "x\n"})
    assert "requeue" in ship(project, "--requeue", "0", code=5).err

    moves.append("3.txt")
    ship(project)
    [landed] = project.events("landed")
    assert on_main(hub) == ["1.txt", "2.txt", "3.txt", "README.md", "a.txt"]
    assert project.events(task=landed.batch)[-1].tree == hub.git("rev-parse", "main^{tree}")
    assert steps(project).count(("gates", "ok")) == 3
    assert len(hub.pulls) == 1


def test_gates_that_fail_on_the_new_base_push_nothing(project, hub, passed):
    move_main(project, hub, {"poison": "x\n"})
    ship(project, code=5)
    assert steps(project)[-1] == ("gates", "fail")
    assert not hub.git("branch", "--list", "fw/a")


def test_a_conflict_goes_back_to_the_agent(project, hub, passed):
    move_main(project, hub, {"a.txt": "theirs\n"})
    assert "--resume --delta" in ship(project, code=1).err
    assert "<<<<<<<" in (project.tree("a") / "a.txt").read_text()
    assert not hub.pulls


def test_local_commits_that_are_not_the_units_stay_local(project, hub):
    project.commit({"private.txt": "x\n"})
    project.passed("a")
    ship(project)
    assert "private.txt" not in hub.git("log", "--all", "--name-only")


def test_a_unit_that_ran_in_the_checkout_ships_and_leaves_it_alone(project, hub):
    project.passed("a", worktree=False)
    before = project.git("status", "--porcelain"), project.git("rev-parse", "HEAD")
    ship(project)
    assert "a.txt" in on_main(hub)
    assert (project.git("status", "--porcelain"), project.git("rev-parse", "HEAD")) == before


def test_a_unit_ships_from_a_clone_of_its_own(project, hub):
    clone = project.scratch / "clone"
    project.git("clone", "-q", ".", str(clone))
    project.passed("a", worktree=False)
    (project.root / "a.txt").rename(clone / "a.txt")
    ship(project, "--workdir", clone)
    assert "a.txt" in on_main(hub)
    project.verify()


def test_a_merge_by_a_person_is_recorded(project, hub, passed):
    project.write({"body.md": "Mine\n"})
    words = ("--title", "-t", "--body-file", "body.md", "--message", "Add a")
    ship(project, "--no-merge", "--no-signature", *words)
    assert hub.git("log", "-1", "--format=%s", "fw/a") == "Add a"
    assert project.status("a") == "passed"
    assert (hub.pulls[0]["title"], hub.pulls[0]["body"]) == ("-t", "Mine\n")
    assert "Shipped-by" not in hub.git("log", "fw/a")

    move_main(project, hub, {"other.txt": "x\n"})
    commit = hub.squash(hub.pulls[0])
    assert "did not measure" in ship(project).err
    assert [(e.commit, e.batch) for e in project.events("landed")] == [(commit, "")]
    project.verify()


def test_a_merge_that_github_refuses_says_why(project, hub, passed):
    hub.refuses_merges = "At least 1 approving review is required"
    assert hub.refuses_merges in ship(project, code=1).err
    assert project.status("a") == "passed"


def test_someone_elses_commits_on_the_branch_are_not_overwritten(project, hub, passed):
    theirs = hub.git("commit-tree", "main^{tree}", "-p", "main", "-m", "Theirs")
    hub.git("branch", "fw/a", theirs)
    assert "not the unit's" in ship(project, code=6).err
    assert hub.git("rev-parse", "fw/a") == theirs


@pytest.mark.parametrize("flag", ["--remote", "--integration", "--repo", "--workdir"])
def test_a_value_with_a_dash_is_no_option(project, hub, passed, flag):
    before = project.events()
    result = ship(project, flag, "--version", code=None)
    assert result.code
    assert "--version" in result.err
    assert project.events() == before


def test_a_wave_ships_needs_first_and_reconciles_conflicts(project, hub):
    project.unit("a")
    project.unit("b", needs="a", gate="test -e a.txt")
    project.unit("c", [write("c.txt")], [write("c.txt", "both\n")], needs="b")
    moves = [{"c.txt": "theirs\n"}]

    def clash_with_c():
        if len(hub.pulls) == 3 and moves:
            move_main(project, hub, moves.pop())

    hub.on_poll = clash_with_c
    local = project.git("rev-parse", "main")
    out = project.run("run", "--all", "--ship", *QUICKLY).out

    assert "3 of 3 landed on origin/main" in out
    assert [pull["head"]["ref"] for pull in hub.pulls] == ["fw/a", "fw/b", "fw/c"]
    assert hub.git("show", "main:c.txt") == "both"
    assert project.git("rev-parse", "main") == local
    project.verify()


def test_a_failed_audit_keeps_an_open_pull_request_from_merging(project, hub):
    broken = project.scratch / "broken"
    project.configure(audit={"first_article": True})
    project.passed("a", gate=f"test ! -e {broken}")
    assert "rule T7" in project.run("run", "a", "--ship", *QUICKLY, code=6).out
    project.run("audit", "a", "--session", "qa")
    ship(project, "--no-merge")
    broken.touch()
    project.run("audit", "a", "--session", "qa", code=5)
    project.refused("T7", "ship", "a", *QUICKLY)
    assert on_main(hub) == ["README.md"]
