"""Through a real SSH connection, which is cut, and with a lead that is killed."""

import os
import signal

import psutil
import pytest

from tests.project import eventually, write

pytestmark = pytest.mark.slow

LAND = ("run", "--all", "--land")


@pytest.fixture(params=["ssh_server", pytest.param("sshd", marks=pytest.mark.real)])
def server(request, project):
    server = request.getfixturevalue(request.param)
    project.configure(hosts=[{"name": "far", "ssh": server.address, "slots": 4}])
    return server


def waits(project, task="a", **header):
    """Plan a unit whose agent writes its file, and ends once the returned path exists."""
    go = project.scratch / "go"
    steps = [write(f"{task}.txt"), {"wait_for": go}, {"say": "Done."}]
    project.unit(task, steps, **header)
    return go


def landed_once(project, lead, tasks):
    output = lead.communicate()[0]
    assert lead.returncode == 0, output
    for kind in ("dispatched", "started", "finished", "landed"):
        assert sorted(event.task for event in project.events(kind)) == list(tasks)
    assert len(project.agent.calls()) == len(tasks)
    project.verify()


def test_cuts_in_mid_transfer_and_mid_stream_and_a_killed_lead_cost_nothing(project, server):
    relay = server.relay
    project.commit({"big": os.urandom(3 << 20).hex()})
    content = os.urandom(1 << 20).hex()
    go = waits(project, "a")
    project.unit("b", {"wait_for": go}, {"shell": f"cp {project.scratch}/b b.txt"})
    project.write({project.scratch / "b": content})

    def cut_and_restore(size):
        relay.cut_after(size)
        eventually(lambda: relay.is_cut)
        relay.restore()

    lead = project.spawn(*LAND)
    cut_and_restore(1 << 20)  # the repository is on its way
    eventually(lambda: len(project.events("started")) == 2)
    cut_and_restore(0)  # the run files are being followed
    lead.kill()
    lead.wait()

    lead = project.spawn(*LAND)
    go.touch()
    cut_and_restore(500_000)  # the work is on its way back
    landed_once(project, lead, "ab")
    assert project.git("show", "main:b.txt") == content
    assert not list(server.home.glob("flywheel/*/trees/*"))


def test_only_variables_that_a_brief_names_travel_and_out_of_sight(project, server, monkeypatch):
    secret, seen = os.urandom(8).hex(), project.scratch / "seen"
    monkeypatch.setenv("NAMED", secret)
    monkeypatch.setenv("UNNAMED", "here only")
    go = project.scratch / "go"
    steps = [{"shell": f'echo "$NAMED|$UNNAMED" >{seen}'}, write("a.txt"), {"wait_for": go}]
    project.unit("a", steps, header="needs-env: NAMED", gate='test "$NAMED"')
    lead = project.spawn(*LAND)
    eventually(lambda: seen.exists() and seen.read_text())
    assert seen.read_text() == f"{secret}|\n"
    assert secret not in str([p.info for p in psutil.process_iter(["cmdline"])])
    stored = (path for path in server.home.rglob("*") if path.is_file())
    assert not any(secret.encode() in path.read_bytes() for path in stored)
    go.touch()
    landed_once(project, lead, "a")


def test_suspend_stops_an_unwatched_agent_and_keeps_its_work(project, server):
    waits(project)
    lead = project.spawn(*LAND)
    eventually(lambda: list(server.home.glob("flywheel/*/trees/1/a.txt")))
    lead.kill()
    lead.wait()
    project.run("suspend", "--stop", "--session", "lead")
    (finished,) = project.events("finished")
    assert finished.reason == "suspended" and "a.txt" in project.files(finished.checkpoint)

    project.run("resume", "--session", "lead")
    project.run(*LAND)
    first, second = project.agent.calls()
    assert (first.session, first.cwd) == (second.session, second.cwd)
    project.verify()


def test_ctrl_c_does_not_sit_out_an_outage_and_the_agent_is_adopted_later(project, server):
    go = waits(project)
    lead = project.spawn(*LAND)
    eventually(lambda: project.events("started"))
    server.relay.cut()
    assert any("trying again" in line for line in lead.stdout)
    lead.send_signal(signal.SIGINT)
    assert "Traceback" not in lead.communicate()[0]
    assert project.status("a") == "running"

    server.relay.restore()
    go.touch()
    landed_once(project, project.spawn(*LAND), "a")


def test_a_refused_key_gives_up_no_work(project, server):
    go = waits(project)
    lead = project.spawn(*LAND)
    eventually(lambda: project.events("started"))
    lead.kill()
    lead.wait()
    key = server.client_home / ".ssh/id_ed25519"
    key.rename(aside := key.with_name("aside"))
    go.touch()
    assert "ssh-add" in project.run(*LAND, code=1).out
    aside.rename(key)
    landed_once(project, project.spawn(*LAND), "a")


def test_a_stop_that_could_not_be_delivered_is_when_the_host_is_back(project, server):
    waits(project)
    lead = project.spawn("run", "a", "--worktree")
    eventually(lambda: project.events("started"))
    server.relay.cut()
    assert "next reached" in project.run("suspend", "--stop", "--session", "lead").err
    server.relay.restore()
    lead.communicate()
    assert [event.reason for event in project.events("finished")] == ["suspended"]
