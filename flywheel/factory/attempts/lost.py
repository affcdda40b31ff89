"""Attempts that another clone or tool dispatched, of which only a lease and a run file tell."""

import time
from contextlib import suppress

from msgspec.structs import replace

from flywheel.errors import FlywheelError
from flywheel.factory.attempts.manifest import load_manifest
from flywheel.factory.context import Factory
from flywheel.factory.trees.work import checkpoint, survey
from flywheel.ledger import Event
from flywheel.protocol import history as past
from flywheel.protocol.lost import abandoned


def due_loss(factory: Factory, task: str) -> Event | None:
    """The `lost` event that the unit is due. An attempt that can be adopted is never lost."""
    unit, dispatched = factory.state.unit(task), past.last(factory.history(task), "dispatched")
    if not (unit and unit.in_flight and dispatched):
        return None
    if load_manifest(factory.paths, task, dispatched.attempt):
        return None
    run_file = factory.paths.run(task, dispatched.attempt, ".jsonl")
    return abandoned(
        dispatched,
        lease_expiry=factory.leases.expiry(task, dispatched.attempt),
        output_at=run_file.stat().st_mtime_ns if run_file.exists() else None,
        now=time.time_ns(),
        after=factory.config.limits.lost_after,
    )


async def mark_lost(factory: Factory, task: str) -> Event | None:
    """Record a loss that is due, and keep what its tree holds. Hold the unit's claim."""
    if not (lost := due_loss(factory, task)):
        return None
    site = factory.trees.site_of(task)
    with suppress(FlywheelError, OSError):  # the tree may be another machine's
        if site.tree.exists and (work := await survey(factory, task, site)).own:
            kept = await checkpoint(factory, task, lost.attempt, work)
            lost = replace(lost, note=f"{lost.note}; checkpoint {kept[:7]}")
    await factory.ledger.append(lost)
    factory.say(f"{task} {lost.attempt} lost: {lost.note}")
    return lost
