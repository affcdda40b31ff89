"""`flywheel controller`: the tick that keeps the ledger true. It never dispatches new work."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from flywheel import files
from flywheel._version import __version__
from flywheel.config import Duration
from flywheel.errors import Refusal
from flywheel.factory.context import Factory
from flywheel.factory.operate.attendants import Attendants
from flywheel.factory.operate.resumes import Resumption, resume_the_dead, resume_the_limited
from flywheel.factory.operate.suspension import freeze_if_exhausted, resume_the_frozen, thaw_if_due
from flywheel.factory.operate.upcoming import held_by_needs
from flywheel.ledger import SECOND, Event, Health, PausedModel, format_ts, instant
from flywheel.protocol import history as past
from flywheel.protocol.andon import age, andon
from flywheel.protocol.pauses import LIMITED, pauses
from flywheel.runtime import Environment, run_command

_NOTIFY_PATIENCE = 60


class _Lock(msgspec.Struct):
    """The protocol's lock file. On this host it only informs: the claim is the lock."""

    pid: int = 0
    host: str = ""
    generation: int = 0
    started_at: str = ""
    renewed_at: str = ""
    expires_at: str = ""
    claimed: bool = False  # its writer held the claim, so is dead if the claim can be had


@contextmanager
def controlling(factory: Factory, *, health_every: float) -> Iterator["Controller"]:
    factory.require_lead("run the controller")
    path, host, now = factory.paths.home / "controller.lock", os.uname()[1], time.time_ns()
    with factory.claims.claim("controller") as ours:
        old = _Lock()
        with suppress(OSError, ValueError):
            old = msgspec.json.decode(path.read_bytes(), type=_Lock)
        is_live = instant(old.expires_at) >= now and not (old.claimed and old.host == host)
        if is_live or not ours:
            raise Refusal(
                "C1",
                f"another controller is live (pid {old.pid} on {old.host})",
                fix="leave it to work, or stop it first",
            )
        lock = _Lock(os.getpid(), host, old.generation + 1, format_ts(now), claimed=True)
        try:
            yield Controller(factory, lock, health_every)
        finally:
            path.unlink(missing_ok=True)


class Controller:
    def __init__(self, factory: Factory, lock: _Lock, health_every: float) -> None:
        self._factory, self._lock, self._health_every = factory, lock, health_every
        self._refused: set[Resumption] = set()

    async def tick(self, attendants: Attendants) -> None:
        factory, config = self._factory, self._factory.config.controller
        self._renew()
        await attendants.adopt()
        await self._block()
        if not await thaw_if_due(factory) and config.auto_freeze:
            await freeze_if_exhausted(factory)
        resumed = await resume_the_frozen(attendants)
        if config.auto_resume:
            resumed += await resume_the_dead(attendants) + await resume_the_limited(attendants)
        for resumption in dict.fromkeys(resumed):
            if resumption not in self._refused:  # once is enough for each refusal
                factory.say(str(resumption))
            if config.notify and not resumption.refused:
                await self._notify(resumption)
                self._renew()
        self._refused = {resumption for resumption in resumed if resumption.refused}
        latest = next(factory.state.newest("health"), Event())
        if 0 < self._health_every * SECOND <= time.time_ns() - instant(latest.ts):
            await factory.record(Event(kind="health", health=self._health()))

    def _renew(self) -> None:
        lock, now, ttl = self._lock, time.time_ns(), self._factory.config.controller.lock_ttl
        lock.renewed_at, lock.expires_at = format_ts(now), format_ts(now + int(ttl * SECOND))
        files.replace(self._factory.paths.home / "controller.lock", msgspec.json.encode(lock))

    async def _block(self) -> None:
        factory = self._factory
        for unit in [unit for unit in factory.state.open_units() if unit.status == "planned"]:
            if (held := held_by_needs(factory, unit)) and held.kind == "BLOCK":
                await factory.record(Event(task=unit.id, kind="blocked", reason=held.reason))
                factory.say(f"{unit.id} blocked: {held.reason}")

    async def _notify(self, resumed: Resumption) -> None:
        factory, what = self._factory, f"{resumed.task} {resumed.attempt} model={resumed.model}"
        ran = await run_command(
            factory.host,
            factory.config.controller.notify,
            stem=factory.paths.runs / "@notify",
            log=factory.paths.runs / "@notify.log",
            cwd=factory.paths.root,
            environment=Environment(set={"FLYWHEEL_RESUMED": what}),
            timeout=_NOTIFY_PATIENCE,
        )
        if not ran.ok:
            factory.warn(f"controller.notify failed ({ran.outcome}); see {ran.log}")

    def _health(self) -> Health:
        state, config, now = self._factory.state, self._factory.config, time.time_ns()
        alerts = andon(state, now)
        states = Counter(alert.state for alert in alerts)
        running = [unit.id for unit in state.open_units() if unit.in_flight]
        sent = filter(None, (past.last(state.history(task), "dispatched") for task in running))
        oldest = min(sent, key=lambda event: instant(event.ts), default=None)
        return Health(
            running=len(running),
            stalled=states["stalled"],
            rate_limited=states[LIMITED],
            finished=state.counts().get("finished", 0) - states[LIMITED],
            stale_after=str(Duration(config.controller.health_stale or 2 * self._health_every)),
            andon=len(alerts) - states["STALE"],
            paused_models=tuple(
                PausedModel(p.model, format_ts(p.until)) for p in pauses(state, config.limits, now)
            ),
            oldest_in_flight=f"{oldest.task} {age(oldest.ts, now)}" if oldest else "",
            controller_generation=self._lock.generation,
            version=__version__,
        )
