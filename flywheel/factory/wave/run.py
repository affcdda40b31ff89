"""A wave: choosing its units, and starting each when there is room and its needs are met."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import anyio

from flywheel.concurrency import Bell, task_group
from flywheel.errors import FlywheelError, Refusal, UsageError
from flywheel.factory.context import Factory
from flywheel.factory.landing.leftovers import give_up_leftovers
from flywheel.factory.landing.queue import open_queue
from flywheel.factory.landing.target import Target
from flywheel.factory.wave.admission import Admission
from flywheel.factory.wave.holds import holds, stranded_by
from flywheel.factory.wave.options import Options, Tally
from flywheel.factory.wave.preflight import check_base, check_tools
from flywheel.factory.wave.record import recording
from flywheel.factory.wave.unit import UnitRun, Wave
from flywheel.ledger import Header
from flywheel.protocol.forecast import forecast
from flywheel.protocol.schedule import Schedule
from flywheel.protocol.steps import End


async def run_wave(
    factory: Factory,
    tasks: Sequence[str] | None = None,
    options: Options = Options(),  # noqa: B008 (frozen)
    *,
    tally: Tally | None = None,
) -> Tally:
    """Take `tasks`, or every unit with work left, as far as `options` says.

    Running it again continues where it ended, however it ended. Cancellation stops the agents and
    checkpoints their work; pass a `tally` to see how far it got.
    """
    factory.require_lead("run a wave")
    tally = tally or Tally()
    target = await _target(factory, options)
    headers = {task: factory.header(task) for task in tasks or _open_tasks(factory)}
    schedule = Schedule(headers)
    tally.tasks, tally.target = list(headers), str(target)
    if not options.dry_run:
        await give_up_leftovers(factory)
    if not headers:
        return tally
    worker, jobs = factory.config.worker(options.worker), options.jobs
    if factory.config.hosts:
        from flywheel.factory.remote.health import all_slots, check_hosts

        jobs = jobs or await all_slots(factory)
        tally.hosts = await check_hosts(factory, worker) if options.dry_run else []
    jobs = jobs or worker.max_parallel
    options = replace(
        options,
        jobs=min(jobs, factory.config.limits.per_host or jobs),
        base=await _base(factory, options),
    )
    await check_tools(factory, options)

    async with open_queue(factory, target) as queue:
        base = options.base or await target.tip()
        async with task_group() as meanwhile:
            meanwhile.start_soon(_stock_trees, factory, schedule, base, options)
            set_aside = await check_base(factory, queue, base, options)
            meanwhile.cancel_scope.cancel()
        held = await holds(factory, headers, land=options.land)
        if options.dry_run:
            tally.forecast = forecast(headers, options.jobs, held)
            tally.ends = {
                t: stranded_by(need) for t, need in tally.forecast.stranded.items()
            } | held
            return tally
        agents = anyio.CapacityLimiter(options.jobs)
        admission = Admission(factory, options)
        wave = Wave(factory, options, target, queue, set_aside, agents, Bell(), admission)
        async with recording(factory, tally, options.jobs):
            await _Conductor(wave, headers, schedule, tally).run(held)
    return tally


async def _target(factory: Factory, options: Options) -> Target:
    if not options.ship:
        return await Target.find(factory)
    from flywheel.factory.shipping.upstream import Upstream

    upstream = await Upstream.reach(factory, options.ship)
    await upstream.github.latest_merged(upstream.branch, 1)  # so that gh fails before agents run
    return upstream


def _open_tasks(factory: Factory) -> list[str]:
    units = factory.state.open_units()
    return [u.id for u in units if u.planned_at and u.status != "withdrawn" and not u.delivered]


async def _base(factory: Factory, options: Options) -> str:
    if not options.base:
        return ""
    if options.land:
        raise UsageError("a wave that lands starts from its target", fix="drop --base or --land")
    if not (commit := await factory.repo.commit_of(options.base)):
        raise Refusal("base", f"--base {options.base} names no commit", fix="check the name")
    return commit


async def _stock_trees(factory: Factory, schedule: Schedule, base: str, options: Options) -> None:
    """While the base is being checked. Unlike agents, trees cost no money if it is red."""
    units = map(factory.state.unit, schedule.startable())
    fresh = sum(1 for unit in units if unit and unit.status == "planned")
    if not options.dry_run:
        with suppress(FlywheelError, OSError):  # a unit that meets the same trouble reports it
            await factory.trees.stock(min(fresh, 2 * options.jobs), base)


class _Conductor:
    def __init__(
        self, wave: Wave, headers: dict[str, Header], schedule: Schedule, tally: Tally
    ) -> None:
        self._wave, self._factory = wave, wave.factory
        self._headers, self._schedule, self._tally = headers, schedule, tally

    async def run(self, held: dict[str, End]) -> None:
        wave, schedule = self._wave, self._schedule
        async with task_group() as units:

            def start(task: str) -> None:
                if has_place := wave.agents.available_tokens > 0:
                    wave.agents.acquire_on_behalf_of_nowait(task)
                schedule.start(task)
                units.start_soon(self._see_through, task, UnitRun(wave, task, has_place=has_place))

            for task in self._headers:
                unit = self._factory.state.unit(task)
                if unit and unit.in_flight:
                    start(task)
            for task, end in held.items():
                if task not in self._tally.ends:
                    self._end(task, end)

            while not schedule.is_over:
                startable = wave.admission.sift(schedule.startable(), self._headers)
                while self._has_room() and (ready := next(startable, None)):
                    start(ready)
                with anyio.move_on_after(wave.admission.next_look) as nap:
                    await wave.room.wait()
                if nap.cancelled_caught:
                    self._factory.ledger.refresh()

    def _has_room(self) -> bool:
        # Twice as many trees as agents, so that agents do not wait for gates and the queue.
        wave = self._wave
        active = self._schedule.active - len(wave.admission.parked)
        return wave.agents.available_tokens > 0 and active < 2 * wave.options.jobs

    async def _see_through(self, task: str, unit: UnitRun) -> None:
        known = len(self._factory.history(task))
        try:
            self._end(task, await unit.run())
        finally:
            self._wave.queue.turns.end(task)
            for event in self._factory.history(task)[known:]:
                self._tally.cost += event.cost
                self._tally.tokens += event.tokens.spent if event.tokens else 0
                if event.kind == "allow_untriaged":
                    self._tally.signals[task] = list(event.signals)

    def _end(self, task: str, end: End) -> None:
        if self._wave.options.ship:  # going on with --land would move the local branch instead
            end = replace(end, fix=end.fix.replace(" --land", " --ship"))
        ends = self._tally.ends
        if end.code and end not in ends.values():  # a cause that many share is told once
            self._factory.say(f"{task} stopped: {end.cause.splitlines()[0]}")
        ends[task] = end
        for dependant, need in self._schedule.end(task, delivered=not end.code):
            ends[dependant] = stranded_by(need)
        self._wave.room.ring()
