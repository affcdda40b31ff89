import os

from tests.project import eventually, write


def test_only_what_landed_units_left_is_removed(project):
    project.unit("a")
    project.unit("a.r1", gate="false")  # its files begin as those of a's first attempt do
    project.run("run", "--all", "--land", "--corrections", "0", code=5)
    before = set(os.listdir(project.home / "runs"))
    planned = project.run("clean", "--dry-run", "--json").json
    assert set(os.listdir(project.home / "runs")) == before
    assert project.run("clean", "--json").json == planned

    gone = before - set(os.listdir(project.home / "runs"))
    assert "a.r1.jsonl" in gone
    assert not [name for name in gone if name.startswith("a.r1.r1") or name.endswith(".md")]
    assert len(project.git("worktree", "list").splitlines()) == 2
    assert (project.tree("a.r1") / "a.r1.txt").exists()
    assert "may have been cleaned" in project.run("logs", "a", code=1).err
    assert project.run("diff", "a", "--json").json["paths"] == ["a.txt"]
    project.verify()


def test_work_left_in_an_idle_tree_survives(project):
    project.unit("a")
    project.run("run", "a", "--land")
    tree = project.tree("a")
    project.git("update-index", "--skip-worktree", "a.txt", cwd=tree)
    (tree / "a.txt").write_text("hidden from git status\n")
    assert "uncommitted changes, such as a.txt" in project.run("clean").out

    project.git("update-index", "--no-skip-worktree", "a.txt", cwd=tree)
    project.git("commit", "-qam", "On no branch", cwd=tree)
    commit = project.git("rev-parse", "HEAD", cwd=tree)
    project.run("clean")
    assert not tree.exists()
    assert "refs/flywheel/kept/" in project.git("for-each-ref", "--contains", commit)


def test_a_running_wave_goes_on(project):
    go = project.scratch / "go"
    project.unit("a")
    project.unit("b", [{"wait_for": go}, write("b.txt")])
    project.unit("c", needs="b")
    wave = project.spawn("run", "--all", "--land")
    eventually(lambda: project.status("a") == "landed")
    eventually(lambda: project.run("clean") and not project.tree("a").exists())
    go.touch()
    assert wave.wait() == 0, wave.stdout.read()
    assert {"a.txt", "b.txt", "c.txt"} < set(project.files())
