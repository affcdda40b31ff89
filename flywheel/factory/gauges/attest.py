"""`flywheel attest`: readings that were taken elsewhere, on the lead's word."""

from msgspec.structs import replace

from flywheel.errors import Refusal
from flywheel.factory.context import Factory
from flywheel.factory.gauges.places import require_commit
from flywheel.ledger import Event
from flywheel.protocol import history as past
from flywheel.protocol import rules
from flywheel.protocol.owns import covers
from flywheel.protocol.phrases import some
from flywheel.protocol.readings import gates_of


async def attest(
    factory: Factory, task: str, *, commit: str, evidence: str, session: str
) -> list[Event]:
    """Record that the run named by `evidence` passed every gate of the unit on `commit`."""
    factory.require_lead("attest")
    repo, history = factory.repo, factory.history(task)
    clean = Event(
        task=task,
        kind="owns_checked",
        session=session,
        commit=commit,
        persona="supervisor",
        source="external",
        evidence=evidence,
    )
    rules.enforce(history, clean, factory.facts)
    if not (attempts := past.dispatches(history)):
        raise Refusal(
            "T5",
            f"{task} has no dispatched attempt to attest",
            fix=f"measure it here: flywheel validate {task}",
        )
    header, commit = factory.header(task), await require_commit(factory, commit)
    changed = (change.path for change in await repo.changes_of(commit))
    if outside := [path for path in changed if not covers(header.owns, path)]:
        raise Refusal(
            "T3",
            f"commit {commit[:7]} changes paths outside the owns of {task}: {some(outside)}",
            fix="attest a commit that holds only the unit's work",
        )
    tree = await repo.measured_tree(commit)
    clean = replace(clean, attempt=attempts[-1].attempt, commit=commit, tree=tree)
    readings = [
        replace(clean, kind="validated", gate=gate, command=command, rc=0)
        for gate, command in gates_of(header).items()
    ]
    await factory.record(*readings, clean)
    return [*readings, clean]
