import json
import os
import subprocess

import pytest

from tests.project import eventually, write


def built(project, task="a", **header):
    """A unit that the lead built in the root, with no dispatch."""
    project.run(
        "log", "--task", task, "--kind", "planned", "--brief", project.brief(task, **header)
    )
    project.write({f"{task}.txt": "x\n"})


def passes(task="a"):
    return "inspect", task, "--verdict", "pass", "--session", "lead"


def hold(project, name, pid=None, **more):
    holder = {"task": "other", "gate": "2", "pid": pid or os.getpid(), "host": os.uname()[1]}
    project.write({project.home / name: json.dumps(holder | more)})


def test_a_unit_that_the_lead_built_passes_with_no_dispatch(project):
    built(project, gate="test -f a.txt")
    project.run("validate", "a")
    project.run(*passes())
    assert project.status("a") == "passed"
    project.verify()


def test_a_landed_unit_that_is_planned_again_is_measured_in_the_root(project):
    project.unit("a", [write("a.txt", "first")])
    project.run("run", "a", "--land")
    built(project, gate="grep x a.txt")
    project.run("validate", "a")
    project.run(*passes())


def test_a_live_gate_runs_only_when_asked_and_a_pass_needs_it(project):
    built(project, header="live-gate: test -f a.txt")
    project.run("validate", "a")
    assert "--live" in project.refused("T3", *passes())
    project.run("validate", "a", "--live")
    assert [event.gate for event in project.events("validated")] == ["1", "1", "live1"]
    project.run(*passes())


@pytest.mark.parametrize(
    ("gate", "rc", "reason"),
    [
        ("no-such-program", 127, ""),
        ("./README.md", 126, ""),
        ("no-such-program | tail -1", 127, "masked"),
        ("true && (printf x; exit 3) | cat | cat", 3, "masked"),
        ("no-such-program 2>&1 | grep -q such", 127, "masked"),
        ("sleep 600", None, "timeout"),
        ("echo fixed >> README.md", 0, "changed-files"),
    ],
)
def test_a_gate_that_did_not_run_its_course_is_no_pass(project, gate, rc, reason):
    if reason == "timeout":
        project.configure(limits={"gate_timeout": "200ms"})
    built(project, gate=gate)
    project.run("validate", "a", code=5)
    [reading] = project.events("validated")
    assert (reading.rc, reading.reason) == (rc, reason)
    project.refused("T3", *passes())
    assert not project.processes()


def test_a_pipeline_that_hides_nothing_passes(project):
    gates = [
        "yes | head -1",
        "! grep TODO a.txt | grep .",
        "(grep TODO a.txt || true) | wc -l",
        "false | cat; true",
        "(echo usage; exit 2) | grep -iq usage",
        "grep -E 'x|y' a.txt # either",
    ]
    built(project, gate=gates)
    project.run("validate", "a")


def test_a_failed_gate_that_was_red_before_dispatch_says_so(project, forge):
    built(project, gate=["true", "exit 4"])
    probe = {"task": "a", "kind": "gate_probed", "gate": "1", "command": "exit 4", "rc": 4}
    forge(probe | {"reason": "no database"})
    out = project.run("validate", "a", code=5).out
    assert "a gate 2: note: this gate already failed on the base tree before dispatch" in out
    assert "(exit 4): no database" in out


@pytest.mark.parametrize(
    ("output", "reason"), [("./b.txt:1: bad.", "inconclusive"), ("b.txt a.txt", ""), ("bad", "")]
)
def test_a_failure_that_names_only_a_neighbours_file_is_inconclusive(project, output, reason):
    project.unit("b")
    project.run("run", "b")
    built(project, gate=f"echo '{output}'; false")
    project.run("validate", "a", code=5)
    [reading] = project.events("validated")
    assert (reading.reason, reading.note) == (reason, reason and "blocked by b.txt")


def test_a_neighbour_that_writes_while_a_gate_runs_does_not_fail_it(project):
    project.unit("b")
    project.run("run", "b")
    built(project, gate="echo more >> b.txt")
    project.run("validate", "a")


def test_each_live_tree_has_a_slot_of_its_own(project, clone):
    """So that gates which each start a server can derive a port from it."""
    seen = project.scratch / "slots"
    for task in "abcd":
        project.unit(task, gate=f"echo $FLYWHEEL_SLOT >> {seen}")
    project.run("run", "--all", "-j", "4")
    for tree in (project.root, clone):
        project.run("validate", "a", "--workdir", tree)
    slots = seen.read_text().split()
    assert len({*slots, "0"}) == len(slots) + 1 == 7  # 0 is the merge queue's


@pytest.mark.parametrize("name", ["locks/gates/1-1", "leases/other.r1.json"])
def test_a_quiet_gate_on_a_busy_host_is_unmeasured(project, name):
    project.configure(limits={"quiet_wait": "1ms"})
    built(project, gate=None, header="gate[quiet]: touch ran")
    hold(project, name, expires_at="2200-01-01T00:00:00Z")
    project.run("validate", "a", code=5)
    [reading] = project.events("validated")
    assert (reading.rc, reading.reason, reading.note) == (None, "inconclusive", "host busy: other")
    assert not (project.root / "ran").exists()
    assert not (project.home / "locks/quiet.lock").exists()
    project.refused("T3", *passes())


def test_what_a_dead_process_held_is_ignored(project):
    with subprocess.Popen(["true"]) as dead:
        pass
    built(project, header="gate[quiet]: true")
    hold(project, "locks/quiet.lock", dead.pid)
    hold(project, "locks/gates/1-1", dead.pid)
    hold(project, "leases/other.r1.json", expires_at="2001-01-01T00:00:00Z")
    project.run("validate", "a")
    assert [event.note for event in project.events("validated")] == ["", ""]


def test_a_gate_gives_way_to_a_quiet_one_only_so_long(project):
    project.configure(limits={"quiet_wait": "1ms"})
    built(project)
    hold(project, "locks/quiet.lock")
    project.run("validate", "a")
    assert project.events("validated")[0].note == "ran during a quiet gate (other gate 2)"


def test_a_quiet_gate_refuses_a_dispatch(project):
    began, go = project.scratch / "began", project.scratch / "go"
    built(project, header=f"gate[quiet]: touch {began}; until [ -e {go} ]; do sleep 0.05; done")
    project.unit("b")
    validating = project.spawn("validate", "a")
    eventually(began.exists)
    refusal = project.run("run", "b", "--worktree", code=6).err
    assert "(rule quiet): a quiet gate (a gate 2) is running on this host" in refusal
    assert [event.kind for event in project.events(task="b")] == ["planned", "dispatch_refused"]
    go.touch()
    assert validating.wait() == 0
    project.run("run", "b", "--worktree")


@pytest.mark.slow
def test_a_wave_runs_a_quiet_gate_alone_and_loses_no_unit_to_it(project):
    idle = f'test -z "$(find {project.home} -path "*/leases/*.json" -o -path "*/gates/*-*")"'
    project.unit("a", gate=None, header=f"gate[quiet]: {idle} && sleep 0.3 && {idle}")
    project.unit("b", [{"hang": 0.5}, write("b.txt")])
    project.unit("c")
    project.unit("d", needs="b")
    project.run("run", "--all", "-j", "2", "--land", "--corrections", "0")
    project.verify()


def test_a_wave_does_not_send_a_busy_host_back_to_the_agent(project):
    project.configure(limits={"quiet_wait": "1ms"})
    project.unit("a", gate=None, header="gate[quiet]: true")
    hold(project, "locks/gates/1-1")
    assert "host busy" in project.run("run", "--all", code=5).out
    assert len(project.events("dispatched")) == 1


def test_a_clone_is_measured_with_the_state_that_is_carried_into_it(project, clone):
    for tree in (project.root, clone):
        project.write({tree / ".git/info/exclude": "data/\n"})
    built(project, gate="grep rows data/db", header="needs-state: data")
    project.write({"data/db": "rows", clone / "a.txt": "from the clone"})
    there = "validate", "a", "--workdir", clone
    assert "--carry data" in project.refused("needs-state", *there)
    project.refused("", *there, "--carry", "README.md", code=2)
    project.refused("", *there, "--carry", "../agent", code=2)
    project.refused("", *there, "--carry", "absent", code=1)
    project.refused("", "validate", "a", "--carry", "data", code=2)
    project.refused("", "validate", "a", "--workdir", project.scratch, code=2)

    project.run(*there, "--carry", "data/")
    project.refused("T3", *passes())
    project.run(*passes(), "--workdir", clone)
    assert {event.workdir for event in project.events()[1:]} == {str(clone)}
    project.verify()


def test_a_tree_in_which_an_agent_is_at_work_is_left_alone(project):
    project.unit("a", [write("a.txt"), {"hang": 600}])
    running = project.spawn("run", "a", "--worktree")
    eventually(lambda: project.events("started"))
    running.kill()
    running.wait()
    project.refused("in-flight", "validate", "a")
    project.refused("in-flight", *passes())
