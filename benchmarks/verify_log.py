"""`verify --log` of a million events, and a `json.loads` loop over them."""

from functools import partial

from benchmarks._harness import Contender, Failed, Sample, Scratch
from benchmarks._ledgers import UNITS, project

LOOP = """
import json
with open(".flywheel/events.jsonl") as file:
    print(sum(1 for line in file if json.loads(line)), "lines")
"""


def contenders() -> list[Contender]:
    return [
        Contender("flywheel", partial(read, ("flywheel", "verify", "--log"))),
        Contender("json.loads", partial(read, ("python", "-c", LOOP))),
    ]


def read(command: tuple[str, ...], scratch: Scratch) -> Sample:
    sample = scratch.time(*command, cwd=project(UNITS))
    if int(sample.output.split()[-2]) < 1_000_000:
        raise Failed(f"not every line was read: {sample.output}")
    return sample
