import json
from pathlib import Path

import pytest

from flywheel import config
from flywheel.config import Config
from flywheel.errors import FlywheelError


@pytest.fixture
def path(tmp_path: Path) -> Path:
    config.write_document(tmp_path / "config.json", config.default_document("claude", "m"))
    return tmp_path / "config.json"


@pytest.mark.parametrize(
    ("key", "text", "shown"),
    [
        ("workers.default.max_turns", "30", "30"),
        ("workers[0].max_parallel", "0", "1"),
        ("model", "123", "123"),
        ("command", "python 'my agent.py'", "python 'my agent.py'"),
        ("fallbacks", "x, y", "x,y"),
        ("routing.candidates", "x,y", "x,y"),
        ("limits.budget.wave_cost_usd", "25", "25"),
        ("limits.gate_timeout", "90s", "1m30s"),
        ("lease.ttl", "2m", "2m0s"),
        ("review.required", "True", "true"),
        ("review.group_gates", "[ -f a,b ] ;;\nmake\ntrue\n", "[ -f a,b ];;make;;true"),
        ("review.group_gates", "true", "true"),
        ("review.group_gates", '["a", "b"]', "a;;b"),
        ("review.group_gates", "", ""),
        ("review.panel", "", "correctness,tests,errors,contract,docs"),
        ("mcp", '{"mcpServers": {}}', '{"mcpServers": {}}'),
    ],
)
def test_set_then_get(path: Path, key: str, text: str, shown: str) -> None:
    """`get` gives what was set, in a form that `set` takes again."""
    for written in (text, shown):
        config.set_key(path, key, written)
        assert config.get(config.load(path), key) == shown


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        ("limits.per_hots", "1", 'did you mean "per_host"?'),
        ("workers.defualt.model", "x", 'did you mean "default"?'),
        ("worktree.setup.x", "1", "as a whole"),
        ("review.panel_min_lines", "1.5", "whole number"),
        ("review.panel_min_lines", "-1", "negative"),
        ("review.allowed_tools", "a;;;;b", "must not be empty"),
        ("lease.ttl", "1s", "must be longer"),
        ("model", "", "is required"),
        ("workers.default", "", "at least one"),
        ("hosts", "big", "JSON list"),
        ("command", "a 'b", "quot"),
        ("", "x", "unknown config key"),
    ],
)
def test_refused(path: Path, key: str, text: str, expected: str) -> None:
    """A bad key or value is explained, and the file is left as it was."""
    before = path.read_bytes()
    with pytest.raises(FlywheelError) as caught:
        config.set_key(path, key, text)
    assert expected in str(caught.value)
    assert path.read_bytes() == before


def test_the_rest_is_kept(path: Path) -> None:
    """Setting a key and clearing it again leaves the same bytes, as private as they were."""
    path.chmod(0o600)
    before = path.read_bytes()
    config.set_key(path, "integration.branch", "trunk")
    config.set_key(path, "integration.branch", "")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (before, 0o600)


def test_panel_members_keep_their_reviewer(path: Path) -> None:
    """Rewriting the list of personas does not forget who reviews each."""
    config.set_key(path, "review.panel", "tests,docs")
    config.set_key(path, "review.panel.tests.worker", "default")
    config.set_key(path, "review.panel", "security,tests")
    assert [member.worker for member in config.load(path).review.panel] == ["", "default"]


def test_repair(path: Path) -> None:
    """A file with several mistakes can be mended one key at a time."""
    broken = {"limits": {"per_host": "x"}, "worktree": 3, "limts": {}, "model": "misplaced"}
    path.write_text(json.dumps(config.read_document(path) | broken))
    with pytest.raises(FlywheelError):
        config.set_key(path, "limits.per_host", "x")
    for key, text in {
        "limits.per_host": "2",
        "worktree.setup": "x",
        "limts": "",
        "model": "",
    }.items():
        config.set_key(path, key, text)
    assert config.load(path).limits.per_host == 2


def test_every_key_is_documented() -> None:
    """The manual names every key that `show` prints."""
    manual = (Path(__file__).parents[2] / "docs" / "config.md").read_text()

    def check(node: object) -> None:
        if isinstance(node, list):
            for entry in node:
                check(entry)
        elif isinstance(node, dict):
            for key, value in node.items():
                assert any(f"{before}{key}" in manual for before in "`."), key
                check(value)

    check(config.show(Config()))
