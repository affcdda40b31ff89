"""Where a single run is refused by a limit, a wave waits, if the limit will pass."""

import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager

import anyio

from flywheel.errors import Exit, Refusal
from flywheel.factory.attempts import capacity, waiting
from flywheel.factory.attempts.staffing import Staff, staff
from flywheel.factory.context import Factory
from flywheel.factory.wave.options import Options
from flywheel.ledger import Event, Header
from flywheel.protocol.limits import Hold
from flywheel.protocol.pauses import suspension
from flywheel.protocol.steps import End


class Admission:
    def __init__(self, factory: Factory, options: Options) -> None:
        self._factory, self._options = factory, options
        self.parked: dict[str, str] = {}  # the units that wait, and for which model
        self.locked_out: dict[str, End] = {}  # models whose login was refused
        self.next_look: float | None = None  # seconds until `sift` may let more through
        self._shown: dict[str, str] = {}
        self._routed: dict[str, Staff] = {}
        self._door = anyio.Lock()
        # A person who starts a wave in a suspended factory is told so, not kept waiting.
        found = suspension(factory.state, time.time_ns())
        self._suspended_before = found if found and not found.reason else None

    def staff(self, task: str, header: Header, *, is_correction: bool = False) -> Staff:
        worker, model = self._options.worker, self._options.model
        return staff(
            self._factory, task, header, worker=worker, model=model, is_correction=is_correction
        )

    def hold(self, staff: Staff) -> Hold | None:
        """What a dispatch should wait for. If it would wait in vain, let it be refused."""
        factory = self._factory
        hold = (
            capacity.suspension_hold(factory)
            or capacity.room_hold(factory, staff)
            or capacity.model_hold(factory, staff)
            or waiting.lingering_pause(factory, staff.model)
        )
        return hold if hold and self.will_pass(hold) else None

    def will_pass(self, hold: Hold) -> bool:
        factory = self._factory
        if hold.while_busy:
            running = (unit.id for unit in factory.state.running())
            return any(factory.claims.is_taken(f"unit {task}") for task in running)
        if hold.rule == "suspended" and self._suspended_before:
            return False
        is_short = hold.rule in ("rate", "breaker")
        return bool(hold.until) and (is_short or waiting.is_within_reach(factory, hold.until))

    def sift(self, tasks: Iterable[str], headers: dict[str, Header]) -> Iterator[str]:
        """Those of `tasks` that no passing limit keeps from starting. The first held is shown."""
        factory, verdicts = self._factory, dict[tuple[str, str], bool]()
        shown, self._shown, self.next_look = self._shown, {}, None
        for task in shown:
            factory.activity.pop(task, None)
        for task in tasks:
            chosen = self._likely_staff(task, headers[task])
            if chosen and chosen.model not in self.locked_out:
                key = (chosen.model, chosen.line.name if chosen.line else "")
                if key not in verdicts:
                    verdicts[key] = self._keeps_back(task, chosen, shown.get(task, ""))
                if verdicts[key]:
                    continue
            yield task

    def _likely_staff(self, task: str, header: Header) -> Staff | None:
        """For a unit that has not begun. Routing is too costly to repeat at every look."""
        if not (unit := self._factory.state.unit(task)) or unit.status != "planned":
            return None
        try:
            chosen = self._routed.get(task) or self.staff(task, header)
        except Refusal:
            return None  # its own dispatch reports that
        if chosen.route:
            self._routed[task] = chosen
        return chosen

    def _keeps_back(self, task: str, staff: Staff, said: str) -> bool:
        if staff.model in self.parked.values():
            return True  # those that have begun go first
        if not (hold := self.hold(staff)):
            return False
        if hold.rule != said:
            waiting.announce(self._factory, task, hold)
        waiting.show(self._factory, task, hold)
        self._shown[task] = hold.rule
        self.next_look = min(self.next_look or waiting.NAP, waiting.nap(hold))
        return True

    @asynccontextmanager
    async def turn(self, staff: Staff) -> AsyncIterator[None]:
        """Where dispatches are counted they go one by one, so that none sets up a tree in vain."""
        if self._factory.config.limits.rate_per_minute or (staff.line and staff.line.wip):
            async with self._door:
                yield
        else:
            yield

    def lock_out(self, finished: Event) -> End:
        """Stop using a model whose login was refused. All its units share one end."""
        cause = f"the login for {finished.model} was refused, so its units wait: {finished.note}"
        end = End(Exit.UNCLEAN, cause, "log the agent in, then run the same command again")
        return self.locked_out.setdefault(finished.model, end)
