"""Which unit has which numbered tree on a machine.

A seat is a file here that names a unit. It is that unit's while the ledger says that its latest
attempt ran there and its work is not delivered; after that the next unit takes it, warm.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from urllib.parse import quote, unquote

from msgspec.structs import replace

from flywheel import files
from flywheel.factory.attempts.manifest import Manifest, load_manifest
from flywheel.factory.context import Factory
from flywheel.protocol import history as past
from flywheel.protocol.lost import host_left
from flywheel.runtime import Job


def folder_of(factory: Factory) -> Path:
    return factory.paths.runs / "@hosts"


def far_job(manifest: Manifest) -> Job:
    """The attempt's job, with its files named as they are on the host."""
    assert manifest.away
    job, stem = manifest.job, manifest.away.stem
    named = {
        name: stem + getattr(job, name).removeprefix(job.stem)
        for name in ("stem", "input", "output", "errors")
    }
    return replace(job, **named)


def seated_machines(factory: Factory) -> list[str]:
    return [unquote(seats.name) for seats in folder_of(factory).glob("*/") if seats.is_dir()]


class Seats:
    def __init__(self, factory: Factory, machine: str) -> None:
        self._factory, self._machine = factory, machine
        self._folder = folder_of(factory) / quote(machine, safe="")

    def holders(self) -> dict[int, str]:
        names = os.listdir(self._folder) if self._folder.exists() else []
        numbers = sorted(int(name) for name in names if name.isdecimal())
        return {number: task for number in numbers if (task := self.holder(number))}

    def holder(self, number: int) -> str:
        try:
            return (self._folder / str(number)).read_text()
        except FileNotFoundError:
            return ""

    @contextmanager
    def take(self, task: str) -> Iterator[int]:
        """The unit's own seat, or the lowest free one. Dispatch within the block to keep it."""
        own = (number for number, holder in self.holders().items() if holder == task)
        for number in chain(own, count(1)):
            with self.claim(number, task) as is_free:
                if is_free:
                    yield number
                    return

    @contextmanager
    def claim(self, number: int, task: str = "") -> Iterator[bool]:
        """Whether the seat is free, or `task`'s. If so, it stays so for the block."""
        if not self._is_free(number, task):
            yield False
            return
        with self._factory.claims.claim(f"seat {number} of {self._machine}") as ours:
            self._factory.ledger.refresh()
            yield ours and self._is_free(number, task)

    def _is_free(self, number: int, task: str) -> bool:
        factory, holder = self._factory, self.holder(number)
        unit = factory.state.unit(holder)
        if holder in ("", task) or not unit or unit.delivered or not unit.workdir:
            return True
        sent = past.last(factory.history(holder), "dispatched")
        return not sent or sent.host != self._machine

    def give(self, number: int, task: str) -> None:
        if self.holder(number) != task:
            files.replace(self._folder / str(number), task)

    def vacate(self, number: int) -> None:
        (self._folder / str(number)).unlink(missing_ok=True)

    def late_job(self, number: int) -> Job | None:
        """The agent that may still run in that tree, although its attempt was given up."""
        factory, task = self._factory, self.holder(number)
        history = factory.history(task) if task else ()
        sent = past.last([event for event in history if event.host == self._machine], "dispatched")
        if sent and any(e.attempt == sent.attempt and host_left(e) for e in history):
            if manifest := load_manifest(factory.paths, task, sent.attempt):
                return far_job(manifest)
        return None
