import shutil
import sys

import pytest

from tests.project import write

LIB = "greet() { echo hello; }\n"


def clashing_units(project):
    """One renames a function and the other adds a caller: green alone, and no textual conflict."""
    project.commit({"lib.sh": LIB})
    project.unit(
        "rename", write("lib.sh", LIB.replace("greet", "hail")), owns="lib.sh", gate=". ./lib.sh"
    )
    project.unit(
        "caller", write("use.sh", ". ./lib.sh; greet\n"), owns="use.sh (new)", gate="sh use.sh"
    )


@pytest.mark.parametrize("project_gates", [[], ["test ! -f use.sh || sh use.sh"]])
@pytest.mark.parametrize(("first", "second"), [("rename", "caller"), ("caller", "rename")])
def test_of_two_units_that_clash_the_second_is_refused(project, first, second, project_gates):
    project.configure(review={"group_gates": project_gates})
    clashing_units(project)
    project.run("run", "--all")
    project.run("run", first, "--land")
    green = project.git("rev-parse", "main")
    assert "use.sh" in project.run("run", second, "--land", code=5).out
    assert project.git("rev-parse", "main") == green
    project.verify()


def test_a_red_batch_is_bisected(project):
    """Only the unit at fault is sent back, and no gate runs twice on a tree."""
    ran = project.scratch / "ran"
    gate = f"git rev-parse 'HEAD^{{tree}}' >> {ran}; test ! -f d.txt"
    project.configure(review={"group_gates": [gate]})
    for task in "abcdef":
        project.unit(task)
    project.run("run", "--all", "--land", "-j", 6, "--corrections", 0, code=5)
    assert project.files() == ["README.md", *(f"{task}.txt" for task in "abcef")]
    trees = ran.read_text().split()
    assert len(trees) == len(set(trees))
    for commit in project.git("reflog", "--format=%H", "main").split():
        assert "d.txt" not in project.files(commit)
    project.verify()


@pytest.mark.parametrize(
    ("resolution", "code"), [(write("README.md", "both"), 0), ({"say": "?"}, 5)]
)
def test_a_conflict_goes_back_with_its_markers_and_none_can_land(project, resolution, code):
    project.unit("a", [write("README.md", "theirs\n")], [resolution], owns="README.md")
    project.run("run", "--all")
    project.commit({"README.md": "ours\n"})
    project.run("run", "--all", "--land", code=code)
    assert "README.md" in project.agent.calls()[1].prompt
    assert project.git("show", "main:README.md") == ("ours" if code else "both")
    project.verify()


@pytest.mark.parametrize(
    "stray",
    [
        "echo x > other.txt",
        "echo x >> README.md",
        "rm README.md",
        "chmod +x README.md",
        "mv README.md a2.txt",
        "ln -s a.txt link",
        "echo x > other.txt; $GIT add -A; $GIT commit -qm sneak",
        "$GIT update-index --skip-worktree README.md; echo x >> README.md",
        "$GIT update-index --assume-unchanged README.md; echo x >> README.md",
        "$GIT init -q nested",
        pytest.param(
            "echo x > \"$(printf 'odd\\377\\nname')\"",
            marks=pytest.mark.skipif(sys.platform == "darwin", reason="its file names are UTF-8"),
        ),
    ],
)
def test_a_change_outside_the_owns_is_refused(project, stray):
    project.unit("a", write("a.txt"), {"shell": stray.replace("$GIT", shutil.which("git"))})
    assert "outside its owns" in project.run("run", "--all", "--land", code=5).out
    assert project.files() == ["README.md"]


def test_an_agent_cannot_land_a_change_to_the_config(project):
    project.git("add", ".flywheel")
    project.git("commit", "-qm", "Add flywheel")
    project.unit("a", write("a.txt"), write(".flywheel/config.json", "{}"))
    project.run("run", "--all", "--land")
    assert project.git("show", "--name-only", "--format=", "main") == "a.txt"


def test_a_stale_index_lock_does_not_stop_the_attempt_commit(project):
    lock = {"shell": 'touch "$(git rev-parse --git-dir)/index.lock"'}
    project.unit("a", write("a.txt"), lock)
    project.unit("b", needs="a")
    project.run("run", "--all", "--land", "-j", 1)
    assert project.files(project.events("finished")[0].commit) == ["README.md", "a.txt"]


def test_a_target_checked_out_elsewhere_and_a_leftover_branch(project):
    """Only this run's commits land, through that checkout, and the old branch is not lost."""
    project.git("switch", "-qc", "fw/a")
    project.commit({"leftover.txt": "old"})
    leftover = project.git("rev-parse", "HEAD")
    project.git("switch", "-qc", "elsewhere", "main")
    other = project.scratch / "other"
    project.git("worktree", "add", "-q", str(other), "main")
    project.configure(integration={"branch": "main"})
    project.unit("a")
    project.run("run", "--all", "--land")
    assert project.files() == ["README.md", "a.txt"]
    assert project.events("landed")[0].commit == project.git("rev-parse", "main")
    assert project.git("status", "--porcelain", cwd=other) == ""
    assert project.git("for-each-ref", "--contains", leftover)


def test_many_trees_at_once_from_a_remote_base_with_the_config_locked(project):
    project.git("update-ref", "refs/remotes/origin/main", "main")
    project.git("config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")
    tasks = [f"t{n:02}" for n in range(32)]
    for task in tasks:
        project.brief(task)
    project.run("plan", ".flywheel/briefs")
    (project.root / ".git/config.lock").touch()
    project.run("run", "--all", "-j", 32, "--base", "origin/main")
    branches = project.git("branch", "--format=%(refname:short)").split()
    assert branches == [*(f"fw/{task}" for task in tasks), "main"]
    assert len({event.workdir for event in project.events("dispatched")}) == 32


@pytest.mark.parametrize("is_ignored", [False, True])
def test_the_users_uncommitted_file_holds_only_the_unit_that_would_overwrite_it(
    project, is_ignored
):
    project.unit("a")
    project.unit("b")
    project.run("run", "--all")
    project.write({"a.txt": "mine"} | ({".gitignore": "a.txt\n"} if is_ignored else {}))
    project.run("run", "--all", "--land", code=6)
    assert (project.root / "a.txt").read_text() == "mine"
    assert project.files() == ["README.md", "b.txt"]


def test_a_commit_made_during_the_queues_gates_is_measured_too(project):
    once = project.scratch / "once"
    interfere = f"git -C {project.root} commit -q --allow-empty -m Meanwhile && touch {once}"
    project.configure(review={"group_gates": [f"test ! -f a.txt -o -f {once} || ({interfere})"]})
    project.unit("a")
    project.run("run", "--all", "--land")
    assert project.git("log", "-2", "--format=%s") == "Do a\nMeanwhile"


def test_by_hand_from_run_to_land(project):
    project.unit("a", {"say": "PLAN order: write"}, write("a.txt"))
    project.run("run", "a", "--worktree")
    assert (project.home / "worktrees/a/a.txt").exists()
    assert "T5" in project.run("land", "a", "--merge", code=6).err
    pass_it = ("inspect", "a", "--verdict", "pass", "--session")
    assert "T3" in project.run(*pass_it, "lead", code=6).err
    project.run("validate", "a", cwd=project.tree("a"))
    assert "T4" in project.run(*pass_it, project.agent.calls()[0].session, code=6).err
    project.run(*pass_it, "lead")

    (project.tree("a") / "a.txt").write_text("changed since")
    assert "T3" in project.run("land", "a", "--merge", code=6).err
    (project.tree("a") / "a.txt").write_text("x\n")
    project.run("land", "a", "--merge")
    project.run("land", "a", "--merge")
    assert len(project.events("landed")) == 1
    project.verify()


def test_landing_by_hand_keeps_untriaged_signals(project):
    project.unit("a", {"deny": "git commit"}, write("a.txt"))
    project.run("run", "a", "-j", 1)
    project.run("inspect", "a", "--verdict", "pass", "--session", "lead")
    assert "T9" in project.run("land", "a", "--merge", code=6).err
    project.run("land", "a", "--merge", "--allow-untriaged", "harmless")
    assert project.events("allow_untriaged")[0].note == "harmless"


def test_the_queue_names_the_one_gate_that_changed_a_file(project):
    only_in_the_queue = 'test "$FLYWHEEL_SLOT" != 0 || echo x >> README.md'
    project.unit("a", gate=["true", only_in_the_queue, "test -s a.txt"])
    project.run("run", "--all", "--land", "--corrections", 0, code=5)
    readings = [e for e in project.events("validated") if e.task.startswith("group:")]
    assert [(e.command, e.reason) for e in readings] == [
        ("true", ""),
        (only_in_the_queue, "changed-files"),
    ]
    assert project.files() == ["README.md"]
