"""Bare `flywheel` in tmux, beside a wave."""

import shlex
import subprocess
import sys
import tempfile
from contextlib import contextmanager

import pytest

from tests.project import eventually, write

pytestmark = pytest.mark.real


@contextmanager
def terminal(command, cwd):
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short

        def tmux(*words):
            argv = ["tmux", "-u", "-f", "/dev/null", "-S", f"{folder}/socket", *words]
            return subprocess.run(argv, cwd=cwd, check=True, capture_output=True, text=True).stdout

        tmux("new-session", "-d", "-x", "100", "-y", "30", command)
        try:
            yield tmux
        finally:
            tmux("kill-server")


def test_it_follows_a_wave_to_its_landing_and_gives_the_terminal_back(project):
    go = project.scratch / "go"
    project.unit("a", [write("a.txt", "hello\n"), {"wait_for": go}, {"say": "All done."}])
    command = f"{shlex.quote(sys.executable)} -m flywheel; echo left with $?; cat"
    with terminal(command, project.root) as tmux:

        def shows(text, *keys):
            tmux("send-keys", *keys or [""])
            eventually(lambda: text in tmux("capture-pane", "-p"))

        shows("PLANNED 1")
        wave = project.spawn("run", "--all", "--land")
        shows("RUNNING 1")
        shows("> Write a.txt", "Enter")
        eventually((project.tree("a") / "a.txt").exists)
        shows("+hello", "4")
        go.touch()
        shows("All done.", "2")
        assert wave.wait() == 0
        shows("1 of 1 landed", "q")
        shows("left with 0", "q")
    project.verify()
