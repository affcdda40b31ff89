"""`flywheel run TASK`: the protocol's single attempt."""

from dataclasses import replace

from flywheel.factory.attempts.attend import attend
from flywheel.factory.attempts.dispatch import dispatch
from flywheel.factory.attempts.draft import Request, default_delta
from flywheel.factory.attempts.messages import to_continue
from flywheel.factory.attempts.orphans import job_of
from flywheel.factory.context import Factory
from flywheel.ledger import Event
from flywheel.protocol import history as past
from flywheel.protocol.lost import died
from flywheel.protocol.steps import left_a_first_job


async def run(factory: Factory, request: Request) -> Event:
    """Run one attempt and return its `finished` event. An attempt left unwatched is taken up.

    An agent that walks away from a background job, or died unwatched, is resumed, once.
    """
    task = request.task
    with factory.working_on(task):
        unit = factory.state.unit(task)
        is_adopted = bool(job_of(factory, task) and not request.delta)
        if unit and is_adopted:
            factory.say(f"{task} {unit.current} adopted")
        else:
            await dispatch(factory, _with_default_message(factory, request))
        if request.worktree and factory.trees.holds_tree(task):
            factory.trees.link(task, factory.trees.site_of(task))
        ending = (await attend(factory, task)).ending
        if left_a_first_job(factory.history(task)) or (is_adopted and died(ending)):
            message = to_continue(ending.reason)
            again = replace(request, resume=True, message=message, delta=None, increment=0, base="")
            await dispatch(factory, again)
            ending = (await attend(factory, task)).ending
        return ending


def _with_default_message(factory: Factory, request: Request) -> Request:
    """A resume needs no delta when the last attempt was simply cut off."""
    history = factory.history(request.task)
    ending = past.last(history, "finished", "lost")
    has_delta = request.delta or request.message or default_delta(factory, request.task).exists()
    if request.resume and not has_delta and ending and ending.reason != "stop":
        if past.agent_session(history):
            return replace(request, message=to_continue(ending.reason))
    return request
