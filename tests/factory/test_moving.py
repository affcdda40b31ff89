"""Open units whose trees were made for another checkout, or by another tool."""

import json
import shutil

import pytest

from tests.project import write


@pytest.mark.parametrize("relocate", [shutil.copytree, shutil.move])
def test_work_goes_on_and_leaves_the_old_trees_alone(project, relocate):
    project.unit("a", [write("a.txt", "first")], [write("a.txt", "second")])
    project.unit("b")
    project.unit("c")
    project.run("run", "--all")
    old_tree = project.tree("a")
    project.root = relocate(project.root, project.scratch / "elsewhere")
    project.home = project.root / ".flywheel"

    project.write({project.home / "briefs/a.delta.txt": "Again."})
    project.run("run", "a", "--resume")
    project.unit("c", write("c.txt", "planned again"))
    project.run("run", "--all", "--land")
    landed = [project.git("show", f"main:{task}.txt") for task in "abc"]
    assert landed == ["second", "x", "planned again"]
    assert (old_tree / "a.txt").read_text() == "first"
    project.verify()


def test_a_numbered_tree_of_the_go_tool_is_measured_where_it_is(project):
    tree = project.home / "worktrees/a"
    project.unit("a", gate="test -f a.txt")
    project.git("worktree", "add", "-q", "-b", "fw/a", tree)
    project.write({tree / "a.txt": "uncommitted"})
    sent = {"task": "a", "kind": "dispatched", "attempt": "r1", "workdir": str(tree), "slot": 1}
    project.write({"../event": json.dumps(sent)})
    project.run("log", "--json", "../event")
    assert project.run("validate", "a", "--json").json["owns"]["workdir"] == str(tree)
