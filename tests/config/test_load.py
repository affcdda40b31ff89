import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flywheel import config
from flywheel.config import Config, ConfigError
from flywheel.errors import FlywheelError

WORKER = {"name": "a", "adapter": "claude", "model": "m"}


def document(**keys: Any) -> dict[str, Any]:
    return {"version": 1, "workers": [WORKER], **keys}


def with_worker(**keys: Any) -> dict[str, Any]:
    return document(workers=[WORKER | keys])


def problems(doc: dict[str, Any]) -> list[str]:
    with pytest.raises(ConfigError) as caught:
        config.from_document(doc)
    return caught.value.problems


def test_missing_file(tmp_path: Path) -> None:
    """No file means one claude worker, and nowhere to send feedback."""
    loaded = config.load(tmp_path / "config.json")
    assert loaded == Config()
    assert (loaded.worker().adapter, loaded.worker().max_parallel) == ("claude", 4)
    assert loaded.feedback.upstream == ""


def test_zero_values() -> None:
    """Zero, empty and null mean the default, except where zero means off."""
    limits = {"max_turns": 0, "lost_after": "", "budget": None}
    limits |= {"rate_limit_retries": 0, "checkpoint_every": "0"}
    loaded = config.from_document(with_worker(max_parallel=0, stall_timeout=0) | {"limits": limits})
    worker = loaded.worker()
    assert (worker.max_parallel, worker.stall_timeout, loaded.max_turns(worker)) == (1, 600, 200)
    assert (str(loaded.limits.lost_after), loaded.limits.budget.wave_tokens) == ("24h0m0s", 0)
    assert (loaded.limits.rate_limit_retries, loaded.limits.checkpoint_every) == (0, 0)


@pytest.mark.parametrize("mode", ["auto", "bypassPermissions", "dontAsk", "manual", "plan"])
def test_each_permission_mode_in_claudes_help_is_taken(mode: str) -> None:
    loaded = config.from_document(with_worker(adapter="claude", permission_mode=mode))
    assert loaded.worker().permission_mode == mode


def test_workers() -> None:
    """A worker's own limits and tool lists replace the general ones."""
    own = {"name": "b", "max_turns": 5, "unit_cost_usd": 1, "disallowed_tools": ["Edit"]}
    loaded = config.from_document(
        document(workers=[WORKER, WORKER | own], limits={"unit_cost_usd": 3})
    )
    a, b = loaded.worker(), loaded.worker("b")
    assert (loaded.unit_cost_cap(a), loaded.unit_cost_cap(b), loaded.max_turns(b)) == (3, 1, 5)
    assert (len(a.denied_tools), a.permitted_tools, b.denied_tools) == (27, ("Bash",), ("Edit",))
    [objection] = config.advice(loaded)
    assert objection.startswith("workers.b.disallowed_tools") and "git push" in objection
    with pytest.raises(FlywheelError, match="choose from a, b"):
        loaded.worker("zzz")


@pytest.mark.parametrize(
    ("doc", "expected"),
    [
        (document(version=2), "version: must be 1"),
        (document(workers=[]), "workers: needs at least one"),
        (document(workers=[WORKER, WORKER]), 'workers[1].name: "a" is used twice'),
        (document(workers=[3, WORKER]), "workers[0]: must be an object, not 3"),
        (document(limts={}), 'limts: unknown key; did you mean "limits"?'),
        (document(setup="make"), 'setup: unknown key; it belongs under "worktree"'),
        (with_worker(name="A"), "workers[0].name:"),
        (with_worker(model=""), "workers[0].model: is required"),
        (with_worker(model="a\0"), "workers[0].model: holds a NUL"),
        (with_worker(adapter="cluade", max_turns=3), 'did you mean "claude"?'),
        (with_worker(adapter="pi", max_turns=3), "max_turns: is for claude workers only"),
        (with_worker(adapter="pi", permission_mode="plan"), "permission_mode: is for claude"),
        (with_worker(adapter="command"), "command: is required"),
        (with_worker(adapter="command", command="x"), "command: must be a list"),
        (with_worker(stall_timeout="10m"), "must be a whole number"),
        (with_worker(max_parallel=False), "must be a whole number, not false"),
        (with_worker(max_parallel=-1), "must not be negative"),
        (with_worker(mcp={"servers": {}}), "mcpServers"),
        (with_worker(fallbacks=[{"model": "m"}]), "must differ"),
        (with_worker(routing={}), "routing.candidates: needs at least one"),
        (with_worker(routing={"candidates": ["x", "x"]}), 'lists "x" twice'),
        (document(limits={"gate_timeout": 60}), "must be a duration"),
        (document(limits={"gate_timeout": "0"}), "must be more than zero"),
        (document(limits={"rate_limit_pause_at": 95}), "must be at most 1"),
        (document(limits={"unit_cost_usd": float("nan")}), "out of range"),
        (document(lease={"ttl": "1m"}), "lease.renew_interval: is required"),
        (document(lease={"ttl": "1m", "renew_interval": "1m"}), "lease.ttl: must be longer"),
        (document(lines=[{"name": "x", "worker": "b"}]), 'no worker is named "b"'),
        (document(hosts=[{"name": "big"}]), 'needs "ssh" or "dask"'),
        (document(hosts=[{"name": "big", "ssh": "a", "dask": "b"}]), "has both"),
        (document(review={"panel": [{"persona": "test"}]}), 'did you mean "tests"?'),
        (document(worktree={"carry": ["../x"]}), "worktree.carry[0]:"),
        (document(integration={"branch": "-x"}), "integration.branch:"),
        (document(worker_policy={"deny": ["ok", "rm *"]}), "worker_policy.deny[1]:"),
        (document(staffing={"lead": {"independence": "session"}}), "for the auditor only"),
        (document(staffing={"lead": {"model": "m"}, "auditor": {"model": "m"}}), "the lead's too"),
        (document(staffing={"lead": {"session": "s"}, "reviewer": {"session": "s"}}), "differ"),
    ],
)
def test_one_mistake(doc: dict[str, Any], expected: str) -> None:
    """One mistake gives one problem, which names its key."""
    [problem] = problems(doc)
    assert expected in problem


def test_all_problems_together(tmp_path: Path) -> None:
    """Repeated keys, unknown keys, wrong types and conflicts come in one report."""
    path = tmp_path / "config.json"
    doc = with_worker(adapter="command", modle="x", max_parallel="4")
    path.write_text('{"version": 1, ' + json.dumps(doc)[1:])
    with pytest.raises(ConfigError) as caught:
        config.load(path)
    assert len(caught.value.problems) == 4
    assert str(path) in str(caught.value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{\n  "version": oops\n}', "line 2, column 14"),
        ("", "line 1, column 1"),
        ("[]", "one JSON object"),
        pytest.param("[" * 100_000, "is not valid", id="deep"),
    ],
)
def test_not_a_document(tmp_path: Path, text: str, expected: str) -> None:
    """A file that is not a JSON object is refused with the place of the fault."""
    path = tmp_path / "config.json"
    path.write_text(text)
    with pytest.raises(ConfigError, match=expected):
        config.load(path)


def test_saved_on_windows(tmp_path: Path) -> None:
    """A BOM and CRLF change nothing."""
    path = tmp_path / "config.json"
    path.write_text(json.dumps(document(), indent=2), encoding="utf-8-sig", newline="\r\n")
    assert config.load(path) == config.from_document(document())


def test_write_document(tmp_path: Path) -> None:
    """Only a valid document is written, and it reads back as it was."""
    path = tmp_path / "new" / "config.json"
    with pytest.raises(ConfigError):
        config.write_document(path, config.default_document("nobody", "m"))
    assert not path.parent.exists()
    config.write_document(path, doc := config.default_document("codex", "m", "high"))
    assert config.read_document(path) == doc


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.data(), JSON)
def test_any_value_anywhere(data: st.DataObject, value: Any) -> None:
    """Whatever is put at any key, the result is a config or a ConfigError."""
    doc = config.show(Config())
    node: Any = doc
    while True:
        step = data.draw(
            st.sampled_from(list(node if isinstance(node, dict) else range(len(node))))
        )
        if not (node[step] and isinstance(node[step], dict | list) and data.draw(st.booleans())):
            break
        node = node[step]
    node[step] = value
    try:
        loaded = config.from_document(doc)
    except ConfigError as error:
        assert error.problems
    else:
        assert config.from_document(config.show(loaded)) == loaded


def test_a_good_config_is_cheap(tmp_path: Path) -> None:
    """Loading a valid config imports nothing that only mistakes need."""
    code = (
        "import sys, pathlib, flywheel.config as c; c.load(pathlib.Path('none'));"
        "assert not {'difflib', 'anyio', 'rich'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
