"""Units that own everything, side by side."""

import pytest

from tests.project import write

KEEP_BOTH = "grep -v '^[<=>]' {0} > merged && mv merged {0}"


def shell(command):
    return {"shell": command}


def after(project, task):
    """Let `task` land first."""
    landed = f"git -C {project.root} log --format=%B main | grep -qx 'Flywheel-Task: {task}'"
    return shell(f"until {landed}; do sleep 0.05; done")


def race(project, first, second, *corrections, code=0, flags=()):
    project.commit({"notes.txt": "Heading\n=======\n"})
    started = project.scratch / "started"
    project.unit("a", {"wait_for": started}, first, owns="**")
    project.unit("b", [{"touch": started}, second, after(project, "a")], *corrections, owns="**")
    result = project.run("run", "--all", "--land", *flags, code=code)
    project.verify()
    return result


@pytest.mark.slow
def test_fifteen_items_that_touch_one_file_cost_one_correction_each_at_most(project):
    project.commit({"CHANGES": "start\n"})
    project.configure(review={"group_gates": ["true"]})
    scripts = (
        project.agent.script([shell(f"echo {n} >> CHANGES")], [shell(KEEP_BOTH.format("CHANGES"))])
        for n in range(15)
    )
    project.write({"TODO.md": "".join(f"- [ ] Item {n}\n  {s}\n" for n, s in enumerate(scripts))})
    project.run("plan", "--list", "TODO.md")
    project.run("run", "--all", "--land", "-j", 4)
    lines = project.git("show", "main:CHANGES").split()
    assert sorted(lines) == sorted(["start", *map(str, range(15))])
    assert len(project.agent.calls()) < 30
    project.verify()


def test_a_file_that_both_added_goes_back_with_markers(project):
    resolve = [shell("grep -q '^<<<<<<<' new && " + KEEP_BOTH.format("new"))]
    race(project, write("new", "a\n"), write("new", "b\n"), resolve)
    assert project.git("show", "main:new") == "a\nb"


@pytest.mark.parametrize(
    "botch",
    [
        "true",
        "mv notes.txt moved.txt",
        "grep -v '^[<>]' notes.txt > t; mv t notes.txt",
        "grep -v '^[<=]' notes.txt > t; mv t notes.txt",
    ],
)
def test_no_marker_lands(project, botch):
    a, b = shell("echo a >> notes.txt"), shell("echo b >> notes.txt")
    assert "conflict markers left in" in race(project, a, b, [shell(botch)], code=5).out
    assert project.git("show", "main:notes.txt") == "Heading\n=======\na"


def test_an_underlined_heading_is_no_marker(project):
    resolved = "Heading\n=======\na\nb"
    a, b = shell("echo a >> notes.txt"), shell("echo b >> notes.txt")
    race(project, a, b, [write("notes.txt", resolved)])
    assert project.git("show", "main:notes.txt") == resolved


def test_a_file_that_a_folder_displaced_does_not_land_under_gits_name_for_it(project):
    race(project, write("x/inner"), write("x"), [write("other")], code=5)
    assert not any("~" in name for name in project.files())


def test_a_conflict_without_markers_still_has_to_reach_the_agent(project):
    delete, edit = {"delete": "notes.txt"}, shell("echo b >> notes.txt")
    race(project, delete, edit, [delete, write("b.txt")], code=5, flags=("--corrections", 0))
    project.run("run", "--all", "--land", "--corrections", 0, code=5)
    assert "notes.txt" not in project.files()
    project.run("run", "--all", "--land")
    assert "deleted" in project.agent.calls()[-1].prompt
    assert project.files() == ["README.md", "b.txt"]


def test_a_conflict_does_not_need_the_correction_that_a_gate_used(project):
    second = [write("new", "b\n"), {"touch": project.scratch / "go"}, after(project, "a")]
    project.unit("a", {"wait_for": project.scratch / "go"}, write("new", "a\n"), owns="**")
    project.unit("b", [{"say": "Done."}], second, [write("new", "a\nb\n")], owns="**")
    project.run("run", "--all", "--land")
    assert project.git("show", "main:new") == "a\nb"


def test_a_unit_that_changed_nothing_goes_back_and_never_lands(project):
    project.unit("idle", {"say": "Done."}, owns="**")
    assert "changed none" in project.run("run", "--all", "--land", code=5).out
    assert "changed none" in project.agent.calls()[1].prompt
    assert not project.events("landed")


def test_agents_that_tick_the_list_disturb_neither_each_other_nor_its_author(project):
    project.configure(review={"group_gates": ["true"]})
    one, two = (project.agent.script(write(n), write("TODO.md", f"- [x] {n}\n")) for n in "ab")
    text = f"- [ ] One\n  {one}\n- [ ] Two\n  owns: b, *.md\n  {two}\n"
    project.commit({"TODO.md": "# To do\n"})
    project.write({"TODO.md": text})
    project.run("plan", "--list", "TODO.md")
    project.run("run", "--all", "--land")
    assert len(project.agent.calls()) == 2
    assert (project.root / "TODO.md").read_text() == text
    assert project.git("show", "main:TODO.md") == "# To do"
    project.verify()
