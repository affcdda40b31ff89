"""The controller and `supervise`: resuming, freezing, blocking and health."""

import json

import pytest

from tests.factory.operate.scenes import let_go, limited, reasons, running
from tests.project import eventually, write

TICK = ("controller", "--once")
HOURS = 3600


def notes(project):
    return [event.note for event in project.events("recovered")]


@pytest.mark.parametrize("command", [TICK, ("supervise", "--resume-limited")])
def test_a_limited_unit_is_resumed_after_its_reset(project, in_process, pass_time, command):
    told = project.scratch / "told"
    notify = f'echo "$FLYWHEEL_RESUMED" >>{told}'
    project.configure(controller={"auto_freeze": False, "notify": notify})
    project.unit("a", [limited(6 * HOURS)], [write("a.txt")])
    project.run("run", "a", "--worktree", code=4)
    project.run(*command)
    assert "wait-reset" in project.run("recover").out

    pass_time(7 * HOURS)
    project.run("supervise")
    assert "resume-session" in project.run("recover").out
    assert "resumed a r1" in project.run(*command).out
    first, second = project.events("finished")
    assert (second.reason, second.session) == ("stop", first.session)
    (recovered,) = project.events("recovered")
    assert recovered.note == "auto-resume a r1 after rate limit (1/3)"
    assert recovered.session == command[0]
    if command == TICK:
        assert told.read_text() == "a r1 model=scripted\n"
    project.verify()


def test_the_cap_is_all_the_attempts_that_the_controller_adds(project, in_process, pass_time):
    project.configure(limits={"rate_limit_retries": 0})
    project.unit("a", *[[{"error": {"status": 429, "message": "slow down"}}]] * 9)
    project.run("run", "a", code=4)
    project.configure(limits={"rate_limit_retries": 2}, controller={"auto_resume": False})
    project.run(*TICK)
    assert not notes(project)
    project.configure(controller={})
    said = [project.run(*TICK).out for _ in range(3)]
    assert "not resumed a: auto-resume cap 2 reached" in said[-1]
    assert reasons(project) == ["rate-limited"] * 3


@pytest.mark.slow
def test_a_running_controller_resumes_by_itself(project):
    project.configure(limits={"rate_limit_max_wait": "1ms"})
    project.unit("a", [limited(2)], [write("a.txt")])
    controller = project.spawn("controller", "--interval", "50ms")
    eventually(lambda: project.events("health"))
    project.run("run", "a", "--worktree", code=None)
    eventually(lambda: reasons(project) == ["rate-limited", "stop"])
    controller.terminate()
    assert controller.wait() == 143
    assert not (project.home / "controller.lock").exists()
    project.verify()


def test_a_freeze_thaws_each_unit_when_its_own_model_is_back(project, in_process, pass_time):
    other = project.agent.worker(name="spare", model="other")
    project.configure(workers=[project.agent.worker(), other])
    busy = running(project, "busy", flags=["--worktree", "--worker", "spare"])
    project.unit("early", [limited(6 * HOURS)], [write("early.txt")])
    project.unit("late", [limited(9 * HOURS)], [write("late.txt")])
    project.run("run", "early", "--worktree", code=4)
    project.run(*TICK)
    assert not project.events("suspended")

    project.run("run", "late", "--worktree", "--worker", "spare", code=4)
    assert "tokens exhausted: other, scripted paused" in project.run(*TICK).out
    assert busy.wait() == 6
    project.run(*TICK)
    assert [(e.reason, e.stop) for e in project.events("suspended")] == [("tokens-exhausted", True)]

    pass_time(7 * HOURS)
    project.run(*TICK)
    assert notes(project) == ["auto-resume early r1 after tokens returned"]
    pass_time(3 * HOURS)
    project.run(*TICK)
    assert {task: reasons(project, task) for task in ("busy", "early", "late")} == {
        "busy": ["suspended", "stop"],
        "early": ["rate-limited", "stop"],
        "late": ["rate-limited", "stop"],
    }
    assert [event.note for event in project.events("unsuspended")] == ["tokens returned"]
    project.verify()


def test_suspend_stops_the_agents_and_resume_continues_them(project, in_process, pass_time):
    run = running(project, "a", flags=["--worktree"])
    project.unit("b")
    project.run("suspend", code=2)
    project.run("suspend", "--session", "me", "--stop", "--reason", "demo")
    assert run.wait() == 6
    assert not project.processes()
    project.run("suspend", "--session", "me", code=6)
    assert "demo" in project.run("run", "b", code=6).err
    assert project.run("next").out.startswith("WAIT b suspended")
    assert "flywheel resume --session" in project.run("recover").out

    pass_time(200 * HOURS)
    project.run(*TICK)
    assert "resumed a r1" in project.run("resume", "--session", "me").out
    first, second = project.events("finished")
    assert (first.reason, second.reason, second.session) == ("suspended", "stop", first.session)
    assert project.git("show", f"{first.checkpoint}:a.txt") == "half"
    assert not (project.home / "suspend.stop").exists()
    project.run("resume", "--session", "me", code=6)
    project.verify()


def test_a_suspension_with_an_end_thaws_by_itself_and_resumes_nothing(project, pass_time):
    run = running(project, "a", flags=["--worktree"])
    for until in ("soon", "2001-01-01T00:00:00Z"):
        project.run("suspend", "--session", "me", "--until", until, code=2)
    project.run("suspend", "--session", "me", "--stop", "--until", "07:30")
    run.wait()
    pass_time(26 * HOURS)
    project.run(*TICK)
    assert reasons(project) == ["suspended"]
    let_go(project)
    project.run("run", "a", "--resume")


def test_a_tick_blocks_the_dependants_of_a_scrapped_unit_and_records_health(project, pass_time):
    project.unit("a")
    project.unit("b", needs="a")
    project.run("run", "a", "--worktree")
    project.run("inspect", "a", "--verdict", "scrap", "--session", "lead")
    assert project.run("next").out == "BLOCK b needs a\n"
    for _ in range(2):
        project.run(*TICK)
    assert [(e.task, e.reason) for e in project.events("blocked")] == [("b", "needs a")]
    (record,) = project.events("health")
    assert (record.health.andon, record.health.stale_after) == (1, "10m0s")

    pass_time(301)
    project.run(*TICK, "--health-every", "0")
    assert len(project.events("health")) == 1
    project.run(*TICK)
    assert len(project.events("health")) == 2
    project.verify()


def test_the_lock_yields_only_when_its_holder_is_gone(project):
    lock = project.home / "controller.lock"
    theirs = {"pid": 1, "host": "elsewhere", "generation": 4}
    lock.write_text(json.dumps(theirs | {"expires_at": "2999-01-01T00:00:00Z"}))
    assert "pid 1 on elsewhere" in project.run(*TICK, code=6).err
    lock.write_text(json.dumps(theirs | {"expires_at": "2001-01-01T00:00:00Z"}))
    project.run(*TICK)
    assert project.events("health")[0].health.controller_generation == 5
    lock.write_bytes(b"\xff{")
    project.run(*TICK)

    killed = project.spawn("controller")
    eventually(lock.exists)
    killed.kill()
    killed.wait()
    project.run(*TICK)


def test_supervise_measures_a_unit_again_only_when_it_has_changed(project):
    project.unit("a", gate="grep -q mended a.txt")
    project.unit("failed", {"exit": 1})
    project.run("run", "a", "--worktree")
    project.run("run", "failed", "--worktree", code=4)
    assert project.run("supervise", "--json", code=5).json["measured"] == {"a": False}
    assert project.run("supervise", "--json").json["measured"] == {}
    (project.tree("a") / "a.txt").write_text("mended")
    assert project.run("supervise", "--json").json["measured"] == {"a": True}


def test_next_orders_what_could_be_done(project):
    project.configure(workers=[project.agent.worker(max_parallel=2)])
    project.unit("green")
    project.run("run", "green", "-j", 1)
    project.unit("one", owns="same.txt (new)")
    project.unit("rival", owns="same.txt (new)")
    project.unit("later", needs="green")
    project.unit("two")
    project.unit("three")
    assert [(action["kind"], action["task"]) for action in project.run("next", "--json").json] == [
        ("REQUEST_INSPECTION", "green"),
        ("WAIT", "rival"),
        ("WAIT", "later"),
        ("DISPATCH", "one"),
        ("DISPATCH", "two"),
    ]
    project.configure(limits={"budget": {"wave_tokens": 1}})
    assert "HOLD one budget" in project.run("next").out
