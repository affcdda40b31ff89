"""Starting an agent again when it never got going.

Agents that start together can fail on a lock of their own, or hang on it. One that has printed
nothing has done nothing, so it is started again within its attempt, and this time by itself.
"""

from collections.abc import Awaitable, Callable

import anyio

from flywheel import streams
from flywheel.factory.attempts.manifest import Supervised
from flywheel.factory.context import Factory
from flywheel.runtime import Job, Runner, Stop, reset

Outcome = tuple[int | None, Stop]

PAUSES = (0.25, 1, 2)  # seconds before each further start
_ALONE_FOR = 10  # seconds that a start may keep the others waiting
_LOOK_EVERY = 0.1
_CANNOT_RUN = 126  # and above: no such program, or ended by a signal


async def with_restarts(
    factory: Factory,
    manifest: Supervised,
    supervise: Callable[[], Awaitable[Outcome]],
    *,
    after_silence: bool,
    host: Runner | None = None,
) -> Outcome:
    """Call `supervise` until the agent has really started, or has had its chances.

    A silent start takes the whole start timeout to find out, so it gets one more at most.
    Like `supervise`, this returns when it is cancelled.
    """
    host, job, starts = host or factory.host, manifest.job, 1
    rc, stop = await supervise()
    for pause in PAUSES if streams.adapter(manifest.context.adapter).is_agent else ():
        hung = stop.reason == "silent" and after_silence
        failed = not stop.reason and 0 < (rc or 0) < _CANNOT_RUN
        if not (hung or failed) or await host.read(job, 0):
            break
        after_silence &= not hung
        try:
            await anyio.sleep(pause)
            await _start_alone(factory, host, job)
        except anyio.get_cancelled_exc_class():
            if await _has_ended(host, job):
                break
        starts += 1
        rc, stop = await supervise()
    if starts > 1:
        stop = stop._replace(note="; ".join(filter(None, (stop.note, f"started {starts} times"))))
    return rc, stop


async def _start_alone(factory: Factory, host: Runner, job: Job) -> None:
    while True:
        with factory.claims.claim("restart") as ours:
            if ours:
                with anyio.CancelScope(shield=True):
                    await reset(host, job)
                    await host.start(job)
                with anyio.move_on_after(_ALONE_FOR):
                    await host.wait(job, 0)
                return
        await anyio.sleep(_LOOK_EVERY)


async def _has_ended(host: Runner, job: Job) -> bool:
    """And left nothing to follow."""
    with anyio.CancelScope(shield=True):
        status, output = await host.status(job), await host.read(job, 0)
    return not status.alive and not output
