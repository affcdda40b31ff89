"""`status` with a million events over 20,000 units, and with none."""

from pathlib import Path

from benchmarks._harness import Contender, Failed, Sample, Scratch
from benchmarks._ledgers import long_and_empty


def contenders() -> list[Contender]:
    return long_and_empty(status)


def status(scratch: Scratch, repo: Path) -> Sample:
    sample = scratch.time("flywheel", "status", cwd=repo)
    if not sample.output:
        raise Failed("status printed nothing")
    return sample
