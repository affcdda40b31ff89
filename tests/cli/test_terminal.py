"""The command line among pipes, terminals and shells."""

import os
import pty
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from flywheel.cli._parsing import GROUPS, command_names, load, overview, parse

COLOUR = re.compile(rb"\x1b\[(?:\d+;)*(?:[349][0-8]|10[0-7])[;m]")


@pytest.fixture(autouse=True)
def buffered(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


@contextmanager
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        yield pipe


def on_a_terminal(project, *args, **variables):
    ours, theirs = pty.openpty()
    env = {k: v for k, v in os.environ.items() if k != "NO_COLOR"} | {"TERM": "xterm"} | variables
    process = project.spawn(*args, stdout=theirs, env=env)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, suppress(OSError):  # Linux's end of file
        while chunk := terminal.read(1 << 16):
            shown += chunk
    assert process.wait() == 0
    return shown


def test_the_overview_starts_with_the_five_that_matter_and_leaves_out_none():
    assert max(map(len, overview().splitlines())) < 80
    listed = re.findall(r"(?m)^  ([a-z-]+) ", overview())
    assert listed[:5] == ["demo", "init", "plan", "run", "status"]
    assert sorted(listed) == command_names()
    assert {load(name).GROUP for name in listed} == set(GROUPS)


@pytest.mark.parametrize("name", command_names())
def test_the_examples_in_help_are_accepted(name):
    examples = re.findall(rf"(?m)^  .*?\bflywheel {name}\b((?:.*\\\n)*.*)", load(name).__doc__)
    assert examples
    for example in examples:
        words = shlex.split(example.replace("\\\n", ""), comments=True)
        ends = [at for at, word in enumerate(words) if word in ("|", "<", ">", ">>", "&&", "&")]
        parse(name, words[: min(ends, default=None)])


@pytest.mark.parametrize("args", [["--help"], ["run", "--help"], ["status", "--json"]], ids=str)
def test_a_closed_pipe_ends_a_command_quietly(project, args):
    with closed_pipe() as pipe:
        process = project.spawn(*args, stdout=pipe, stderr=subprocess.PIPE)
    assert process.communicate()[1] == ""
    assert process.returncode == 141


def test_a_wave_runs_to_its_end_with_nobody_reading(project):
    project.unit("a")
    with closed_pipe() as pipe:
        assert project.spawn("run", "--all", "--land", "-v", stdout=pipe).wait() == 0
        assert project.spawn("run", "ghost", stdout=pipe).wait() == 1
    assert project.status("a") == "landed"


def test_a_command_needs_no_streams_at_all(project):
    script = '"$0" -m flywheel note hello <&- >&- 2>&-'
    subprocess.run(["sh", "-c", script, sys.executable], cwd=project.root, check=True)
    assert project.events()[0].note == "hello"


def test_no_color_takes_the_colour_off_a_terminal(project):
    assert COLOUR.search(on_a_terminal(project, "version", "-v"))
    project.unit("a")
    shown = on_a_terminal(project, "run", "--all", "--land", "-v", NO_COLOR="1")
    assert b"queue.batch" in shown and b'"event"' not in shown and not COLOUR.search(shown)


def test_bash_completes_commands_flags_and_tasks(project):
    project.unit("parser")
    script = """
        eval "$(flywheel completion bash)"
        function=$(complete -p flywheel | sed 's/.*-F \\([^ ]*\\).*/\\1/')
        compopt() { :; }  # it works only inside a real Tab
        for COMP_LINE; do
            COMP_POINT=${#COMP_LINE} COMP_TYPE=9; $function flywheel; echo "${COMPREPLY[*]}"
        done
    """
    lines = ["flywheel vali", "flywheel run --dry", "flywheel run p"]
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    argv = ["bash", "-c", script, "bash", *lines]
    offered = subprocess.check_output(argv, cwd=project.root, env=env, text=True)
    assert offered.split() == ["validate", "--dry-run", "parser"]
