"""`log` with a million events over 20,000 units, and with none."""

import os
from pathlib import Path

from benchmarks._harness import Contender, Failed, Sample, Scratch
from benchmarks._ledgers import long_and_empty


def contenders() -> list[Contender]:
    return long_and_empty(log)


def log(scratch: Scratch, repo: Path) -> Sample:
    task = f"new-{os.urandom(4).hex()}"
    event = ("--kind", "withdrawn", "--task", task, "--note", "not needed")
    sample = scratch.time("flywheel", "log", *event, cwd=repo)
    for copy in (".flywheel/state.json", "flywheel.md"):
        if task not in (repo / copy).read_text():
            raise Failed(f"{copy} lacks the event")
    return sample
