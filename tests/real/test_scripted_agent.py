"""The scripted agent is only worth testing against while it sounds like the real claude."""

import json

import pytest

from flywheel.testing import ScriptedAgent

pytestmark = pytest.mark.real

FLAGS = [
    *("-p", "--output-format", "stream-json", "--verbose", "--model", "claude-sonnet-4-5"),
    *("--permission-mode", "acceptEdits", "--allowedTools", "Bash"),
    *("--disallowedTools", "Bash(git commit:*)"),
]

# What a parser reads. Where the value is a fact of the script it must match; elsewhere, its type.
SAME_VALUE = {
    *("type", "subtype", "cwd", "model", "role", "name", "file_path", "command", "tool_name"),
    *("is_error", "terminal_reason", "api_error_status", "error", "is_api_error_message"),
    *("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
    *("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"),
    *("costUSD", "total_cost_usd", "parent_tool_use_id", "text", "result", "errors"),
}
SAME_TYPE = {
    *("session_id", "id", "tool_use_id", "message", "content", "input", "tool_input", "usage"),
    *("permission_denials", "modelUsage", "claude-sonnet-4-5"),
}


def shape(value, key=""):
    match value:
        case dict():
            read = (name for name in value if name in SAME_VALUE | SAME_TYPE)
            return {name: shape(value[name], name) for name in read if value[name] is not None}
        case list():
            return [shape(item, key) for item in value]
        case float():
            return round(value, 9)
    return value if key in SAME_VALUE else type(value)


def outline(done):
    lines = [json.loads(line) for line in done.stdout.split("\n") if line]
    own_spend = shape(lines[-1].get("model_usage_since_last_result", {}))
    return done.returncode, [shape(line) for line in lines], own_spend


def test_the_stream_has_the_shape_of_claudes(agents, tmp_path):
    """A run, its resume into an API error and an unknown session all read the same."""
    first = [
        {"say": "PLAN go", "write": str(tmp_path / "a.txt"), "content": "a\n"},
        {"read": str(tmp_path / "a.txt"), "usage": {"input": 7, "cache_write": 9}},
        {"shell": "rm a.txt"},
        {"shell": "exit 3"},
    ]
    end = {"say": "Finished."}
    second = [{"shell": "echo again"}, {"error": {"status": 401, "message": "expired"}}]

    def converse(program, prompt):
        def run(prompt, *resume):
            env = {"CLAUDE_CODE_MAX_RETRIES": "0"}
            return agents.run(*program, *FLAGS, *resume, input=prompt, cwd=tmp_path, env=env)

        fresh = run(prompt)
        session = json.loads(fresh.stdout.partition("\n")[0])["session_id"]
        resumed = run("Go on.", "--resume", session)
        unknown = run("Go on.", "--resume", "00000000-0000-4000-8000-000000000000")
        return outline(fresh), outline(resumed), outline(unknown)

    ours = ScriptedAgent(tmp_path / "state")
    fake = converse(ours.command, ours.script([*first, {"deny": "git commit"}, end], second))
    real = converse(["claude"], agents.script([*first, {"shell": "git commit"}, end, *second]))
    assert fake == real
