"""`run` of one unit with a million events over 20,000 units, and with none."""

import os
from pathlib import Path

from benchmarks._harness import Contender, Failed, Sample, Scratch
from benchmarks._ledgers import long_and_empty
from benchmarks.wave import BRIEF


def contenders() -> list[Contender]:
    return long_and_empty(dispatch)


def dispatch(scratch: Scratch, repo: Path) -> Sample:
    unit = f"unit-{os.urandom(4).hex()}"
    brief = repo / f".flywheel/briefs/{unit}.txt"
    brief.write_text(BRIEF.format(unit=unit))
    scratch.run("flywheel", "plan", brief, cwd=repo)
    sample = scratch.time("flywheel", "run", unit, cwd=repo)
    if not (repo / f"{unit}.txt").exists():
        raise Failed("the agent did not run")
    return sample
