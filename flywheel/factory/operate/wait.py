"""`flywheel wait`: blocking until attempts end."""

from collections.abc import Sequence

import anyio

from flywheel.errors import Inconclusive
from flywheel.factory.attempts.orphans import close_if_over, job_of, unwatched
from flywheel.factory.context import Factory
from flywheel.factory.operate.attendants import Attendants
from flywheel.ledger import Event
from flywheel.protocol import history as past


async def wait(
    factory: Factory, tasks: Sequence[str], *, timeout: float = 0, interval: float = 1
) -> list[Event]:
    """The end of each unit's current attempt, or of its first. A timeout of 0 is none."""
    awaited = {}  # task -> where in its history that attempt begins
    for task in tasks:
        factory.header(task)  # it must be planned
        history = factory.history(task)
        awaited[task] = len(history) - len(past.since(history, "planned", "dispatched"))
    endings = []
    handed_over: set[str] = set()
    with anyio.move_on_after(timeout or None):
        while True:
            factory.ledger.refresh()
            # Or we could wait for ever. Not followed here, as our timeout must not stop an agent.
            for task in awaited.keys() & unwatched(factory):
                with anyio.CancelScope(shield=True):
                    await close_if_over(factory, task)
                if job_of(factory, task) and task not in handed_over:
                    handed_over.add(task)
                    await Attendants(factory).take([task])
            for task, start in list(awaited.items()):
                ends = (e for e in factory.history(task)[start:] if e.kind in ("finished", "lost"))
                if ending := next(ends, None):
                    factory.say(f"{task} {ending.attempt} {ending.kind} reason={ending.reason}")
                    endings.append(ending)
                    del awaited[task]
            if not awaited:
                return endings
            await anyio.sleep(interval)
    raise Inconclusive(f"timed out waiting for {', '.join(awaited)}", fix="see `flywheel recover`")
