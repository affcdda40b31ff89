"""1,000 idle controller ticks with a million events over 20,000 units, and with none."""

import sys
from dataclasses import replace
from pathlib import Path

from benchmarks._harness import Contender, Sample, Scratch
from benchmarks._ledgers import long_and_empty

TICKS = """
import time, anyio
from flywheel.factory.context import open_factory
from flywheel.factory.operate.attendants import Attendants
from flywheel.factory.operate.controller import controlling

async def main():
    async with open_factory(session="bench") as factory:
        with controlling(factory, health_every=300) as controller:
            await controller.tick(Attendants(factory))  # this one may record health
            start = time.perf_counter()
            for _ in range(1000):
                await controller.tick(Attendants(factory))
            print(time.perf_counter() - start)

anyio.run(main)
"""


def contenders() -> list[Contender]:
    return long_and_empty(tick)


def tick(scratch: Scratch, repo: Path) -> Sample:
    sample = scratch.time(sys.executable, "-c", TICKS, cwd=repo)
    return replace(sample, seconds=float(sample.output))
