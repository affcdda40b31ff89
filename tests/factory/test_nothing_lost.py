"""Whatever is in a tree stays reachable, however its landing goes and whoever gets it next."""

import pytest

from tests.project import write
from tests.shipping.conftest import hub as hub


def leave_work_in(project, tree):
    """A commit that no branch holds, and a file that no commit does."""
    project.git("checkout", "-q", "--detach", cwd=tree)
    (tree / "detached.txt").write_text("committed")
    project.git("add", "detached.txt", cwd=tree)
    project.git("commit", "-qm", "On no branch", cwd=tree)
    (tree / "untracked.txt").write_text("never added")


def reachable(project):
    """The files that some ref's history holds."""
    listing = project.git("log", "--glob=refs/*", "--name-only", "--format=")
    return set(listing.split())


@pytest.mark.parametrize("next_step", ["another unit", "a new plan", "the same command"])
def test_after_a_failed_merge(project, next_step):
    project.unit("a", write("a.txt"), {"touch": project.root / "a.txt"})  # gets in the way
    project.run("run", "a", "--land", code=6)
    (project.root / "a.txt").unlink()
    tree = project.tree("a")
    leave_work_in(project, tree)

    if next_step == "the same command":
        project.run("run", "a", "--land", "--corrections", 0, code=5)
        assert {"a.txt", "detached.txt", "untracked.txt"} <= {path.name for path in tree.iterdir()}
        assert "detached.txt" in reachable(project)
        return
    if next_step == "a new plan":
        project.unit("a", write("b.txt"), owns="b.txt (new)")
    else:
        project.run("log", "--task", "a", "--kind", "withdrawn", "--note", "not wanted")
        project.unit("b")
    project.run("run", "--all", "--land")
    assert project.files() == ["README.md", "b.txt"]
    assert {"a.txt", "detached.txt", "untracked.txt"} <= reachable(project) | {
        path.name for path in tree.iterdir()
    }


def test_after_a_landing(project):
    project.unit("a")
    project.run("run", "a", "--land")
    tree = project.tree("a")
    leave_work_in(project, tree)
    project.unit("b")
    project.run("run", "b", "--land")
    assert project.tree("b") == tree
    assert {"detached.txt", "untracked.txt"} <= reachable(project) - set(project.files())


@pytest.mark.real
def test_after_a_failed_push(project, hub):
    project.passed("a")
    hook = hub.bare / "hooks/pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    project.run("ship", "a", code=1)
    assert (project.events("shipped")[-1].step, project.status("a")) == ("push", "passed")
    leave_work_in(project, project.tree("a"))
    project.unit("a", write("b.txt"), owns="b.txt (new)")
    project.run("run", "a", "--land")
    assert {"a.txt", "detached.txt", "untracked.txt"} <= reachable(project) - set(project.files())
