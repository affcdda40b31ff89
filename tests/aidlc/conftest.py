from functools import partial

import pytest

from tests.aidlc.shards import INTENT
from tests.project import Project


@pytest.fixture
def aidlc(tmp_path):
    """Run `flywheel aidlc` in a folder that has no ledger and is no repository."""
    return partial(Project(tmp_path).run, "aidlc", cwd=tmp_path)


@pytest.fixture
def shard(tmp_path):
    return tmp_path / INTENT / "audit/host-0123456789ab.md"
