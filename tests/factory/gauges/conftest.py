import json
import time

import pytest

from flywheel.ledger import format_ts


@pytest.fixture
def clone(project):
    path = project.scratch / "clone"
    project.git("clone", "-q", str(project.root), str(path))
    return path


@pytest.fixture
def forge(project):
    """Put events in the ledger behind the rules' back."""

    def append(*events):
        with (project.home / "events.jsonl").open("a") as log:
            for event in events:
                print(json.dumps({"ts": format_ts(time.time_ns())} | event), file=log)

    return append
