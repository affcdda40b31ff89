"""A wave's start and end in the ledger."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from msgspec.structs import replace

from flywheel.factory.context import Factory
from flywheel.factory.wave.options import Tally
from flywheel.ledger import Event, WaveRecord


@asynccontextmanager
async def recording(factory: Factory, tally: Tally, jobs: int) -> AsyncIterator[None]:
    """The start rides on the wave's first step, so a wave that takes none leaves no trace."""
    wave = WaveRecord(
        id=os.urandom(6).hex(), units=tuple(tally.tasks), jobs=jobs, target=tally.target
    )
    factory.new_waves.append(wave)
    try:
        yield
    finally:
        if wave in factory.new_waves:
            factory.new_waves.remove(wave)
        else:
            await factory.ledger.append(_end(wave, tally))


def _end(wave: WaveRecord, tally: Tally) -> Event:
    failed = {task: end.cause.partition("\n")[0] for task, end in tally.ends.items() if end.code}
    unfinished = tuple(task for task in wave.units if task not in tally.ends)
    done = len(wave.units) - len(failed) - len(unfinished)
    return Event(
        kind="note",
        note=f"wave {wave.id} ended: {done} of {len(wave.units)} units got there",
        wave=replace(wave, failed=failed, unfinished=unfinished),
    )
