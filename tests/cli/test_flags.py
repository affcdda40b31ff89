"""Flags that several commands share mean the same in each."""

import argparse
import json

import pytest

from flywheel.cli._flags import duration, positive_duration
from flywheel.cli._parsing import command_names, parser_for


def test_no_duration_may_be_negative():
    actions = [action for name in command_names() for action in parser_for(name)._actions]
    kinds = {action.type for action in actions if action.metavar == "DUR"}
    assert kinds == {duration, positive_duration}
    for kind in kinds:
        with pytest.raises(argparse.ArgumentTypeError, match="negative"):
            kind("-5s")


def test_a_negative_timeout_starts_no_agent(project):
    project.unit("a")
    assert "negative" in project.run("run", "a", "--stall-timeout", "-5s", code=2).err
    assert [event.kind for event in project.events()] == ["planned"]


@pytest.mark.parametrize(
    "command", ["feedback", "feedback export", "audit --wave --list", "goal list"]
)
def test_verbose_goes_with_commands_that_check_their_flags(project, command):
    assert '"event": "command"' in project.run(*command.split(), "-v").err


def test_replay_as_json_cannot_drive_the_terminal(project):
    command = "echo \x9b2J \u202e"
    call = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": command}}
    stream = project.scratch / "stream.jsonl"
    stream.write_text(json.dumps({"type": "assistant", "message": {"content": [call]}}))
    out = project.run("replay", stream, "--adapter", "claude", "--json").out
    assert out.isascii()
    (finished,) = (e for e in map(json.loads, out.splitlines()) if e["kind"] == "finished")
    assert finished["commands"] == [command]
