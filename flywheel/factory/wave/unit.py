"""Taking one unit through its steps. `protocol.steps` decides each; this carries it out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import assert_never

import anyio

from flywheel.concurrency import Bell
from flywheel.errors import Exit, FlywheelError, Refusal
from flywheel.factory.attempts import messages, waiting
from flywheel.factory.attempts.attend import attend
from flywheel.factory.attempts.dispatch import dispatch
from flywheel.factory.attempts.draft import Request
from flywheel.factory.attempts.orphans import after_caretakers
from flywheel.factory.attempts.staffing import Staff
from flywheel.factory.context import Activity, Factory
from flywheel.factory.gauges.inspect import inspect
from flywheel.factory.gauges.quiet import after_quiet_gates
from flywheel.factory.gauges.validate import validate
from flywheel.factory.landing.candidates import Candidate, Stack
from flywheel.factory.landing.merge import reconcile_message, require_inspected_tree
from flywheel.factory.landing.moves import settled_site
from flywheel.factory.landing.queue import MergeQueue
from flywheel.factory.landing.target import Target
from flywheel.factory.trees.work import Work, commit_work, survey
from flywheel.factory.wave.admission import Admission
from flywheel.factory.wave.options import Options
from flywheel.ledger import Event
from flywheel.protocol import history as past
from flywheel.protocol import steps
from flywheel.protocol.limits import Hold
from flywheel.protocol.phrases import some
from flywheel.protocol.retries import login_refused
from flywheel.protocol.review_steps import CAUSE as FOR_REVIEW
from flywheel.protocol.schedule import in_need_order

_HOLDS_A_UNIT = "git-write"


@dataclass(frozen=True)
class Wave:
    """What the units of one wave share."""

    factory: Factory
    options: Options
    target: Target
    queue: MergeQueue
    set_aside: frozenset[str]
    agents: anyio.CapacityLimiter  # borrowed by task id
    room: Bell  # rings when an agent's place, or a tree, comes free
    admission: Admission


class UnitRun:
    def __init__(self, wave: Wave, task: str, *, has_place: bool) -> None:
        self._wave, self._factory, self._task = wave, wave.factory, task
        self._has_place = has_place  # among the running agents
        self._known = 0
        self._work: Work | None = None  # a survey that nothing has outdated yet

    async def run(self) -> steps.End:
        """A failure of this unit is its `End`, and disturbs no other."""
        try:
            async with after_caretakers(self._factory, self._task):
                self._known = len(self._factory.history(self._task))
                while not isinstance(step := self._next_step(), steps.End):
                    if not isinstance(step, steps.DISPATCHES):
                        await self._take_place(isinstance(step, steps.NEEDS_AN_AGENT))
                        await self._carry_out(step)
                    elif end := await self._when_admitted(step):
                        return end
                if (ending := self._ending) and login_refused(ending):
                    return self._wave.admission.lock_out(ending)
                return step
        except FlywheelError as error:
            rule = f"rule {error.rule}: " if isinstance(error, Refusal) else ""
            return steps.End(error.exit_code, rule + error.problem, error.fix)
        except OSError as error:
            return steps.End(Exit.ERROR, str(error), "remove the cause, then run this again")
        finally:
            self._leave_place()
            self._factory.activity.pop(self._task, None)

    def _next_step(self) -> steps.Step:
        factory, task = self._factory, self._task
        unit = factory.state.unit(task)
        assert unit
        policy = self._wave.options.policy(factory.config)
        return steps.next_step(
            unit,
            factory.history(task),
            factory.header(task),
            policy,
            known=self._known,
            histories=factory.history,
        )

    @property
    def _ending(self) -> Event | None:
        """The end of the unit's latest attempt, if this wave saw it."""
        return past.last(self._factory.history(self._task)[self._known :], "finished")

    async def _when_admitted(self, step: steps.Step) -> steps.End | None:
        """Dispatch once no limit is in the way. If one then is after all, the step comes again."""
        admission, ending = self._wave.admission, self._ending
        is_correction = not isinstance(step, steps.Dispatch)
        header = self._factory.header(self._task)
        staff = partial(admission.staff, self._task, header, is_correction=is_correction)
        own = waiting.own_limit(self._factory, ending)
        if (hold := own()) and not admission.will_pass(hold):
            return steps.End(Exit.UNCLEAN, hold.problem, hold.fix)
        chosen = staff()
        if own() or admission.hold(chosen):
            await self._park(chosen, lambda: own() or admission.hold(staff()))
        await self._take_place(True)
        if end := admission.locked_out.get(chosen.model):
            return end
        try:
            async with admission.turn(chosen):
                await self._carry_out(step)
        except Hold as hold:
            if not admission.will_pass(hold):
                raise
        return None

    async def _park(self, staff: Staff, look: Callable[[], Hold | None]) -> None:
        """Wait with no claim on an agent's place, nor on the wave's share of trees."""
        wave, factory = self._wave, self._factory
        wave.admission.parked[self._task] = staff.model
        self._leave_place()
        wave.room.ring()
        try:
            await waiting.wait_out(factory, self._task, look)
        finally:
            del wave.admission.parked[self._task]
            wave.room.ring()

    async def _carry_out(self, step: steps.Step) -> None:
        factory, task = self._factory, self._task
        lead = factory.session or "flywheel"
        match step:
            case steps.Dispatch():
                await self._dispatch(base=await self._base())
            case steps.Attend():
                self._work = (await attend(factory, task, restart_silent=True)).work
            case steps.Resume(reason):
                await self._dispatch(
                    message=messages.to_continue(reason, factory.config.limits), cause="resume"
                )
            case steps.Restart():
                message = messages.to_start_anew(factory.paths, factory.history(task))
                await self._dispatch(message=message, cause="resume", resume=False)
            case steps.Correct(readings):
                message = messages.to_fix(factory.paths, factory.header(task), readings)
                await self._dispatch(message=message, cause="gates")
            case steps.Reconcile(rebased):
                await self._dispatch(message=reconcile_message(factory, rebased), cause="merge")
            case steps.Measure():
                with self._wave.queue.expecting():
                    await self._measure()
            case steps.Review(dimensions):
                from flywheel.factory.review.rounds import review_round  # most waves have none

                self._show("review")
                await review_round(
                    factory, task, session=lead, dimensions=list(dimensions), work=self._work
                )
            case steps.Fix(findings):
                from flywheel.factory.review.responses import write_delta

                await self._dispatch(message=write_delta(factory, task, findings), cause=FOR_REVIEW)
            case steps.Inspect(tree):
                with self._wave.queue.expecting():
                    await inspect(factory, task, "pass", session=lead, measured=tree)
            case steps.Land():
                await self._land()
            case steps.End():
                pass
            case _:
                assert_never(step)

    async def _take_place(self, needs_one: bool) -> None:
        if not needs_one:
            self._leave_place()
        elif not self._has_place:
            unit = self._factory.state.unit(self._task)
            if unit and unit.in_flight:
                return  # an adopted agent runs whether or not there is room for it
            self._show("waiting")
            await self._wave.agents.acquire_on_behalf_of(self._task)
            self._has_place = True

    def _leave_place(self) -> None:
        if self._has_place:
            self._has_place = False
            self._wave.agents.release_on_behalf_of(self._task)
            self._wave.room.ring()

    def _show(self, stage: str) -> None:
        activity = self._factory.activity.setdefault(self._task, Activity(stage))
        activity.stage, activity.action = stage, ""

    async def _dispatch(
        self, *, base: str = "", message: str = "", cause: str = "", resume: bool = True
    ) -> None:
        self._show("tree")
        self._work = None
        options = self._wave.options
        request = Request(
            task=self._task,
            worker=options.worker,
            model=options.model,
            force_model=options.force_model,
            strict_brief=options.strict_brief,
            worktree=True,
            base=base,
            resume=resume and bool(message),
            message=message,
            cause=cause,
            allow_overlap=options.allow_overlap,
            start_timeout=options.start_timeout,
            stall_timeout=options.stall_timeout,
            set_aside=self._wave.set_aside,
        )
        await after_quiet_gates(self._factory, lambda: dispatch(self._factory, request))

    async def _base(self) -> str:
        """The target's tip, and on top of it the work of every need that has not landed."""
        factory = self._factory
        needs: dict[str, tuple[str, ...]] = {}
        pending = list(factory.header(self._task).needs)
        while pending:
            unit = factory.state.unit(pending.pop())
            if unit and not unit.delivered and unit.id not in needs:
                needs[unit.id] = unit.needs
                pending += unit.needs

        stack = Stack(factory, self._wave.options.base or await self._wave.target.tip())
        for need in filter(factory.trees.holds_tree, in_need_order(needs)):
            if conflicts := await stack.add(await Candidate.of(factory, need)):
                raise Refusal(
                    "base",
                    f"its need {need} conflicts with the rest of its base in {some(conflicts)}",
                    fix=f"flywheel run {need} --land",
                )
        return stack.head

    async def _measure(self) -> None:
        self._show("gates")
        factory, task = self._factory, self._task
        finished = past.last(factory.history(task), "finished")
        if not (self._work and finished and finished.commit):
            # Not straight from a committed attempt, so the branch may be behind the tree.
            self._work = await survey(factory, task, await settled_site(factory, task))
            if self._work.site.is_ours:
                await commit_work(factory, task, finished.attempt if finished else "", self._work)
        await validate(factory, task, live=True, work=self._work)

    async def _land(self) -> None:
        self._show("landing")
        factory, task, reason = self._factory, self._task, self._wave.options.allow_untriaged
        with self._wave.queue.expecting():
            if not (self._work and self._work.site.is_ours):
                await require_inspected_tree(factory, task)
            self._work = None
            signals = past.untriaged(factory.history(task))
            candidate = replace(
                await Candidate.of(factory, task),
                allowed_signals=[name for name in signals if reason or name != _HOLDS_A_UNIT],
                allowed_because=reason or "a wave lands green units over these signals",
            )
        if shipping := self._wave.options.ship:
            from flywheel.factory.shipping.ship import ship_in_wave

            await ship_in_wave(self._wave.target, self._wave.queue, candidate, shipping)
        else:
            await self._wave.queue.land(candidate)
