"""A unit's setup, agent and gates run on its host, and all else is as if they had run here."""

import os
import shutil
import time
from datetime import datetime, timedelta, timezone

import pytest

from flywheel.factory.remote import link
from flywheel.ledger import SECOND, parse_ts
from tests.project import write

LAND = ("run", "--all", "--land")
GIT = shutil.which("git")  # by its full path, it goes round the guard


@pytest.mark.slow
def test_a_wave_lands_from_a_host_which_is_left_clean(project, far):
    project.commit({"old": "", ".gitignore": "*.log\n"})
    project.git("tag", "-am", "One", "v1")
    project.write({".git/info/exclude": "*.mine\n"})
    odd = "mkdir d; printf '\\0\\377' >'d/it'\\''s ü'; chmod +x d/*; ln -s d link; rm old"
    gates = ['test "$PWD" = "$FLYWHEEL_WORKTREE" -a -f a.log', "git describe | grep v1-1"]
    gates.append('test -z "$(git status --porcelain)" || exit; [[ $PWD != *disk* ]] || echo there')
    project.unit("a", {"shell": f"{odd}; touch a.log a.mine"}, owns="d/, link, old", gate=gates)
    project.run("run", "a", "-j1")
    assert (project.home / "evidence/a/r1/gate-3.log").read_text() == "there\n"
    assert not {"a.log", "a.mine", "old"} & set(os.listdir(project.tree("a")))
    assert (project.tree("a") / "link/it's ü").read_bytes() == b"\0\xff"
    assert os.access(project.tree("a") / "d/it's ü", os.X_OK)
    assert len(far.trees) == 1

    project.run("log", "--task", "a", "--kind", "withdrawn", "--note", "not now")
    project.unit("b")
    project.unit("c", needs="b", gate="test -f b.txt")
    project.run(*LAND)
    assert {"b.txt", "c.txt"} < set(project.files())
    assert {event.host for event in project.events("dispatched")} == {"far"}
    assert {event.host for event in project.events("validated", "c")} == {"far"}
    assert all(str(far.root) in call.cwd for call in project.agent.calls())
    assert len(far.trees) == 1  # the withdrawn unit's, whose work has not landed
    project.verify()


@pytest.mark.slow
def test_units_go_where_slots_are_free_and_corrections_to_their_session(project, hosts):
    entries = [hosts["far"].entry(slots=2), hosts["other"].entry(slots=1)]
    project.configure(hosts=[*entries, {"name": "local", "slots": 1}])
    for task in "abcd":
        meet = [{"touch": project.scratch / task}]
        meet += [{"wait_for": project.scratch / other} for other in "abcd"]
        turns = [*meet, write(f"{task}.txt", "wrong")], [write(f"{task}.txt", "right")]
        project.unit(task, *turns, gate=f"grep right {task}.txt")
    project.run(*LAND)
    went = [[event.host for event in project.events("dispatched", task)] for task in "abcd"]
    assert sorted(went) == [["", ""], ["far", "far"], ["far", "far"], ["other", "other"]]
    assert len({(call.session, call.cwd) for call in project.agent.calls()}) == 4
    assert not hosts["far"].trees
    project.verify()


@pytest.mark.slow
def test_a_host_runs_no_more_agents_than_it_has_slots(project, far):
    project.configure(hosts=[far.entry(slots=1)])
    for task in "ab":
        project.unit(task)
    project.run(*LAND, "-j", "2")
    kinds = [event.kind for event in project.events() if event.kind in ("dispatched", "finished")]
    assert kinds == ["dispatched", "finished"] * 2


@pytest.mark.slow
def test_only_what_a_host_lacks_travels_and_in_as_many_calls(project, far):
    def cost_of(task):
        project.unit(task)
        far.scripts.clear()
        project.run(*LAND)
        return sum(len(data) for _, data in far.scripts), len(far.scripts)

    _, few_files = cost_of("a")
    project.commit({f"many/{n}": os.urandom(500).hex() for n in range(200)})
    sent, many_files = cost_of("b")
    assert sent > 100_000 and many_files == few_files
    assert cost_of("c")[0] < 10_000
    assert far.returned < 10_000


def test_a_resumed_unit_sends_only_its_unfinished_work(project, far):
    project.commit({"big": os.urandom(50_000).hex()})
    fails = [write("a.txt"), {"error": {"status": 400, "message": "No."}}]
    project.unit("a", fails, [write("a.txt", "whole")])
    project.run("run", "a", "--worktree", code=4)
    far.scripts.clear()
    project.run("run", "a", "--worktree", "--resume")
    assert sum(len(data) for _, data in far.scripts) + far.returned < 20_000


@pytest.mark.slow
def test_setup_links_copies_and_installs_are_the_hosts(project, far, monkeypatch):
    npm, log = project.scratch / "bin/npm", project.scratch / "installs"
    project.write({npm: f"#!/bin/sh\npwd >>{log}; mkdir -p node_modules .venv; echo >>README.md"})
    npm.chmod(0o755)
    monkeypatch.setenv("PATH", f"{npm.parent}:{os.environ['PATH']}")
    project.commit({"package.json": "{}", ".gitignore": "node_modules/\n.venv/\n"})
    project.write({"data/big": "1", "my [env]": "KEY=1"})
    project.configure(worktree={"setup": "npm ci"}, review={"group_gates": ["true"]})
    header = "needs-state: data/ (link), my [env] (copy)"
    gate = 'test -L data -a -f data/big -a -f "my [env]" -a "$VIRTUAL_ENV" = "$PWD/.venv"'
    project.unit("a", write("a.txt"), {"shell": gate}, owns="**", header=header, gate=gate)
    project.unit("b", needs="a", gate="test -f a.txt")
    project.unit("c", {"shell": "ls >c.txt; echo 1 >package.json"}, owns="**", needs="b")
    project.run(*LAND)
    assert project.git("show", "main:README.md") == "# sample"
    assert project.files() == [".gitignore", "README.md", "a.txt", "b.txt", "c.txt", "package.json"]
    assert "data" not in project.git("show", "main:c.txt")
    assert log.read_text().count(str(far.root)) == 2  # at first, and for the changed manifest
    project.verify()


def test_what_a_setup_script_leaves_is_no_units_work(project, far):
    project.write({"tools/ready.sh": "touch ready"})
    project.configure(worktree={"setup": "sh tools/ready.sh"})
    project.unit("a", gate="test -f ready")
    project.run(*LAND)
    assert project.files() == ["README.md", "a.txt"]


@pytest.mark.slow
def test_submodules_travel_without_their_origin(project, far):
    origin = project.scratch / "library"
    project.git("clone", "-q", project.root, origin)
    project.git("-c", "protocol.file.allow=always", "submodule", "add", origin, "my lib")
    project.git("commit", "-qm", "Add a submodule")
    origin.rename(project.scratch / "gone")
    project.unit("a", write("a.txt"), write("my lib/junk"), gate="test -f 'my lib/README.md'")
    project.unit("b", needs="a", gate="test ! -e 'my lib/junk'")
    project.run(*LAND)


@pytest.mark.slow
def test_a_gate_that_changes_a_file_or_hangs_has_not_passed(project, far):
    project.configure(limits={"gate_timeout": "2s"})
    gates = ["echo repaired >a.txt; git add -u", "grep x a.txt", "sleep 600"]
    project.unit("a", gate=gates)
    project.run(*LAND, "--corrections", "0", code=5)
    readings = [(event.reason, event.rc) for event in project.events("validated", "a")]
    assert readings == [("changed-files", 0), ("", 0), ("timeout", None)]


def test_the_guard_refuses_writes_and_one_that_goes_round_it_is_signalled(project, far):
    log = project.scratch / "log"
    project.unit("a", write("a.txt"), {"shell": f"git status && git add -A; echo $? >{log}"})
    project.unit("b", write("b.txt"), {"shell": f"{GIT} add -A; {GIT} tag v1"})
    project.run(*LAND, code=6)
    assert log.read_text() == "1\n"
    (signal,) = [event for event in project.events("signal") if event.signal == "git-write"]
    assert signal.task == "b" and "tags: +v1, index: staged b.txt" in signal.note
    assert project.files() == ["README.md", "a.txt"]


def test_a_reset_is_read_by_the_hosts_clock(project, far, monkeypatch):
    noon = datetime.now(timezone(timedelta(hours=-7))) + timedelta(hours=3)
    message = f"You've hit your limit · resets {noon:%I:%M%p}"
    project.configure(limits={"rate_limit_retries": 0})
    project.unit("a", {"error": {"status": 429, "message": message}})
    monkeypatch.setattr(link, "_library", lambda old=link._library: f"export TZ=XXX+7\n{old()}")
    project.run("run", "a", "--worktree", code=4)
    reset = parse_ts(project.events("finished")[0].reset_at) / SECOND
    assert reset - time.time() == pytest.approx(3 * 3600, abs=600)


@pytest.mark.slow
def test_a_dry_run_checks_each_host_and_an_unfit_one_gets_no_unit(project, hosts):
    project.configure(hosts=[hosts["other"].entry(), hosts["far"].entry()])
    hosts["other"].is_away = lambda: True
    project.unit("a")
    shown = project.run(*LAND, "--dry-run", code=6).out
    assert "far: ok: git version" in shown and "other: NOT FIT: host other does not" in shown
    assert not hosts["far"].trees
    checks = project.run("doctor", "--json", code=1).json["checks"]
    assert [(c["name"], c["level"]) for c in checks[-2:]] == [
        ("host far", "ok"),
        ("host other", "fail"),
    ]

    workers = [project.agent.worker()]
    project.configure(workers=[project.agent.worker(command=["no-such-agent"])])
    assert "'no-such-agent' is not on the PATH" in project.run(*LAND, code=6).out
    project.configure(workers=workers)
    assert "pass --worktree" in project.run("run", "a", code=6).err
    assert not project.events("dispatched")
    project.run(*LAND)
    assert project.events("dispatched")[0].host == "far"


def test_an_old_git_a_full_disk_and_a_wrong_clock_are_each_named(project, far, monkeypatch):
    tools = project.scratch / "bin"
    project.write({tools / "git": "#!/bin/sh\necho git version 2.30.9"})
    project.write({tools / "date": f"#!/bin/sh\necho {int(time.time()) - 3600}"})
    for tool in tools.iterdir():
        tool.chmod(0o755)
    monkeypatch.setattr(link, "_library", lambda old=link._library: f"PATH={tools}:$PATH\n{old()}")
    project.configure(limits={"min_free_bytes": 1 << 60})
    told = str(project.run("doctor", "--json", code=1).json["checks"][-1])
    assert "needs git 2.31" in told and "MiB free" in told and "s behind" in told
