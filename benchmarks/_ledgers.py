"""Projects whose ledgers are long. Each is built once for all rounds, as that takes a while."""

import itertools
import json
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from hashlib import sha256
from pathlib import Path

from benchmarks._harness import Contender, Failed, Sample, Scratch
from benchmarks.wave import HERE, repository
from flywheel.ledger import SECOND, Event, Header, Tokens, encode, format_ts

UNITS = 20_000
EVENTS_EACH = 50
GENESIS = sha256(b"flywheel shard v1").hexdigest()

_kept: list[tempfile.TemporaryDirectory[str]] = []


def long_and_empty(measure: Callable[[Scratch, Path], Sample]) -> list[Contender]:
    def on(units: int, scratch: Scratch) -> Sample:
        (scratch.bin / "claude").symlink_to(HERE / "fake_claude.sh")
        return measure(scratch, project(units))

    return [Contender("a million", partial(on, UNITS)), Contender("empty", partial(on, 0))]


@cache
def project(units: int, *, sharded: bool = False, events_each: int = EVENTS_EACH) -> Path:
    """A repository in which `units` units have landed, with a warm cache."""
    _kept.append(tempfile.TemporaryDirectory(prefix="flywheel-bench."))
    scratch = Scratch(Path(_kept[-1].name))
    repo = repository(scratch)
    scratch.run("flywheel", "init", "--gate", "true", cwd=repo)
    if sharded:
        scratch.run("flywheel", "log", "--shard", cwd=repo)
    clock = itertools.count(1_700_000_000 * SECOND + 1, SECOND // 7)
    prev = ""
    for number in range(units):
        task = f"old-{number:05}"
        name, prev = (f"events/{task}.jsonl", GENESIS) if sharded else ("events.jsonl", prev)
        with (repo / ".flywheel" / name).open("ab") as file:
            for event in _life(task, events_each):
                line = encode(event, ts=format_ts(next(clock)), prev=prev)
                file.write(line + b"\n")
                prev = sha256(line).hexdigest()
    require_landed(scratch.run("flywheel", "status", "--json", cwd=repo), units)
    return repo


def require_landed(status: str, units: int) -> None:
    if (landed := json.loads(status)["counts"].get("landed", 0)) != units:
        raise Failed(f"{landed} of {units} units were read")


def _life(task: str, events: int) -> Iterator[Event]:
    """A plan, as many attempts as fill the count, and a landing."""
    of = partial(Event, task=task)
    digest = sha256(task.encode()).hexdigest()
    brief, owns, tree = f".flywheel/briefs/{task}.txt", (f"src/{task}.py",), digest[:40]
    header = Header(owns=owns, gates=("make test",), sha256=digest)
    worker = {"session": digest[:36], "model": "sonnet"}

    def attempts() -> Iterator[Event]:
        for number in itertools.count(1):
            at = partial(of, attempt=f"r{number}")
            yield at(kind="dispatched", model="sonnet", adapter="claude", header=header, base=tree)
            yield at(kind="started", **worker)
            yield at(kind="worker_plan", note="PLAN order: read, write, test", **worker)
            tokens = Tokens(1200, 340, 0, 45000, 900)
            yield at(kind="finished", rc=0, reason="stop", tokens=tokens, cost=0.0421, **worker)
            yield at(kind="validated", rc=0, gate="g1", command="make test", tree=tree)
            yield at(kind="owns_checked", rc=0, tree=tree, paths=owns)

    yield of(kind="planned", brief=brief, owns=owns, header=header)
    yield from itertools.islice(attempts(), events - 2)
    yield of(kind="landed", commit=tree, tree=tree)
