"""Running an agent that is no unit's worker, such as a reviewer, and so leaves no events."""

import time
from functools import partial
from pathlib import Path

import anyio
from msgspec.structs import replace

from flywheel import streams
from flywheel.errors import FlywheelError
from flywheel.factory import excerpts
from flywheel.factory.attempts.manifest import Supervised
from flywheel.factory.attempts.starts import with_restarts
from flywheel.factory.context import Factory
from flywheel.ledger import Event, format_ts
from flywheel.runtime import supervise


async def run_unrecorded(
    factory: Factory, run: Supervised, *, after_silence: bool, is_adopted: bool = False
) -> tuple[Event, str]:
    """See `run` to its end. Returns its `finished` event and its last words."""
    transcript = streams.Transcript(run.context, mask=factory.ledger.mask)
    follow = partial(supervise, factory.host, run.job, transcript, run.limits, _record_nothing)
    try:
        rc, stop = await with_restarts(factory, run, follow, after_silence=after_silence)
    except FileNotFoundError as error:
        raise FlywheelError(f"cannot start the agent: {error}", fix="try again") from error
    await anyio.lowlevel.checkpoint_if_cancelled()
    stderr = excerpts.head(Path(run.job.errors))
    # A reset that was stated as "in an hour" counts from then, not from a later reading.
    now = Path(run.job.output).stat().st_mtime_ns if is_adopted else time.time_ns()
    events = transcript.finish(
        streams.Ending(rc=rc, now=now, stopped=stop.reason, note=stop.note, stderr=stderr)
    )
    finished = next(event for event in events if event.kind == "finished")
    return replace(finished, ts=format_ts(now)), transcript.last_text


async def _record_nothing(events: list[Event]) -> None:
    pass
