"""20,000 durable appends from 200 concurrent producers, and SQLite with a commit for each."""

import resource
import sqlite3
import time
from contextlib import closing

import anyio

from benchmarks._harness import Contender, Failed, Sample, Scratch
from flywheel.ledger import Event, check_chain, encode, format_ts
from flywheel.ledger.writer import Ledger, open_ledger

PRODUCERS, EACH = 200, 100


def contenders() -> list[Contender]:
    return [Contender("flywheel", ledger), Contender("SQLite", sqlite)]


def event(producer: int) -> Event:
    return Event(task=f"unit-{producer}", kind="started", attempt="r1", session="s", model="sonnet")


def ledger(scratch: Scratch) -> Sample:
    async def produce(ledger: Ledger, producer: int) -> None:
        for _ in range(EACH):
            await ledger.append(event(producer))

    async def main() -> Sample:
        async with open_ledger(scratch.path) as ledger:
            start = time.perf_counter()
            async with anyio.create_task_group() as group:
                for producer in range(PRODUCERS):
                    group.start_soon(produce, ledger, producer)
            return since(start)

    sample = anyio.run(main)
    chain = check_chain(scratch.path)
    if not chain.intact or chain.lines != PRODUCERS * EACH:
        raise Failed(f"the ledger does not hold every event: {chain}")
    return sample


def sqlite(scratch: Scratch) -> Sample:
    """SQLite takes one writer at a time, so its best case is producers that never contend."""
    with closing(sqlite3.connect(scratch.path / "events.db", isolation_level=None)) as database:
        database.executescript(
            "pragma journal_mode = wal; pragma synchronous = full; create table events (line)"
        )
        start = time.perf_counter()
        for number in range(PRODUCERS * EACH):
            line = encode(event(number % PRODUCERS), ts=format_ts(time.time_ns()), prev="")
            database.execute("insert into events values (?)", (line,))
        return since(start)


def since(start: float) -> Sample:
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return Sample(time.perf_counter() - start, peak_mb)
