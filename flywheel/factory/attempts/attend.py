"""Seeing a dispatched attempt through to `finished`, whether or not this process dispatched it."""

import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from msgspec.structs import replace

from flywheel import files
from flywheel.concurrency import task_group
from flywheel.errors import FlywheelError, Refusal
from flywheel.factory import excerpts
from flywheel.factory.attempts.git_writes import GitChanges, account_for
from flywheel.factory.attempts.lost import mark_lost
from flywheel.factory.attempts.manifest import Manifest, load_manifest
from flywheel.factory.attempts.starts import with_restarts
from flywheel.factory.checkpoints import keep_checkpointing
from flywheel.factory.context import Activity, Factory
from flywheel.factory.trees.pool import Site
from flywheel.factory.trees.work import Work, checkpoint, commit_work, survey
from flywheel.ledger import Event
from flywheel.protocol import history as past
from flywheel.protocol.owns import is_bookkeeping
from flywheel.protocol.phrases import some
from flywheel.runtime import Stop, supervise
from flywheel.streams import Ending, Transcript

if TYPE_CHECKING:
    from flywheel.factory.remote.relay import Relay


@dataclass(frozen=True)
class Attended:
    ending: Event  # `finished`, or `lost` if it was dispatched elsewhere and abandoned
    work: Work | None = None


async def attend(
    factory: Factory, task: str, *, restart_silent: bool = False, if_cancelled: str = ""
) -> Attended:
    """Start the unit's current attempt unless it has been, follow it, and record its end.

    Hold the unit's claim. Cancellation stops the agent, checkpoints its work, and records it as
    `interrupted`, with the note `if_cancelled`.
    """
    dispatched = past.last(factory.history(task), "dispatched") or Event()
    if not (manifest := load_manifest(factory.paths, task, dispatched.attempt)):
        if not (lost := await mark_lost(factory, task)):
            raise Refusal(
                "in-flight",
                f"{task} {dispatched.attempt} was dispatched by another clone or tool, and may"
                " still be running",
                fix="wait for it; it counts as lost when its lease expires, or after"
                f" limits.lost_after. If you know it is dead: flywheel log --task {task}"
                f" --kind lost --attempt {dispatched.attempt}",
            )
        return Attended(lost)

    see_through = partial(_see_through, factory, dispatched, manifest, restart_silent, if_cancelled)
    if manifest.away:
        from flywheel.factory.remote.relay import relayed

        async with relayed(factory, manifest) as relay:
            return await see_through(relay)
    return await see_through(None)


async def _see_through(
    factory: Factory,
    dispatched: Event,
    manifest: Manifest,
    restart_silent: bool,
    if_cancelled: str,
    relay: "Relay | None",
) -> Attended:
    task, host = dispatched.task, relay or factory.host
    recorder = _Recorder(factory, manifest, relay)
    follow = partial(
        supervise, host, manifest.job, recorder.transcript, manifest.limits, recorder.record
    )
    follow = partial(follow, relay.back_at) if relay else follow
    with factory.leases.hold(task, dispatched.attempt, dispatched.path):
        rc, stop = None, Stop("interrupted")
        with suppress(anyio.get_cancelled_exc_class()):  # it comes again, after the record
            async with task_group() as meanwhile:
                fetch = relay.refresh if relay else None
                meanwhile.start_soon(keep_checkpointing, factory, task, dispatched.attempt, fetch)
                try:
                    rc, stop = await with_restarts(
                        factory, manifest, follow, after_silence=restart_silent, host=host
                    )
                except FileNotFoundError as error:
                    rc, stop = None, Stop("start-failed", str(error))
                meanwhile.cancel_scope.cancel()
    # The lease goes first: after `finished`, nobody would come back for one that a kill had left.
    if stop == Stop("interrupted"):
        stop = stop._replace(note=if_cancelled)
    with anyio.CancelScope(shield=True):
        stop = await relay.bring_back(stop) if relay else stop
        attended = await recorder.finish(rc, stop)
    await anyio.lowlevel.checkpoint_if_cancelled()
    return attended


class _Recorder:
    """Turns an attempt's stream into the events that the ledger does not have yet."""

    def __init__(self, factory: Factory, manifest: Manifest, relay: "Relay | None") -> None:
        self._factory, self._manifest, self._relay = factory, manifest, relay
        self._task, self._attempt = manifest.context.task, manifest.context.attempt
        self.transcript = Transcript(manifest.context, mask=factory.ledger.mask)
        recorded = past.since(factory.history(self._task), "dispatched")
        self._recorded = {(event.kind, event.signal) for event in recorded}
        self._activity = factory.activity[self._task] = Activity("agent", self._attempt)

    async def record(self, events: list[Event]) -> None:
        transcript, activity = self.transcript, self._activity
        activity.steps, activity.cost = transcript.steps, transcript.cost
        activity.tokens, activity.action = transcript.tokens.spent, transcript.last_action
        for path, text in transcript.take_files().items():
            files.replace(self._factory.paths.root / path, text, mode=0o600)
        if missing := [e for e in events if (e.kind, e.signal) not in self._recorded]:
            await self._factory.ledger.append(*missing)
            for line in filter(None, map(_progress, missing)):
                self._factory.say(f"{self._task} {self._attempt} {line}")

    async def finish(self, rc: int | None, stop: Stop) -> Attended:
        # Trouble with the tree goes on the note: it must not cost the record of paid work.
        work, trouble, git = None, "", GitChanges()
        changed: tuple[str, ...] = ()
        try:
            site = await self._factory.trees.kept_by(self._task)
            git = self._relay.git if self._relay else await self._look_at_git(site)
            work, changed = await self._look_at_tree(site)
        except (FlywheelError, OSError) as error:
            trouble = f"cannot read the tree: {error}"
        events = self.transcript.finish(
            Ending(
                rc=rc,
                now=self._last_spoke(),
                stopped=stop.reason,
                note=stop.note,
                stderr=excerpts.head(Path(self._manifest.job.errors)),
                changed=changed,
                utc_offset=self._relay.utc_offset if self._relay else None,
            )
        )
        at = next(index for index, event in enumerate(events) if event.kind == "finished")
        try:
            events[at] = await self._keep(events[at], work) if work else _noted(events[at], trouble)
        except (FlywheelError, OSError) as error:
            events[at] = _noted(events[at], f"attempt commit failed: {error}")
        events[at] = _noted(events[at], git.note)
        if git.by_the_worker:
            events.append(self._git_write(git.note))
        await self.record(events)
        self._activity.cost = self._activity.tokens = 0
        return Attended(events[at], work)

    def _last_spoke(self) -> int:
        """A reset is stated from then, which may be long before the attempt is adopted."""
        try:
            return Path(self._manifest.job.output).stat().st_mtime_ns
        except OSError:
            return time.time_ns()

    async def _look_at_git(self, site: Site) -> GitChanges:
        stem, before = self._manifest.job.stem, self._manifest.git
        try:
            return await account_for(self._factory, self._task, site, stem, before)
        except (FlywheelError, OSError) as error:
            return GitChanges(f"cannot compare git with how it was at dispatch: {error}")

    def _git_write(self, note: str) -> Event:
        return Event(
            task=self._task,
            kind="signal",
            attempt=self._attempt,
            signal="git-write",
            session=self.transcript.session,
            path=self._manifest.context.run_path("jsonl"),
            note=note,
        )

    async def _look_at_tree(self, site: Site) -> tuple[Work, tuple[str, ...]]:
        factory, before = self._factory, self._manifest.before
        work = await survey(factory, self._task, site)
        if before == work.base:
            changes = [*work.own, *work.strays]
        else:
            changes = await factory.repo.diff(before, work.snapshot.tree)
        return work, tuple(c.path for c in changes if not is_bookkeeping(c.path))

    async def _keep(self, finished: Event, work: Work) -> Event:
        """Commit a clean attempt in its own tree; checkpoint an unclean one."""
        factory, task, attempt = self._factory, self._task, self._attempt
        if finished.reason != "stop":
            is_prepared = not work.site.is_ours and work.site.path != factory.paths.root
            kept = (
                await checkpoint(factory, task, attempt, work)
                if work.own and not is_prepared
                else ""
            )
            return replace(finished, checkpoint=kept)
        if not work.site.is_ours:
            return finished
        tip = await commit_work(factory, task, attempt, work)
        finished = replace(finished, commit=tip if work.own else "", uncommitted=(*work.outside,))
        left_out = work.outside and f"left uncommitted (outside owns): {some(work.outside)}"
        return _noted(finished, left_out or "")


def _noted(event: Event, note: str) -> Event:
    return replace(event, note="; ".join(filter(None, (event.note, note))))


def _progress(event: Event) -> str:
    match event.kind:
        case "started":
            return f"started {event.session}"
        case "signal":
            is_live = event.note.startswith("permission denied (live)")
            return f"andon: {event.signal}" + " (live)" * is_live
        case "finished":
            tokens = event.tokens.spent if event.tokens else 0
            return (
                f"finished rc={'-' if event.rc is None else event.rc} reason={event.reason}"
                f" model={event.model} steps={event.steps}"
                f" tokens={f'{tokens // 1000}k' if tokens >= 1000 else tokens}"
                f" cost=${event.cost:.4f}"
            )
    return ""
