"""`flywheel audit`: someone with no part in a unit runs its gates again and checks its record."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from flywheel.errors import FlywheelError, Inconclusive, Refusal
from flywheel.factory.context import Factory
from flywheel.factory.facts import require_at_rest
from flywheel.factory.gauges.gates import read_in_a_copy
from flywheel.factory.trees.pool import Site
from flywheel.factory.verify import verify
from flywheel.ledger import Event, check_chain
from flywheel.protocol import history as past
from flywheel.protocol.audits import CONFORMS, NONCONFORMANCE, require_independence
from flywheel.protocol.readings import describe, gates_of, passed


@dataclass(frozen=True)
class Audit:
    task: str
    verdict: str
    tree: str
    gates: list[Event]
    findings: list[str]


@dataclass(frozen=True)
class _Subject:
    """What is audited. With a `source`, it is a picture of a tree that may still change."""

    commit: str
    base: str
    source: Site | None = None


async def audit(
    factory: Factory, tasks: Sequence[str], *, note: str = "", workdir: Path | None = None
) -> AsyncIterator[tuple[str, Audit | FlywheelError]]:
    """Audit each unit as `factory.session`. One that cannot be audited does not stop the rest."""
    factory.require_lead("audit")
    for task in tasks:
        factory.header(task)
        require_independence(factory.history(task), task, factory.session)
    record = _record_findings(factory, tasks)
    for task in tasks:
        try:
            with factory.working_on(task):
                outcome = await _audit(factory, task, record[task], note, workdir)
        except FlywheelError as error:
            yield task, error
        else:
            yield task, outcome


def _record_findings(factory: Factory, tasks: Sequence[str]) -> dict[str, list[str]]:
    """A check that cannot be established is a finding: what cannot be confirmed does not pass."""
    broken = check_chain(factory.paths.home).broken
    findings = {task: [f"log: {broken}"] if broken else [] for task in tasks}
    for item in verify(factory.paths, tasks):
        if not item.passes:
            doubt = " (inconclusive)" if item.inconclusive else ""
            findings[item.task].append(f"{item.rule}{doubt}: {item.reason}")
    return findings


async def _audit(
    factory: Factory, task: str, of_the_record: list[str], note: str, workdir: Path | None
) -> Audit:
    subject = await _subject(factory, task, workdir)
    tree = await factory.repo.measured_tree(subject.commit)
    gates = await _run_gates(factory, task, subject)
    findings = [
        f"gate {gate.gate} `{gate.command}` failed ({describe(gate)})"
        for gate in gates
        if not passed(gate)
    ]
    findings += of_the_record if gates else ["it declares no gate", *of_the_record]
    if subject.source:
        now = await subject.source.tree.snapshot()
        if await factory.repo.measured_tree(now.tree) != tree:
            raise Refusal(
                "T3",
                f"the tree of {task} changed during its audit",
                fix=f"leave {subject.source.path} alone, and audit it again",
            )
    event = Event(
        task=task,
        kind="audited",
        session=factory.session,
        verdict=NONCONFORMANCE if findings else CONFORMS,
        tree=tree,
        note="; ".join(filter(None, [*findings, note])),
        persona="auditor",
    )
    async with factory.ledger.exclusive():  # so that a landing sees it, or is over
        await factory.ledger.append(
            event,
            guard=lambda state: require_independence(state.history(task), task, event.session),
        )
    return Audit(task, event.verdict, tree, gates, findings)


async def _subject(factory: Factory, task: str, workdir: Path | None) -> _Subject:
    repo, history, unit = factory.repo, factory.history(task), factory.state.unit(task)
    assert unit
    base = past.base(history)
    require_at_rest(unit)
    if workdir:
        site = factory.trees.at(workdir.resolve())
        if not site.tree.exists or not await site.tree.head():
            raise FlywheelError(
                f"{workdir} is not a working tree of this repository", fix="check --workdir"
            )
    elif unit.status == "landed":
        landing = past.last(history, "landed", "land_corrected")
        assert landing
        commit = await _commit(factory, task, landing.commit)
        parent = await repo.commit_of(f"{commit}^") or commit
        return _Subject(commit, parent if landing.batch else base or parent)
    elif unit.delivered and factory.trees.site_of(task).is_ours:
        return _Subject(await _commit(factory, task, base), base)  # it changed nothing
    else:
        site = await factory.trees.kept_by(task)
    head, snapshot = await site.tree.head() or base, await site.tree.snapshot()
    return _Subject(await repo.commit(snapshot.tree, head, f"audit {task}\n"), base or head, site)


async def _commit(factory: Factory, task: str, name: str) -> str:
    if name and (commit := await factory.repo.commit_of(name)):
        return commit
    raise Inconclusive(
        f"the commit of {task} ({name or 'none was recorded'}) is not in this repository",
        fix="fetch it, or name a tree that holds the unit's work with --workdir",
    )


async def _run_gates(factory: Factory, task: str, subject: _Subject) -> list[Event]:
    """The readings are not recorded, so none can stand in for the unit's."""
    header = factory.header(task)
    number = 1 + sum(event.kind == "audited" for event in factory.history(task))
    gates, attempt = gates_of(header, live=False), f"audit-{number}"
    try:
        return await read_in_a_copy(
            factory, subject.commit, gates, [header], task=task, base=subject.base, attempt=attempt
        )
    except Refusal as refusal:
        raise Inconclusive(
            f"{task} could not be audited: {refusal.problem}", fix=refusal.fix
        ) from refusal
