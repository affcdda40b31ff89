import json

import msgspec
import pytest

from flywheel.errors import FlywheelError
from flywheel.ledger import Tokens
from flywheel.streams import WORKER_RULES, Command, Context, Launch, adapter, lead_message

claude = adapter("claude").command


def after(command: Command, flag: str, count: int = 1) -> str:
    start = command.args.index(flag) + 1
    return " ".join(command.args[start : start + count])


def test_defaults() -> None:
    """A worker gets the rules and the project's instructions, no MCP server and no model flag."""
    command = claude(Launch())
    assert after(command, "--append-system-prompt") == WORKER_RULES
    assert after(command, "--setting-sources") == "user,project"
    assert after(command, "--strict-mcp-config", 2) == '--mcp-config {"mcpServers":{}}'
    assert not {"--model", "--resume", "--max-budget-usd", "--allowedTools"} & set(command.args)
    assert not command.files


def test_settings() -> None:
    """Each setting reaches its flag or its variable."""
    command = claude(
        Launch(
            model="opus", variant="high", session="s1", max_turns=7, budget_usd=1.5, shell_timeout=9
        )
    )
    flags = ("--model", "--effort", "--resume", "--max-turns", "--max-budget-usd")
    assert [after(command, flag) for flag in flags] == ["opus", "high", "s1", "7", "1.5000"]
    assert command.env == {"BASH_MAX_TIMEOUT_MS": "9000"}
    assert command.env_defaults == {"BASH_DEFAULT_TIMEOUT_MS": "9000"}


def test_tiny_budget() -> None:
    """What is left of a budget is never rounded to nothing."""
    assert after(claude(Launch(budget_usd=1e-6)), "--max-budget-usd") == "0.0001"


def test_policy() -> None:
    """Denied commands add to the denied tools, each pattern once."""
    command = claude(Launch(denied_tools=("Bash(rm:*)",), denied_commands=("npm publish", "rm")))
    assert command.denied == ("Bash(rm:*)", "Bash(npm publish:*)")
    assert after(command, "--disallowedTools", 3) == " ".join(
        (*command.denied, "--strict-mcp-config")
    )


def test_mcp_stays_out_of_argv() -> None:
    """MCP settings may hold tokens, so they go in a file."""
    mcp = {"mcpServers": {"db": {"env": {"TOKEN": "hunter2"}}}}
    command = claude(Launch(mcp=mcp, stem="/runs/t.r1"))
    assert "hunter2" not in " ".join(command.args)
    assert json.loads(command.files[after(command, "--mcp-config")]) == mcp


def test_stored_forms() -> None:
    """A command and a context can be kept beside the run file and read back."""
    context = Context(task="t", attempt="c1", adapter="claude", spent_before=Tokens(input=3))
    for value in (claude(Launch()), context):
        assert msgspec.json.decode(msgspec.json.encode(value), type=type(value)) == value


def test_unknown_adapter() -> None:
    """An unknown adapter is refused with the known ones."""
    with pytest.raises(FlywheelError, match=r"use one of: .*claude"):
        adapter("clod")


def test_lead_message() -> None:
    """The lead message is one line that says what follows it."""
    assert "brief" in lead_message(resume=False)
    assert "increment 2" in lead_message(resume=False, increment=2)
    assert "correction" in lead_message(resume=True)
