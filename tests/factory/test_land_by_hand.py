"""`land --commit` and its kin, stacked units, and what `ship` refuses before it reaches out."""

import pytest

from flywheel.repo import Gh
from flywheel.repo.github import GitHub
from tests.project import write

LEAD = ("--session", "lead")
NOWHERE = "1234567"


def squash(project, task):
    project.git("merge", "-q", "--squash", f"fw/{task}")
    project.git("commit", "-qm", f"Do {task}\n\nFlywheel-Task: {task}")
    return project.git("rev-parse", "HEAD")


def pass_again(project, task):
    project.run("validate", task)
    project.run("inspect", task, "--verdict", "pass", *LEAD)


def test_the_commit_must_be_on_the_branch_and_hold_the_units_work(project):
    project.passed("a")
    land = ("land", "a", "--commit")
    assert "is not on main" in project.refused("T5", *land, project.git("rev-parse", "fw/a"))
    assert '"Change files" changes no file of a' in project.refused("T5", *land, "main")
    assert "git fetch" in project.refused("", *land, NOWHERE, code=8)
    project.refused("", *land, "--all", code=2)
    project.refused("T5", "land", "nobody", "--commit", NOWHERE)

    commit = squash(project, "a")
    project.run(*land, commit[:8], "--by-lead", "--reason", "a typo", "--note", "see #3")
    [landed] = project.events("landed")
    assert (landed.commit, landed.tree) == (commit, project.git("rev-parse", "main^{tree}"))
    assert (landed.lead_implemented, landed.note) == (True, "lead-implemented: a typo; see #3")
    assert not (project.home / "worktrees/a").is_symlink()

    project.refused("", *land, commit[:7], code=0)
    assert "--correct" in project.refused("T5", *land, "main^")
    project.verify()


def test_the_integration_branch_may_have_any_name_and_be_on_any_remote(project):
    project.passed("a")
    project.git("branch", "-m", "trunk")
    project.git("branch", "main/old", "fw/a")
    assert "integration.branch" in project.refused("", "land", "a", "--commit", "fw/a", code=8)
    assert "integration.branch" in project.refused("", "rebase", "a", code=1)

    project.run("config", "set", "integration.branch", "trunk")
    project.refused("T5", "land", "a", "--commit", "fw/a")
    project.git("update-ref", "refs/remotes/upstream/trunk", "fw/a")
    project.run("land", "a", "--commit", "fw/a")


def test_an_exception_stands_in_for_a_pass_but_not_for_triage(project):
    project.unit("a")
    project.run("run", "a", "--worktree")
    land = ("land", "a", "--commit", squash(project, "a"))
    excepted = (*land, "--exception", "tried on the device")
    allowed = ("--allow-untriaged", "harmless")
    project.refused("T5", *land)
    project.refused("T9", *excepted, *LEAD)
    project.refused("T4", *excepted, *allowed, "--session", project.state.unit("a").session)

    project.run(*excepted, *allowed, *LEAD)
    exception, allowance, landed = project.events()[-3:]
    assert (exception.kind, exception.reason, exception.session) == ("excepted", "finished", "lead")
    assert (allowance.kind, allowance.signals) == ("allow_untriaged", ("no-plan",))
    assert exception.commit == allowance.commit == landed.commit
    project.verify()


def test_no_exception_lands_a_unit_whose_agent_is_running(project):
    project.unit("a")
    project.run("log", "--task", "a", "--kind", "started", "--session", "worker")
    project.commit({"a.txt": "x\n"})
    project.refused("T5", "land", "a", "--commit", "main", "--exception", "seen", *LEAD)
    project.refused("in-flight", "rebase", "a")


def test_a_wrong_landing_is_superseded(project):
    project.passed("a")
    wrong = squash(project, "a")
    project.commit({"a.txt": "better\n"})
    right = project.git("rev-parse", "HEAD")
    correct = ("land", "a", "--reason", "mixed up", *LEAD, "--correct")
    project.refused("T5", *correct, right)

    project.run("land", "a", "--commit", wrong)
    for bad in (wrong[:7], "--all", "main~2", "fw/a"):
        project.refused("T5", *correct, bad)
    project.refused("", *correct, NOWHERE, code=8)
    project.refused("T4", *correct, right, "--session", project.state.unit("a").session)

    project.run(*correct, right)
    assert [(e.commit, e.note) for e in project.events("land_corrected")] == [(right, "mixed up")]
    project.refused("", "land", "a", "--commit", right, code=0)
    project.refused("T5", "land", "a", "--commit", wrong)
    project.verify()


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--commit=",
        "--merge --commit main",
        "--merge --exception e --session s",
        "--commit main --onto main",
        "--commit main --exception e",
        "--commit main --by-lead",
        "--commit main --reason r",
        "--correct main --reason r",
        "--correct main --session s",
        "--correct main --reason r --session s --note n",
        "--correct main --reason r --session s --allow-untriaged r",
    ],
)
def test_flags_that_do_not_go_together(project, flags):
    project.refused("", "land", "a", *flags.split(), code=2)


@pytest.mark.parametrize("keeps_its_branch", [True, False])
def test_a_stacked_unit_is_rebased_before_it_lands(project, keeps_its_branch):
    project.passed("a")
    project.passed("b", needs="a", flags=("--base", "fw/a"))
    project.refused("land", "land", "b", "--commit", "fw/b")
    if keeps_its_branch:
        project.run("land", "a", "--commit", squash(project, "a"))
    else:
        project.run("land", "a", "--merge")
    assert "flywheel rebase b" in project.refused("stacked", "land", "b", "--commit", "fw/b")
    project.run("validate", "b")
    assert "(unit a) was squash-merged" in project.events("owns_checked")[-1].note

    project.run("rebase", "b")
    [rebased] = project.events("rebased")
    assert rebased.base == project.git("rev-parse", "main") == project.git("rev-parse", "fw/b^")
    project.refused("T3", "land", "b", "--merge")
    pass_again(project, "b")
    project.run("land", "b", "--commit", squash(project, "b"))
    project.verify()


def test_a_rebase_keeps_uncommitted_files_and_sets_the_tree_up_again(project):
    project.passed("a")
    tree = project.tree("a")
    (tree / "a.txt").write_text("edited\n")
    (tree / "notes.txt").write_text("mine\n")
    project.commit({"new.txt": "x\n"})
    project.configure(worktree={"setup": "test -e new.txt && exit 3"})

    assert "exit 3" in project.run("rebase", "a", code=1).err
    assert [event.kind for event in project.events()[-2:]] == ["rebased", "worktree_setup"]
    assert project.git("show", "fw/a:a.txt") == "edited"
    assert project.git("status", "--porcelain", cwd=tree) == "?? notes.txt"
    project.refused("", "rebase", "a", code=0)


def test_a_rebase_that_cannot_be_done_changes_nothing(project):
    project.passed("a")
    project.commit({"a.txt": "theirs\n"})
    assert "in a.txt" in project.refused("", "rebase", "a", code=1)
    assert "names no commit" in project.refused("", "rebase", "a", "--onto", "--root", code=1)
    assert (project.tree("a") / "a.txt").read_text() == "x\n"
    project.unit("b")
    project.refused("workdir", "rebase", "b")


def test_a_rebase_by_hand_is_not_replayed(project):
    project.passed("a")
    project.commit({"other.txt": "1\n"})
    project.git("rebase", "-q", "main", cwd=project.tree("a"))
    project.commit({"other.txt": "2\n"})
    project.run("rebase", "a")
    assert "rebased outside flywheel" in project.events("rebased")[0].note
    assert project.git("diff", "--name-only", "main", "fw/a") == "a.txt"


def test_ship_refuses_what_could_not_land(project):
    project.unit("a")
    project.refused("T5", "ship", "a")
    project.passed("a", write("a.txt"))
    project.refused("T9", "ship", "a")
    allowed = ("--allow-untriaged", "harmless")
    assert "no remote" in project.refused("", "ship", "a", *allowed, code=1)
    (project.tree("a") / "a.txt").write_text("edited\n")
    project.refused("T3", "ship", "a", *allowed)
    project.refused("log", "log", "--task", "a", "--kind", "shipped")


@pytest.mark.parametrize(
    "words", ["land a --commit main", "land a --correct main --reason r", "rebase a", "ship a"]
)
def test_a_worker_may_do_none_of_this(project, monkeypatch, words):
    monkeypatch.setenv("FLYWHEEL_SESSION", "lead")
    monkeypatch.setenv("FLYWHEEL_ATTEMPT", str(project.home / "runs/a.r1"))
    project.refused("T4", *words.split())


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("o/r.js", ("", "o/r.js")),
        ("ghe.example/o/r", ("ghe.example", "o/r")),
        ("https://u:token@ghe.example/o/r.git/", ("ghe.example", "o/r")),
        ("https://ghe.example/o/r/issues/7", ("ghe.example", "o/r")),
        ("git@ghe.example:o/.github.git", ("ghe.example", "o/.github")),
        ("ssh://git@ghe.example:22/o/r", ("ghe.example", "o/r")),
        ("git@work:o/r.git", ("", "o/r")),
        ("/srv/git/r.git", None),
        ("../r.git", None),
        ("o/..", None),
        ("-o/r", None),
    ],
)
def test_a_repository_is_read_from_its_location(tmp_path, location, expected):
    github = GitHub.at(Gh(tmp_path), location)
    assert (github and (github.host, github.slug)) == expected
