"""A cold `status`, a `log` and `verify --log` over 2,000 shards, and over ten times as many."""

import shutil
from functools import partial

from benchmarks._harness import Contender, Sample, Scratch
from benchmarks._ledgers import project, require_landed

COMMANDS = """
flywheel status --json && flywheel log --kind note --note hello && flywheel verify --log >/dev/null
"""


def contenders() -> list[Contender]:
    return [Contender(f"{size:,}", partial(use, size)) for size in (2_000, 20_000)]


def use(size: int, scratch: Scratch) -> Sample:
    repo = project(size, sharded=True, events_each=8)
    shutil.rmtree(repo / ".flywheel/cache")
    sample = scratch.time("sh", "-c", COMMANDS, cwd=repo)
    require_landed(sample.output, size)
    return sample
