import signal

import anyio
import pytest

from flywheel.factory.context import open_factory
from flywheel.factory.wave.options import Options
from flywheel.factory.wave.run import run_wave
from tests.project import eventually, write


async def land_everything(root):
    async with open_factory(root) as factory:
        return await run_wave(factory, None, Options(jobs=2, land=True))


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_a_wave_lands_units_after_their_needs(project, backend):
    """Each unit is one commit by the user, made from a base that holds its needs."""
    project.brief("a")
    project.brief("b", needs="a", gate="test -f a.txt && test -f b.txt")
    project.brief("c")
    project.run("plan", ".flywheel/briefs")

    tally = anyio.run(land_everything, project.root, backend=backend)

    assert tally.exit_code == 0
    assert project.files() == ["README.md", "a.txt", "b.txt", "c.txt"]
    log = project.git("log", "-3", "--format=%an %s %(trailers:key=Flywheel-Task,separator=)")
    assert sorted(log.split("\n")) == [f"Ada Do {t} Flywheel-Task: {t}" for t in "abc"]
    assert project.git("status", "--porcelain", "-uno") == ""
    assert project.git("branch", "--list", "fw/*") == ""
    assert all(event.automatic for event in project.events("inspected"))
    project.verify()


def test_a_red_gate_goes_back_to_the_same_session(project):
    project.unit(
        "a", [write("a.txt", "no")], [write("a.txt", "yes")], gate="echo WANTED; grep -q yes a.txt"
    )
    project.run("run", "--all", "--land")
    first, second = project.agent.calls()
    assert (second.session, second.cwd) == (first.session, first.cwd)
    assert "WANTED" in second.prompt
    assert project.git("show", "main:a.txt") == "yes"
    project.verify()


def test_a_failure_stops_only_its_dependants(project):
    project.unit("bad", gate="false")
    project.unit("after", needs="bad")
    project.unit("other")
    out = project.run("run", "--all", "--land", code=6).out
    assert project.files() == ["README.md", "other.txt"]
    assert "after: never started: it needs bad" in out
    assert "next: flywheel run bad --land --corrections 2" in out


def test_running_again_repeats_no_paid_work(project):
    project.unit("a", gate="false")
    project.run("run", "a", "--land", code=5)
    project.run("run", "a", "--land", code=5)
    assert len(project.agent.calls()) == 2


def test_a_fix_by_hand_in_the_tree_lands(project):
    project.unit("a", gate="grep -q fixed a.txt")
    project.run("run", "a", "--land", "--corrections", 0, code=5)
    (project.tree("a") / "a.txt").write_text("fixed")
    project.run("run", "a", "--land", "--corrections", 0)
    assert project.git("show", "main:a.txt") == "fixed"


def test_an_edited_brief_is_the_way_to_retry(project):
    """The failed work stays reachable, and the ledger still verifies."""
    project.unit("a", write("a.txt", "first"), gate="false")
    project.run("run", "--all", "--land", "--corrections", 0, code=5)
    project.unit("a", write("a.txt", "second"))
    project.run("run", "--all", "--land")
    assert project.git("show", "main:a.txt") == "second"
    kept = project.git("for-each-ref", "--format=%(refname)", "refs/flywheel/kept/a").split()
    assert [project.git("show", f"{ref}:a.txt") for ref in kept] == ["first"]
    project.verify()


def test_a_brief_edited_after_planning_is_recorded(project):
    project.unit("a")
    project.brief("a", gate="test -f a.txt")
    assert "brief-drift" in project.run("run", "--all", "--land").err
    project.brief("a", gate="false")
    project.verify()


def test_without_land_units_stack_and_land_later(project):
    project.unit("a")
    project.unit("b", needs="a", gate="test -f a.txt")
    project.run("run", "--all")
    assert project.files() == ["README.md"]
    project.run("run", "--all", "--land")
    assert project.git("show", "--name-only", "--format=", "main") == "b.txt"
    assert len(project.agent.calls()) == 2
    project.verify()


def test_a_unit_that_changes_nothing_does_not_land(project):
    project.unit("a", {"say": "Done."})
    assert "changed none" in project.run("run", "--all", "--land", code=5).out
    assert "changed none" in project.agent.calls()[1].prompt


def test_a_unit_that_owns_nothing_passes_and_satisfies_needs(project):
    project.unit("look", {"say": "Looked."}, owns="none")
    project.unit("a", needs="look")
    project.run("run", "--all", "--land", "-j", 1)
    assert (project.status("look"), project.status("a")) == ("passed", "landed")
    assert "Nothing to do" in project.run("run", "--all", "--land").out


def test_overlapping_units_take_turns(project):
    for task in "ab":
        project.unit(task, {"shell": f"echo {task} >> both.txt"}, owns="both.txt (new)")
    project.run("run", "--all", "--land")
    assert project.git("show", "main:both.txt") == "a\nb"


def test_trees_are_recycled_outside_the_checkout(project):
    """Ignored files stay warm for the next unit, and nothing else does."""
    project.commit({".gitignore": "cache\n"})
    project.unit("a", write("a.txt"), write("cache"))
    project.run("run", "--all", "--land")
    project.unit("b", {"shell": "test -f cache && echo warm > b.txt"})
    project.run("run", "--all", "--land")
    assert project.tree("a") == project.tree("b")
    assert not project.tree("a").is_relative_to(project.root)
    assert project.git("show", "main:b.txt") == "warm"


def test_a_red_base_refuses_before_any_agent_starts(project):
    project.configure(review={"group_gates": ["echo broken; false"]})
    project.unit("a")
    assert "broken" in project.run("run", "--all", "--land", code=6).err
    assert not project.agent.calls()
    project.run("run", "--all", "--land", "--allow-red-base")


def test_the_project_gates_serve_a_brief_with_none(project):
    project.configure(review={"group_gates": ["test ! -f a.txt"]})
    project.unit("a", gate=None)
    project.run("run", "--all", "--land", code=5)
    assert project.events("dispatched")[0].header.gates == ("test ! -f a.txt",)


def test_a_wave_never_passes_over_a_person(project):
    project.unit("a")
    project.run("run", "--all")
    project.run("inspect", "a", "--verdict", "rework", "--session", "me", "--note", "too clever")
    assert "too clever" in project.run("run", "--all", "--land", code=6).out
    assert project.files() == ["README.md"]


def test_signals_are_landed_over_and_listed(project):
    project.unit("a", {"deny": "git tag --list"}, write("a.txt"))
    assert "permission-denied: a" in project.run("run", "--all", "--land").out
    assert "permission-denied" in project.events("allow_untriaged")[0].signals


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_checkpoints_and_the_same_command_resumes(project, number):
    working = project.scratch / "working"
    project.unit("a", [write("a.txt", "half"), {"touch": working}, {"hang": 600}], [{"say": "Ok"}])
    wave = project.spawn("run", "--all", "--land")
    eventually(working.exists)
    wave.send_signal(number)
    assert "Interrupted: a" in wave.communicate()[0]
    assert wave.returncode == 128 + number
    (finished,) = project.events("finished")
    assert finished.reason == "interrupted"
    assert project.git("show", f"{finished.checkpoint}:a.txt") == "half"
    assert not project.processes()

    project.run("run", "--all", "--land")
    assert len({call.session for call in project.agent.calls()}) == 1
    project.verify()


def test_an_agent_outlives_a_kill_and_is_adopted(project):
    working, go = project.scratch / "working", project.scratch / "go"
    project.unit("a", {"touch": working}, {"wait_for": go}, write("a.txt"))
    wave = project.spawn("run", "--all", "--land")
    eventually(working.exists)
    wave.kill()
    wave.wait()
    go.touch()
    project.run("run", "--all", "--land")
    assert len(project.agent.calls()) == len(project.events("started")) == 1
    project.verify()


def test_trees_are_made_while_the_base_is_checked_and_hold_nothing_to_keep(project):
    """The gate ends only once both trees are there; a later wave finds no work in them."""
    trees = project.scratch / "trees"
    gate = f"until ls {trees}/*/2/README.md; do sleep 0.02; done; test -f mended"
    project.configure(review={"group_gates": [gate]}, worktree={"root": str(trees)})
    project.unit("a")
    project.unit("b")
    project.unit("c", needs="a")
    assert "red-base" in project.run("run", "--all", "--land", code=6).err
    assert not project.agent.calls()
    assert sorted(tree.name for tree in trees.glob("*/[0-9]")) == ["0", "1", "2"]

    project.commit({"mended": ""})
    project.run("run", "--all", "--land")
    assert not project.git("for-each-ref", "refs/flywheel/kept")
