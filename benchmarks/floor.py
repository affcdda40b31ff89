"""`factory --once` and `report` with 20,000 units and with 100: 200 times as long is linear."""

from functools import partial

from benchmarks._harness import Contender, Failed, Sample, Scratch
from benchmarks._ledgers import UNITS, project

_EVENTS_EACH = 8  # one attempt


def contenders() -> list[Contender]:
    return [
        Contender(f"{measure.__name__} {units}", partial(measure, units))
        for measure in (floor, report)
        for units in (100, UNITS)
    ]


def floor(units: int, scratch: Scratch) -> Sample:
    repo = project(units, events_each=_EVENTS_EACH)
    sample = scratch.time("flywheel", "factory", "--once", cwd=repo)
    if f"{units:,} of {units:,} landed" not in sample.output:
        raise Failed("the floor lacks units")
    return sample


def report(units: int, scratch: Scratch) -> Sample:
    repo, page = project(units, events_each=_EVENTS_EACH), scratch.path / "report.html"
    sample = scratch.time("flywheel", "report", "--out", page, cwd=repo)
    with page.open() as lines:
        if sum('class="unit"' in line for line in lines) != units:
            raise Failed("the report lacks units")
    return sample
