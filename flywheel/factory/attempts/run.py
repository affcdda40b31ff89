"""`flywheel run TASK`: the protocol's single attempt."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace

from flywheel.factory.attempts import waiting
from flywheel.factory.attempts.attend import attend
from flywheel.factory.attempts.capacity import suspension_hold
from flywheel.factory.attempts.dispatch import dispatch
from flywheel.factory.attempts.draft import Request, default_delta, draft
from flywheel.factory.attempts.messages import to_continue, to_start_anew
from flywheel.factory.attempts.orphans import after_caretakers, job_of
from flywheel.factory.context import Factory
from flywheel.ledger import Event
from flywheel.protocol import history as past
from flywheel.protocol.limits import Hold
from flywheel.protocol.lost import died
from flywheel.protocol.pauses import LIMITED
from flywheel.protocol.phrases import some
from flywheel.protocol.retries import has_another_chance, session_forgotten
from flywheel.protocol.steps import left_a_first_job


async def run(factory: Factory, request: Request) -> Event:
    """Run one attempt and return its `finished` event. An attempt left unwatched is taken up.

    An agent that walks away from a background job, or died unwatched, is resumed, once. One
    that meets a rate limit is resumed after the reset.
    """
    task = request.task
    known, is_adopted = (
        len(factory.history(task)),
        bool(job_of(factory, task) and not request.delta),
    )
    async with AsyncExitStack() as held:
        if is_adopted:
            await held.enter_async_context(after_caretakers(factory, task))
        else:
            held.enter_context(factory.working_on(task))
        if is_adopted and (unit := factory.state.unit(task)):
            factory.say(f"{task} {unit.current} adopted")
        else:
            first = _with_default_message(factory, request)
            if first.resume:
                await _wait_for_model(factory, first)
            await dispatch(factory, first)
        if request.worktree and factory.trees.holds_tree(task):
            factory.trees.link(task, factory.trees.site_of(task))
        # A caretaker may have seen it to its end while we waited.
        ending = past.last(past.since(factory.history(task), "dispatched"), "finished")
        ending = ending or await _attend(factory, task)
        while again := await _follow_up(factory, request, ending, known, is_adopted=is_adopted):
            await dispatch(factory, again)
            ending, is_adopted = await _attend(factory, task), False
        return ending


async def _attend(factory: Factory, task: str) -> Event:
    """With the remarks that a lead needs; a wave acts on them by itself."""
    ending = (await attend(factory, task)).ending
    attempt = f"{task} {ending.attempt}"
    if ending.gates_unrun:
        factory.say(f"{attempt} never ran gate(s) {', '.join(ending.gates_unrun)}")
    if ending.reason == "length":
        peak = f" (peak reasoning {ending.peak_reasoning})" if ending.peak_reasoning else ""
        factory.say(f"{attempt} hit the model's output cap{peak}; ask for smaller steps")
    if left := ending.uncommitted:
        factory.warn(
            f"{attempt}: attempt commit left {len(left)} changed path(s) uncommitted"
            f" (outside owns): {some(left)}"
        )
    return ending


async def _follow_up(
    factory: Factory, request: Request, ending: Event, known: int, *, is_adopted: bool
) -> Request | None:
    """The attempt that `ending` calls for, once its time has come."""
    history = factory.history(request.task)
    again = replace(
        request,
        resume=True,
        message=to_continue(ending.reason, factory.config.limits),
        delta=None,
        increment=0,
        base="",
    )
    if session_forgotten(history):
        return replace(again, resume=False, message=to_start_anew(factory.paths, history))
    if ending.reason != LIMITED:
        return again if left_a_first_job(history) or (is_adopted and died(ending)) else None

    own = waiting.own_limit(factory, past.last(history, "finished"))  # as recorded, with its time
    if not has_another_chance(ending, history[known:], factory.config.limits):
        return None
    if (hold := own()) and not waiting.is_within_reach(factory, hold.until):
        factory.warn(f"{hold.problem}, which is beyond limits.rate_limit_max_wait; {hold.fix}")
        return None
    await _wait_for_model(factory, again, own)
    return again


async def _wait_for_model(
    factory: Factory, request: Request, own: Callable[[], Hold | None] = lambda: None
) -> None:
    """A resume sits out a pause. One that lasts too long is left to refuse the dispatch."""
    model = draft(factory, request).model

    def look() -> Hold | None:
        hold = own() or waiting.lingering_pause(factory, model)
        is_worth_it = hold and waiting.is_within_reach(factory, hold.until)
        return hold if is_worth_it and not suspension_hold(factory) else None

    await waiting.wait_out(factory, request.task, look)


def _with_default_message(factory: Factory, request: Request) -> Request:
    """A resume needs no delta when the last attempt was simply cut off."""
    history = factory.history(request.task)
    ending = past.last(history, "finished", "lost")
    has_delta = request.delta or request.message or default_delta(factory, request.task).exists()
    if request.resume and not has_delta and ending and ending.reason != "stop":
        if past.agent_session(history):
            return replace(request, message=to_continue(ending.reason, factory.config.limits))
    return request
