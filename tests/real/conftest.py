import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.real.sandbox import Agents


@pytest.fixture
def agents() -> Iterator[Agents]:
    """The real agent CLIs, offline, answered by the scripted model.

    `flywheel`, `python`, node and git are on PATH too. `scripted_model` lists the steps.

    A step with no tool call ends the agent's run, and a resumed session goes on with the next
    step. flywheel sends a correction to the same session and quotes the failing gate's output in
    it, so there are two ways to script one:

    - put more steps after the `say` that ends the first attempt; or
    - have the gate print another script's `SCRIPT:` line when it fails.

    Any prompt that holds a `SCRIPT:` line starts that script from its top, even if the session
    has played it before. So keep the second script's line out of the brief, gates included (let
    the gate `cat` a file), and use the second way when a correction repeats the brief.
    """
    installed = os.environ.get("AGENTS_DIR", "")
    if not installed or not Path(installed, "node_modules", ".bin").is_dir():
        pytest.fail("AGENTS_DIR must be the npm prefix of the agent CLIs; run `make test-real`")
    # Not tmp_path: codex objects to a HOME under /tmp.
    with tempfile.TemporaryDirectory(prefix="agent-home.", dir="/var/tmp") as home:
        yield Agents(Path(installed).resolve(), Path(home))
