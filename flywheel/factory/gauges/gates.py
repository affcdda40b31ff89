"""Running gates in a tree, and making sure that they measured the tree they were given."""

from collections.abc import AsyncIterator, Awaitable, Callable, Container, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from msgspec.structs import replace

from flywheel import files
from flywheel.factory.context import Factory
from flywheel.factory.gauges.pipelines import masked_failure, watched
from flywheel.factory.gauges.places import recorded
from flywheel.factory.gauges.quiet import HostBusy, alone, among_others
from flywheel.factory.trees.environment import prepare, run_in
from flywheel.factory.trees.pool import Site
from flywheel.factory.trees.setup import as_recorded, setup_refusal
from flywheel.ledger import Event, Header
from flywheel.protocol.owns import is_bookkeeping
from flywheel.protocol.passes import INCONCLUSIVE
from flywheel.protocol.phrases import some
from flywheel.protocol.readings import passed
from flywheel.repo import Snapshot, shown


@dataclass
class Bench:
    """One tree, held still for its gates."""

    factory: Factory
    site: Site
    snapshot: Snapshot
    template: Event  # what all of its readings share
    base: str
    evidence: Path
    litter: list[bytes] = field(default_factory=list)
    by_others: Callable[[str], bool] = is_bookkeeping  # whether a change is not the gate's doing
    failed_setup: Event | None = None

    async def set_up_again(self, header: Header) -> None:
        """Bring the environment up to the unit's manifests. If that fails, so do the gates."""
        task, attempt = self.template.task, self.template.attempt
        if setup := await prepare(self.factory, self.site, [header], task=task, base=self.base):
            await self.factory.ledger.append(as_recorded(setup, attempt))
            await self._undo_changes()
            self.failed_setup = setup if setup.reason else None

    async def read(self, gate: str, command: str, *, quiet: bool = False) -> Event:
        """Run one gate when its turn has come. Its reading is returned, not recorded."""
        event = await self._read_unchecked(gate, command, quiet=quiet)
        if changed := await self._undo_changes():
            return replace(event, reason="changed-files", note=f"the gate changed {some(changed)}")
        return event

    async def read_all(
        self, gates: Mapping[str, str], *, quiet: Container[str], stop_at_red: bool
    ) -> list[Event]:
        """Run gates in turn, and look at the tree once: that can cost more than a gate does.

        If it has changed, they all run again, each with a look of its own, to find the culprit.
        """

        async def each(read: Callable[..., Awaitable[Event]]) -> list[Event]:
            readings = []
            for gate, command in gates.items():
                readings.append(await read(gate, command, quiet=command in quiet))
                if stop_at_red and not passed(readings[-1]):
                    break
            return readings

        if len(gates) > 1:
            readings = await each(self._read_unchecked)
            if not await self._undo_changes():
                return readings
            self.site.tree.remove(self.litter if self.site.is_ours else ())
        return await each(self.read)

    async def _read_unchecked(self, gate: str, command: str, *, quiet: bool) -> Event:
        if setup := self.failed_setup:
            log = self.evidence / f"gate-{gate}.log"
            files.replace(log, f"{setup.reason}\n{setup.note}\n")
            unmeasured = replace(self.template, gate=gate, command=command, rc=setup.rc)
            path = self.factory.paths.relative(log)
            return replace(unmeasured, reason="setup", note=setup.reason, path=path)
        turn = alone if quiet else among_others
        try:
            async with turn(self.factory, self.template.task, gate) as note:
                return await self._run(gate, command, note)
        except HostBusy as busy:
            unmeasured = replace(self.template, gate=gate, command=command)
            return replace(unmeasured, reason=INCONCLUSIVE, note=str(busy))

    async def _run(self, gate: str, command: str, note: str) -> Event:
        factory, site = self.factory, self.site
        ran = await run_in(
            factory,
            site,
            watched(command),
            task=self.template.task,
            base=self.base,
            log=self.evidence / f"gate-{gate}.log",
            timeout=factory.config.limits.gate_timeout,
        )
        reason = ""
        if ran.rc is None:
            reason = "timeout" if ran.timed_out else "killed"
        elif ran.rc and (masked := masked_failure(ran.log)):
            reason, note = "masked", masked
        return replace(
            self.template,
            gate=gate,
            command=command,
            rc=ran.rc,
            reason=reason,
            note=note,
            duration_ms=ran.duration_ms,
            path=factory.paths.relative(ran.log),
            sha256=ran.sha256,
        )

    async def _undo_changes(self) -> list[str]:
        """The measured files that differ after a gate. In a person's tree they stay changed."""
        if self.site.mirror:  # its litter goes when it is next brought up to date
            modified = await self.site.mirror.undo_changes()
        else:
            modified, self.litter = await self.site.tree.drift(self.snapshot)
            if modified and self.site.is_ours:
                await self.site.tree.restore(modified, self.snapshot)
        paths = (shown(name) for name in modified)
        return [path for path in paths if not self.by_others(path)]


@asynccontextmanager
async def open_bench(
    factory: Factory, site: Site, snapshot: Snapshot | None, template: Event, *, base: str
) -> AsyncIterator[Bench]:
    """Files that gates leave in our own trees go at the end, as one gate may build for the next."""
    task = template.task.replace("group:", "@")
    evidence = factory.paths.evidence / task / template.attempt
    # With none, the tree's index describes it; but a gate may `git add` what it changes.
    snapshot = snapshot or Snapshot(site.tree.git_dir / "index")
    bench = Bench(factory, site, snapshot, template, base, evidence)
    try:
        yield bench
    except anyio.get_cancelled_exc_class():
        with anyio.CancelScope(shield=True):
            await bench._undo_changes()
        raise
    finally:
        if site.is_ours:
            site.tree.remove(
                name for name in bench.litter if shown(name) not in snapshot.unreadable
            )


async def read_in_a_copy(
    factory: Factory,
    commit: str,
    gates: Mapping[str, str],
    headers: Sequence[Header],
    *,
    task: str,
    base: str,
    attempt: str = "",
) -> list[Event]:
    """Unrecorded readings of `commit`, from a new tree. Raises `Refusal` if its setup fails."""
    tree = await factory.repo.measured_tree(commit)
    async with factory.trees.clean_copy(commit) as site:
        setup = await prepare(factory, site, headers, task=task, base=base)
        if setup and setup.reason:
            raise setup_refusal(setup)
        template = reading(factory, site, task=task, attempt=attempt, tree=tree, commit=commit)
        snapshot = await site.tree.snapshot() if setup else None
        async with open_bench(factory, site, snapshot, template, base=base) as bench:
            return [await bench.read(gate, command) for gate, command in gates.items()]


def reading(
    factory: Factory, site: Site, *, task: str, attempt: str, tree: str, commit: str
) -> Event:
    """A `validated` event with everything but its gate."""
    return Event(
        task=task,
        kind="validated",
        attempt=attempt,
        tree=tree,
        commit=commit,
        workdir=recorded(factory, site.path),
        persona="supervisor",
        host=site.mirror.machine.name if site.mirror else "",
    )
