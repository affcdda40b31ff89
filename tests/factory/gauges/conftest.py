import json
import time

import pytest

from flywheel.ledger import format_ts


@pytest.fixture
def refused(project):
    """Run a command that must fail by `rule` (or with no rule, as `code`) and write nothing."""

    def check(*args, rule="", code=6):
        before = project.events(), project.git("for-each-ref")
        result = project.run(*args, code=code)
        assert not rule or f"(rule {rule})" in result.err
        assert "fix:" in result.err
        assert (project.events(), project.git("for-each-ref")) == before
        return result.err

    return check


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
