"""Measuring commits in the merge queue's own tree. Hold the landing lock."""

import time
from collections.abc import Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from itertools import islice

from msgspec.structs import replace

from flywheel.concurrency import flocked
from flywheel.factory.context import Factory
from flywheel.factory.gauges.gates import open_bench, reading
from flywheel.factory.trees.environment import prepare
from flywheel.factory.trees.setup import drop_traces
from flywheel.ledger import Event, Header
from flywheel.protocol import history as past
from flywheel.protocol.passes import quiet_commands
from flywheel.protocol.readings import passed

_GROUP = "group:land-"
_STAND_INS = 50
_LANDINGS_SEARCHED = 1000
_NAMES_THE_BASE = "FLYWHEEL_BASE"


def landing_lock(factory: Factory) -> AbstractAsyncContextManager[None]:
    """Held by whoever uses the queue's tree or moves a target. Taken before any other lock."""
    return flocked(factory.paths.locks / "@land.lock")


class Trials:
    """Remembers its readings, so that no gate runs twice on one tree."""

    def __init__(self, factory: Factory) -> None:
        self._factory = factory
        self._known: dict[tuple[str, str, str], Event] = {}
        self._number = 0
        self.seconds = 0.0  # how long the latest trial that ran anything took

    async def run(
        self,
        commit: str,
        commands: Iterable[str],
        *,
        base: str,
        headers: Sequence[Header] = (),
        stop_at_red: bool = True,
    ) -> list[Event]:
        """Readings of `commit`, in order and not yet recorded. A failed setup is a red reading."""
        factory = self._factory
        tree = await factory.repo.measured_tree(commit)
        keys = {c: (tree, c, base if _NAMES_THE_BASE in c else "") for c in commands}

        wanted: dict[str, str] = {}
        for number, (command, key) in enumerate(keys.items(), 1):
            if key not in self._known:
                wanted[f"g{number}"] = command
            elif stop_at_red and not passed(self._known[key]):
                break

        if wanted:
            began = time.monotonic()
            site = await factory.trees.for_queue(commit)
            since = (site.tree.git_dir / "index").stat().st_ctime_ns
            drop = partial(drop_traces, factory, site, since=since, base=base, commit=commit)
            group = self._next_group()
            # Each trial has its own folder of evidence, whichever group its readings end up in.
            template = reading(factory, site, task=group, attempt="", tree=tree, commit=commit)
            setup = await prepare(factory, site, headers, task=group, base=base)
            if setup and setup.reason:
                await drop()
                failed = replace(template, gate="setup", command=setup.command, rc=setup.rc)
                return [replace(failed, reason=setup.reason, note=setup.note)]
            snapshot = await site.tree.snapshot() if setup else None
            async with open_bench(factory, site, snapshot, template, base=base) as bench:
                quiet = quiet_commands(headers)
                for event in await bench.read_all(wanted, quiet=quiet, stop_at_red=stop_at_red):
                    self._known[keys[event.command]] = event
            self.seconds = time.monotonic() - began
            if not all(passed(self._known[key]) for key in keys.values() if key in self._known):
                await drop()

        readings = []
        for key in keys.values():
            readings.append(replace(self._known[key], commit=commit))
            if stop_at_red and not passed(readings[-1]):
                break
        return readings

    async def record(self, readings: Sequence[Event]) -> str:
        """Append `readings` as a group of their own, and return its task."""
        group = _GROUP + str(self._number)
        if self._factory.ledger.refresh().history(group) or not self._number:
            group = self._next_group()
        await self._factory.ledger.append(
            *(
                replace(event, task=group, gate=f"g{number}")
                for number, event in enumerate(readings, 1)
            )
        )
        return group

    def _next_group(self) -> str:
        state = self._factory.ledger.refresh()
        if not self._number:
            used = (task.removeprefix(_GROUP) for task in state.tasks() if task.startswith(_GROUP))
            self._number = max(map(int, filter(str.isdecimal, used)), default=0)
        evidence = self._factory.paths.evidence
        self._number += 1
        while (
            state.history(f"{_GROUP}{self._number}")
            or (evidence / f"@land-{self._number}").exists()
        ):
            self._number += 1
        return f"{_GROUP}{self._number}"


def stand_ins(factory: Factory, tasks: Iterable[str] | None = None) -> list[str]:
    """Gates of landed units (by default the latest), which later units must keep green."""
    if tasks is None:
        tasks = (e.task for e in islice(factory.state.newest("landed"), _LANDINGS_SEARCHED))
    gates: dict[str, None] = {}
    for task in tasks:
        header = past.effective_header(factory.history(task), factory.facts.header) or Header()
        quiet = quiet_commands([header])  # each would stop the machine for every later batch
        gates |= dict.fromkeys(
            g for g in header.gates if _NAMES_THE_BASE not in g and g not in quiet
        )
        if len(gates) >= _STAND_INS:
            break
    return list(gates)[:_STAND_INS]
