"""A checkout that is copied or moved while it has open units."""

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
