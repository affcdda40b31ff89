"""`schedule`, against stand-ins for systemctl and launchctl."""

import os
import plistlib
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

STAND_IN = """#!/bin/sh
cd "$(dirname "$0")"
echo "$*" >>calls
[ -e broken ] && { echo "Failed to connect to bus" >&2; exit 1; }
case "$*" in
  *is-active*|print*) [ -e active ];;
  *restart*|bootstrap*) touch active;;
  *disable*|bootout*) rm active;;
esac
"""
AWKWARD = """printf '%s\\n' "$FLYWHEEL_ANDON" >>"$HOME/told me" ; true"""


@pytest.fixture
def manager(project, monkeypatch):
    (folder := project.scratch / "bin").mkdir()
    for name in ("systemctl", "launchctl"):
        (folder / name).write_text(STAND_IN)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(project.scratch))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-for-a-file")
    monkeypatch.setattr(sys, "platform", "linux")
    return folder


def install(project, *flags):
    return [
        Path(name) for name in project.run("schedule", "install", "--json", *flags).json["files"]
    ]


def start(service):
    """Run a service's command, read as systemd reads it."""
    line = service.read_text().partition("ExecStart=:")[2]
    return subprocess.run(shlex.split(line.replace("%%", "%")), cwd="/", capture_output=True)


def test_a_systemd_timer_runs_the_controller(project, manager):
    install(project)
    service, timer = install(project, "--every", "2m")
    assert "OnUnitActiveSec=120\n" in timer.read_text()
    assert "KillMode=process" in service.read_text()
    assert "not-for-a-file" not in service.read_text()
    assert start(service).returncode == 0
    assert project.events("health")[0].health.stale_after == "3m0s"
    assert "active, every 2m0s" in project.run("schedule", "status").out

    assert "removed" in project.run("schedule", "remove").out
    assert not (os.listdir(timer.parent) or (manager / "active").exists())
    assert "not installed" in project.run("schedule", "remove").out
    project.run("schedule", "install", "--every", "59s", code=2)


def test_a_refusal_leaves_things_as_they_were(project, manager):
    _, timer = install(project)
    before = timer.read_text()
    (manager / "broken").touch()
    assert "cron" in project.run("schedule", "install", "--every", "1h", code=1).err
    project.run("schedule", "install", "--fleet", code=1)
    project.run("schedule", "install", "--notify", "a\nExecStartPre=b", code=1)
    assert (timer.read_text(), len(os.listdir(timer.parent))) == (before, 2)


def test_the_fleets_timer_tells_of_each_alert_once(project, manager):
    project.run("fleet", "add")
    project.unit("a", [{"error": {"status": 400, "message": "no"}}])
    project.run("run", "a", code=4)
    service, _ = install(project, "--fleet", "--notify", AWKWARD)
    assert [start(service).returncode for _ in range(2)] == [0, 0]
    assert (project.scratch / "told me").read_text() == "repo: a failed\n"
    assert project.events("health")


def test_launchd_gets_an_agent_of_the_users(project, manager, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    install(project)
    [path] = install(project, "--notify", AWKWARD)
    job = plistlib.loads(path.read_bytes())
    assert path.parent == project.scratch / "Library/LaunchAgents"
    assert (job["StartInterval"], job["ProgramArguments"][-1]) == (900, AWKWARD)
    assert job["AbandonProcessGroup"]
    assert "active, every 15m0s" in project.run("schedule", "status").out
    project.run("schedule", "remove")
    verbs = [line.split()[0] for line in (manager / "calls").read_text().splitlines()]
    assert [verb for verb in verbs if verb != "print"] == ["bootstrap", "bootout"] * 2
    assert not path.exists()


@pytest.mark.real
def test_systemd_accepts_the_units(project, manager):
    units = install(project, "--notify", AWKWARD)
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "flywheel-" not in done.stderr
