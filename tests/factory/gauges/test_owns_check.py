import pytest

from tests.project import write


def check(project, task="a", code=0):
    project.run("validate", task, code=code)
    return project.events("owns_checked", task)[-1]


def ran(project, task="a", *steps, flags=(), **header):
    project.unit(task, [write(f"{task}.txt"), *steps], **header)
    project.run("run", task, *flags)


def claim(project, paths, *more):
    project.run("claim-edit", "--paths", paths, "--session", "lead", *more)


def test_what_was_dirty_at_dispatch_is_excused_until_it_changes(project):
    project.write({"notes.txt": "mine"})
    ran(project)
    assert check(project).baselined == ("notes.txt",)
    project.write({"notes.txt": "changed"})
    assert check(project, code=5).outside == ("notes.txt",)


def test_a_neighbour_answers_for_its_files_while_it_is_in_flight(project):
    ran(project)
    ran(project, "b")
    assert "a owns: attributed b.txt -> b" in project.run("validate", "a").out
    project.run("inspect", "b", "--verdict", "scrap", "--session", "lead")
    assert check(project, code=5).outside == ("b.txt",)


def test_a_unit_in_another_tree_answers_for_nothing_here(project):
    ran(project, "b", flags=["--worktree"])
    ran(project, "a", write("b.txt"))
    assert check(project, code=5).outside == ("b.txt",)


def test_commits_of_the_integration_branch_are_not_the_units(project):
    ran(project)
    project.commit({"lead.txt": "later"})
    assert check(project).outside == ()
    (project.root / "lead.txt").unlink()
    assert check(project, code=5).outside == ("lead.txt",)


@pytest.mark.parametrize("branch", ["main", "topic"])
def test_committing_a_stray_does_not_hide_it(project, branch):
    project.git("checkout", "-qB", branch)
    ran(project, "a", write("stray.txt"))
    project.commit({"stray.txt": "x\n"})
    assert check(project, code=5).outside == ("stray.txt",)


def test_other_units_commits_and_merged_branches_are_not_the_units(project):
    project.git("checkout", "-qb", "side")
    project.commit({"side.txt": "x"})
    project.git("checkout", "-qb", "topic", "main")
    ran(project)
    project.commit({"b.txt": "x"}, "B\n\nFlywheel-Task: b")
    project.git("merge", "-q", "--no-commit", "side")
    project.commit({"slipped-in.txt": "x"}, "Merge")
    assert check(project, code=5).outside == ("slipped-in.txt",)


def test_a_rebase_by_hand_is_noticed_and_not_charged(project):
    ran(project, flags=["--worktree"])
    project.commit({"lead.txt": "later"})
    project.git("rebase", "-q", "main", cwd=project.tree("a"))
    fork = project.git("rev-parse", "main")
    assert (
        f"branch forks from {fork[:7]}" in project.run("validate", "a", "--json").json["base_drift"]
    )
    project.run("log", "--task", "a", "--kind", "rebased", "--base", fork, "--note", "by hand")
    assert not project.run("validate", "a", "--json").json["base_drift"]


def test_what_the_attempt_commit_left_out_fails_whoever_claims_it(project):
    ran(project, "a", write("stray.txt"), flags=["--worktree"])
    claim(project, "stray.txt", "--worktree", project.tree("a"))
    left_out = "left uncommitted by the attempt commit: stray.txt"
    assert check(project, code=5).outside == (left_out,)
    assert "outside its owns: stray.txt" in project.run("explain", "a").out
    (project.tree("a") / "stray.txt").unlink()
    check(project)


def test_churn_is_labelled_and_still_outside(project):
    project.commit(dict.fromkeys(["crlf", "spaces", "real", "mode"], "one two\n"))
    ran(project)
    project.write({"crlf": "one two\r\n", "spaces": "\n one  two\n", "real": "three\r\n"})
    (project.root / "mode").chmod(0o755)
    reading = check(project, code=5)
    assert reading.outside == ("crlf", "mode", "real", "spaces")
    assert reading.churn == {"crlf": "line endings only", "spaces": "whitespace only"}


def test_an_owned_file_that_git_ignores_is_named(project):
    project.commit({".gitignore": "*.gen\n"})
    ran(project, "a", write("out/x.gen"), owns="a.txt (new), out/ (new), README.md")
    assert check(project).ignored == ("out/x.gen",)


def test_a_claim_covers_one_content_of_one_file(project):
    ran(project)
    project.write({"lead.txt": "mine"})
    (project.root / "README.md").unlink()
    check(project, code=5)
    claim(project, "./lead.txt, README.md")
    assert check(project).attributed == ("README.md -> lead lead", "lead.txt -> lead lead")
    assert project.events("owns_checked")[0].outside == ("README.md", "lead.txt")
    project.write({"lead.txt": "changed", "README.md": "back"})
    assert check(project, code=5).outside == ("README.md", "lead.txt")


def test_a_claim_of_a_worker_of_the_future_or_for_another_tree_covers_nothing(
    project, forge, clone
):
    ran(project, "a", write("stray.txt"))
    worker = project.state.unit("a").session
    project.run("claim-edit", "--paths", "stray.txt", "--session", worker)
    project.write({clone / "stray.txt": "x\n"})
    claim(project, "stray.txt", "--worktree", clone)
    bound = project.events("lead_edit")[0].baseline
    event = {"kind": "lead_edit", "session": "lead", "owns": ("stray.txt",)}
    forge(event, event | {"baseline": bound, "ts": "2200-01-01T00:00:00Z"})
    assert check(project, code=5).outside == ("stray.txt",)


@pytest.mark.parametrize("path", ["*.md", "a?", "[ab]", "src/", ".flywheel", "../x", ".", ","])
def test_only_files_of_the_tree_can_be_claimed(project, path):
    project.refused("", "claim-edit", "--paths", path, "--session", "lead", code=2)


def test_a_write_into_a_sibling_worktree_is_outside_until_it_is_claimed(project):
    sibling = project.scratch / "sibling"
    project.git("worktree", "add", "-q", str(sibling))
    project.write({sibling / "theirs.txt": "another session's"})
    ran(project, "a", write(f"{sibling}/x.txt"), write(f"{project.scratch}/scratch.txt"))
    assert check(project, code=5).outside == (f"{sibling}: x.txt",)
    claim(project, "x.txt", "--worktree", sibling)
    assert check(project).attributed == (f"{sibling}: x.txt -> lead lead",)


def test_a_siblings_unit_answers_for_what_it_owns_there(project):
    ran(project, "b", flags=["--worktree"], owns="b.txt (new), x.txt (new)")
    ran(project, "a", write(f"{project.tree('b')}/x.txt"))
    assert check(project).attributed == (f"{project.tree('b')}: x.txt -> b",)
