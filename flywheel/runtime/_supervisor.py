"""Following one agent's run file to its end.

Nothing here relies on having started the agent, so a live run and an adoption are the same.
"""

import math
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

import anyio
from msgspec import Struct

from flywheel import files
from flywheel.ledger import Event
from flywheel.protocol.lost import DIED
from flywheel.runtime._hosts import Runner
from flywheel.runtime._jobs import Job
from flywheel.streams import Transcript


class Limits(Struct, frozen=True, kw_only=True):
    """When to stop an agent. Times are seconds."""

    start: float
    stall: float
    linger: float
    output_bytes: int
    cost: float = 0  # 0 is no cap


class Stop(NamedTuple):
    """Why an agent was stopped; no reason means that it ended by itself."""

    reason: str = ""
    note: str = ""


async def supervise(
    host: Runner,
    job: Job,
    transcript: Transcript,
    limits: Limits,
    on_output: Callable[[list[Event]], Awaitable[None]],
    back_at: Callable[[], float] = lambda: -math.inf,
) -> tuple[int | None, Stop]:
    """Feed all of the job's output to `transcript`, and return its exit status and any stop.

    No process of the job is left afterwards. Cancellation stops the agent as `interrupted` and
    then returns as usual, so that the caller can record the attempt under a shield.
    Silence counts only from `back_at()`, the time when the host's last outage ended.
    """
    follower = _Follower(host, job, transcript, on_output)
    try:
        if not decided(job).reason:
            await host.start(job)
        if not decided(job).reason and (decision := await follower.watch(limits, back_at)):
            await stop(host, job, decision)
    except anyio.get_cancelled_exc_class():
        with anyio.CancelScope(shield=True):
            if (await host.status(job)).alive:
                await stop(host, job, Stop("lingered" if transcript.concluded else "interrupted"))
    with anyio.CancelScope(shield=True):
        status = await host.status(job)
        await host.end(job)
        await follower.catch_up(limits.output_bytes)
    decision = decided(job)
    if not decision.reason and status.expired:
        decision = Stop("timeout", f"still running after {job.ceiling:g}s")
    elif not decision.reason and status.rc is None:
        lost = Stop("interrupted", DIED)
        decision = Stop("lingered") if transcript.concluded else lost
    return status.rc, decision


async def stop(host: Runner, job: Job, decision: Stop) -> None:
    """Stop an agent, from any process. The reason goes on disk first, for whoever finishes it."""
    try:
        if not decided(job).reason:
            files.replace(_stop_file(job), f"{decision.reason}\n{decision.note}")
    finally:
        await host.end(job)


async def reset(host: Runner, job: Job) -> None:
    """Make a job that ended with no output ready to be started anew."""
    await host.forget(job)
    for path in (_stop_file(job), Path(job.errors)):
        path.unlink(missing_ok=True)


def _stop_file(job: Job) -> Path:
    return Path(f"{job.stem}.stop")


def decided(job: Job) -> Stop:
    """The stop that any process has decided on, if one has."""
    try:
        reason, _, note = files.text_of(_stop_file(job).read_bytes()).partition("\n")
    except FileNotFoundError:
        return Stop()
    return Stop(reason, note)


class _Follower:
    def __init__(
        self,
        host: Runner,
        job: Job,
        transcript: Transcript,
        on_output: Callable[[list[Event]], Awaitable[None]],
    ) -> None:
        self._host, self._job = host, job
        self._transcript, self._on_output = transcript, on_output
        self._offset = 0
        self._active_at = anyio.current_time()

    async def catch_up(self, most: int) -> None:
        while self._offset <= most and (chunk := await self._host.read(self._job, self._offset)):
            self._offset += len(chunk)
            await self._on_output(self._transcript.feed(chunk))
            self._active_at = anyio.current_time()
            await anyio.lowlevel.checkpoint()  # one flood must not starve the other agents

    async def watch(self, limits: Limits, back_at: Callable[[], float]) -> Stop | None:
        """Follow the job until it ends (None) or has to be stopped."""
        while True:
            alive = (await self._host.status(self._job)).alive
            await self.catch_up(limits.output_bytes)
            if self._offset > limits.output_bytes:
                return Stop("flooded", f"more than {limits.output_bytes} bytes of output")
            if not alive:
                return None
            if 0 < limits.cost <= self._transcript.cost and not self._transcript.concluded:
                return Stop("capped", f"the unit's cost cap was reached (${limits.cost:.4f} left)")

            patience, verdict = self._patience(limits)
            self._active_at = max(self._active_at, back_at())
            if anyio.current_time() >= self._active_at + patience:
                if not await self._is_at_work(verdict, within=min(patience, limits.stall)):
                    return verdict
                self._active_at = anyio.current_time()
            with anyio.move_on_at(self._active_at + patience):
                await self._host.wait(self._job, self._offset)

    async def _is_at_work(self, verdict: Stop, *, within: float) -> bool:
        """Whether there is a sign of life that the stream does not show."""
        host, job = self._host, self._job
        if self._transcript.may_hide_a_call and verdict.reason != "lingered":
            return await host.runs_a_command(job) or await host.files_changed(job, within=within)
        return verdict.reason == "stalled" and await host.files_changed(job, within=within)

    def _patience(self, limits: Limits) -> tuple[float, Stop]:
        """How long the agent may now be quiet, and what it is called if it is."""
        transcript = self._transcript
        if not self._offset:
            return limits.start, Stop("silent", f"no output in {limits.start:g}s")
        if transcript.concluded:
            return limits.linger, Stop("lingered")
        patience = math.inf if transcript.busy else limits.stall + transcript.retry_wait
        return patience, Stop("stalled", f"no output for {limits.stall:g}s")
