import sys
from pathlib import Path

import pytest

from tests.project import Project, eventually, write
from tests.real.home import ENVIRONMENT

pytestmark = pytest.mark.real

WAVE = """
cd "$0"
git init -q -b main
git config user.name Ada; git config user.email ada@example.com
git add .; git commit -qm Start
flywheel init
python -c '
import json, os
config = json.load(open(".flywheel/config.json")) | {"hosts": json.loads(os.environ["HOSTS"])}
json.dump(config, open(".flywheel/config.json", "w"))'
flywheel plan briefs/
flywheel run --all --land --dry-run
flywheel run --all --land
flywheel verify --all --log
"""


@pytest.mark.parametrize("kind", ["ssh", "dask"])
def test_a_wave_of_the_real_claude_lands_through_a_host(agents, tmp_path, kind):
    """One unit is corrected in its own session. The model's address travels by `needs-env`."""
    project = Project(tmp_path)
    for task, need in {"a": "none", "b": "none", "c": "a"}.items():
        steps = [write(f"{task}.txt", "right\n"), {"say": "Done."}]
        if task == "b":
            steps = [write("b.txt", "wrong\n"), {"say": "Done."}, {"shell": "echo right >b.txt"}]
        header = f"owns: {task}.txt (new)\nneeds: {need}\nneeds-env: {', '.join(ENVIRONMENT)}\n"
        body = f"gate: grep right {task}.txt\n\n# TASK: Write {task}\n\n## Checks\n\n"
        project.write({f"briefs/{task}.txt": header + body + agents.script(steps)})

    (machines := agents.home / "machines").mkdir()
    done = agents.run(
        *(sys.executable, "-m", "tests.real.on_a_host", kind, machines),
        *("bash", "-euc", WAVE, project.root),
        cwd=Path(__file__).parents[2],
        timeout=280,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert [project.git("show", f"main:{task}.txt") for task in "abc"] == ["right"] * 3
    first, correction = project.events("finished", "b")
    assert (correction.attempt, correction.session) == ("c1", first.session)
    assert all(event.host for event in project.events("dispatched"))
    assert [event.wrote for event in project.events("finished", "a")] == [("a.txt",)]
    assert not list(machines.glob("*/flywheel/*/trees/*"))


def test_a_killed_worker_and_a_killed_lead_cost_only_the_workers_attempt(project, cluster):
    for name in ("one", "two"):
        cluster.add_worker(name, slots=1)
    project.configure(hosts=[cluster.entry | {"give_up_after": "5s"}])
    go = project.scratch / "go"
    for task in "ab":
        project.unit(task, {"wait_for": go}, {"shell": f"echo once >>{task}.txt"})
    lead = project.spawn("run", "--all", "--land")
    eventually(lambda: len(project.events("started")) == 2)
    lead.kill()
    lead.wait()

    lead = project.spawn("run", "--all", "--land")
    (cut_off,) = (event.task for event in project.events("dispatched") if event.host == "pool/one")
    cluster.kill("one")
    eventually(lambda: project.events("finished", cut_off))
    go.touch()
    output = lead.communicate()[0]
    assert lead.returncode == 0, output
    hosts = [event.host for event in project.events("dispatched", cut_off)]
    assert hosts == ["pool/one", "pool/two"]
    assert sorted(event.task for event in project.events("landed")) == ["a", "b"]
    assert [project.git("show", f"main:{task}.txt") for task in "ab"] == ["once"] * 2
    assert len(project.agent.calls()) == len(project.events("dispatched")) == 3
    project.verify()


def test_setup_state_the_guard_and_a_stop_work_on_a_dask_worker(project, cluster):
    cluster.add_worker("one")
    project.write({"data/big": "1", "local.env": "KEY=1"})
    project.configure(hosts=[cluster.entry], worktree={"setup": "pwd >ready"})
    guarded = {"shell": "git add -A || echo refused >a.txt"}
    gate = 'grep refused a.txt && test -f data/big -a -f local.env -a "$(cat ready)" = "$PWD"'
    turns = [guarded, {"wait_for": project.scratch / "never"}], [{"say": "Done."}]
    project.unit("a", *turns, header="needs-state: data/ (link), local.env (copy)", gate=gate)
    lead = project.spawn("run", "--all", "--land")
    eventually(lambda: list(cluster.home("one").glob("flywheel/*/trees/1/a.txt")))
    lead.kill()
    lead.wait()
    project.run("suspend", "--stop", "--session", "lead")
    (finished,) = project.events("finished")
    assert finished.reason == "suspended" and "a.txt" in project.files(finished.checkpoint)

    project.run("resume", "--session", "lead")
    project.run("run", "--all", "--land")
    assert {event.host for event in project.events("validated", "a")} == {"pool/one"}
    assert len({(call.session, call.cwd) for call in project.agent.calls()}) == 1
    assert project.files() == ["README.md", "a.txt"]
    assert not list(cluster.home("one").glob("flywheel/*/trees/*"))
    project.verify()
