"""The `shipped` events of one unit: writing them, and reading back how far it got."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from flywheel.errors import FlywheelError
from flywheel.factory.context import Factory
from flywheel.ledger import Event
from flywheel.protocol import history as past


@dataclass(frozen=True)
class Journal:
    factory: Factory
    task: str

    def events(self, step: str = "") -> list[Event]:
        """Those of the tree that has the pass. What was shipped of an earlier tree is void."""
        found: list[Event] = []
        tree = ""
        for event in past.since(self.factory.history(self.task), "planned"):
            if event.kind == "inspected" and event.tree != tree:
                found, tree = [], event.tree
            elif event.kind == "shipped" and step in ("", event.step):
                found.append(event)
        return found

    def done(self, step: str) -> Event | None:
        return next((e for e in reversed(self.events(step)) if e.result == "ok"), None)

    @asynccontextmanager
    async def step(self, step: str) -> AsyncIterator[None]:
        """An error in the block is recorded as the step's failure."""
        try:
            yield
        except FlywheelError as error:
            await self.record(step, "fail", note=error.problem)
            raise

    async def record(
        self, step: str, result: str = "ok", *, commit: str = "", note: str = "", batch: str = ""
    ) -> None:
        """A step that ends as it did last time is not recorded again."""
        self.say(f"{step}: {result}" + (f" ({note})" if note and result != "fail" else ""))
        for last in self.events(step)[-1:]:
            if (last.result, last.commit, last.note) == (result, commit, note):
                return
        unit = self.factory.state.unit(self.task)
        await self.factory.record(
            Event(
                task=self.task,
                kind="shipped",
                attempt=unit.current if unit else "",
                step=step,
                result=result,
                commit=commit,
                note=note,
                batch=batch,
            )
        )

    def say(self, line: str) -> None:
        if activity := self.factory.activity.get(self.task):
            activity.action = line
        self.factory.say(f"{self.task} ship {line}")
