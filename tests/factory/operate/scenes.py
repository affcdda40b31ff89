"""The states that a failure leaves a project in."""

import os
import signal

from tests.project import eventually, write


def limited(seconds):
    return {"error": {"status": 429, "message": "slow down", "resets_in": seconds}}


def reasons(project, task=None):
    return [event.reason for event in project.events("finished", task)]


def running(project, *tasks, flags=("--land",)):
    """A wave whose agents have each written half, and wait for the file `go`."""
    for task in tasks:
        half = [write(f"{task}.txt", "half"), {"touch": project.scratch / task}]
        whole = write(f"{task}.txt", "whole")
        project.unit(task, [*half, {"wait_for": project.scratch / "go"}, whole], [whole])
    wave = project.spawn("run", *tasks, *flags)
    eventually(lambda: all((project.scratch / task).exists() for task in tasks))
    eventually(lambda: len(project.events("started")) == len(tasks))
    return wave


def orphaned(project, *tasks):
    wave = running(project, *tasks)
    wave.kill()
    wave.wait()


def rebooted(project, *tasks):
    orphaned(project, *tasks)
    for call in project.agent.calls():
        os.killpg(os.getpgid(call.pid), signal.SIGKILL)
    eventually(lambda: not project.processes())


def let_go(project):
    (project.scratch / "go").touch()
