"""Running gates in a tree, and making sure that they measured the tree they were given."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from msgspec.structs import replace

from flywheel.factory.context import Factory
from flywheel.factory.trees.environment import run_in
from flywheel.factory.trees.pool import Site
from flywheel.ledger import Event
from flywheel.protocol.owns import is_bookkeeping
from flywheel.protocol.readings import some
from flywheel.repo import Snapshot


@dataclass
class Bench:
    """One tree, held still for its gates."""

    factory: Factory
    site: Site
    snapshot: Snapshot | None  # None if the tree's own index describes it
    template: Event  # what all of its readings share
    base: str
    evidence: Path
    litter: list[bytes] = field(default_factory=list)

    async def read(self, gate: str, command: str) -> Event:
        """Run one gate. Its reading is returned, not recorded."""
        factory, site = self.factory, self.site
        ran = await run_in(
            factory,
            site,
            command,
            task=self.template.task,
            base=self.base,
            log=self.evidence / f"gate-{gate}.log",
            timeout=factory.config.limits.gate_timeout,
        )
        reason, note = "", ""
        if ran.rc is None:
            reason = "timeout" if ran.timed_out else "killed"
        if changed := await self._undo_changes():
            reason, note = "changed-files", f"the gate changed {some(changed)}"
        return replace(
            self.template,
            gate=gate,
            command=command,
            rc=ran.rc,
            reason=reason,
            note=note,
            duration_ms=ran.duration_ms,
            path=factory.paths.relative(ran.log),
            sha256=await anyio.to_thread.run_sync(ran.sha256),
        )

    async def _undo_changes(self) -> list[str]:
        """The measured files that differ after a gate. In a person's tree they stay changed."""
        modified, self.litter = await self.site.tree.drift(self.snapshot)
        if modified and self.site.is_ours:
            await self.site.tree.restore(modified, self.snapshot)
        paths = (name.decode(errors="backslashreplace") for name in modified)
        return [path for path in paths if not is_bookkeeping(path)]


@asynccontextmanager
async def open_bench(
    factory: Factory, site: Site, snapshot: Snapshot | None, template: Event, *, base: str
) -> AsyncIterator[Bench]:
    """Files that gates leave in our own trees go at the end, as one gate may build for the next."""
    task = template.task.replace("group:", "@")
    evidence = factory.paths.evidence / task / template.attempt
    bench = Bench(factory, site, snapshot, template, base, evidence)
    try:
        yield bench
    except anyio.get_cancelled_exc_class():
        with anyio.CancelScope(shield=True):
            await bench._undo_changes()
        raise
    finally:
        if site.is_ours:
            agents = snapshot.unreadable if snapshot else ()
            site.tree.remove(
                name
                for name in bench.litter
                if name.decode(errors="backslashreplace") not in agents
            )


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
        workdir="" if site.path == factory.paths.root else str(site.path),
        persona="supervisor",
    )
