"""`flywheel review --group`: units combined as the merge queue would, and judged as one."""

import re
from dataclasses import dataclass
from dataclasses import replace as changed

from msgspec.structs import replace

from flywheel.errors import FlywheelError, Refusal, UsageError
from flywheel.factory.attempts.checks import require_agent
from flywheel.factory.context import Factory
from flywheel.factory.facts import not_planned
from flywheel.factory.gauges.gates import read_in_a_copy
from flywheel.factory.landing.candidates import Candidate, Stack
from flywheel.factory.landing.target import Target
from flywheel.factory.review import record
from flywheel.factory.review.hearing import hear
from flywheel.factory.review.reviewers import reviewer_for
from flywheel.factory.review.subject import CUT, Subject, earlier_section, gate_section, section
from flywheel.ledger import Event
from flywheel.protocol import history as past
from flywheel.protocol.answers import Report
from flywheel.protocol.findings import INTEGRATION, Finding, next_round
from flywheel.protocol.goals import require_goal
from flywheel.protocol.groups import findings_of, group_task
from flywheel.protocol.owns import covers
from flywheel.protocol.readings import passed
from flywheel.protocol.schedule import in_need_order

_LISTED = "tasks:"


@dataclass(frozen=True)
class _Combined:
    tip: str
    commit: str
    missing: list[str]
    conflicts: list[tuple[str, str]]  # member, path


async def review_group(
    factory: Factory, name: str, *, session: str, base: str = "", worker: str = ""
) -> tuple[Event, list[Finding]]:
    """Returns the `group_reviewed` event, and the group's open findings."""
    members, task = _members(factory, name), group_task(name)
    record.require_outsider(factory, members, session)
    reviewer = reviewer_for(factory.config, INTEGRATION, worker)
    require_agent(factory, reviewer.worker)
    with factory.working_on(task):
        combined = await _combine(factory, members, base)
        tree = await factory.repo.measured_tree(combined.commit)
        readings = await _run_gates(factory, task, members, combined)
        own_gates = (gate for member in members for gate in factory.header(member).gates)
        subject = Subject(
            task=task,
            source=factory.trees.at(factory.paths.root).tree,
            base=combined.tip,
            commit=combined.commit,
            tree=tree,
            change=combined.commit,
            gates=(*own_gates, *factory.config.review.group_gates),
            background="\n".join((_who_is_in(factory, members, combined), gate_section(readings))),
        )
        number = next_round(factory.history(task))
        earlier = [f for f in findings_of(factory.state, task) if not f.ended_in]
        async with hear(
            factory, subject, reviewer, number, notes=earlier_section(earlier)
        ) as answer:
            if not answer.failure:
                reports = [*(_conflict(*pair) for pair in combined.conflicts), *answer.reports]
                review = record.review_event(
                    subject, reviewer, changed(answer, reports=reports), number, session
                )
                review = replace(
                    review,
                    kind="group_reviewed",
                    verdict=review.verdict if all(map(passed, readings)) else "correct",
                    commit=combined.commit,
                    persona=f"reviewer:{INTEGRATION}",
                    category="",
                    note=_note(members, combined, readings, len(reports))
                    + (f"; {CUT}" if answer.was_cut else ""),
                )
                owners = [member for member, _ in combined.conflicts]
                owners += (_owner(factory, members, r.file) or task for r in answer.reports)
                found = zip(record.finding_events(review, reports), owners, strict=True)
                routed = [replace(event, task=owner, reason=task) for event, owner in found]
                await factory.record_by_task([*routed, *readings, review])
        if answer.failure:
            raise record.no_answer(task, answer)
        now = findings_of(factory.state, task)
        for concerned in {task, *(finding.event.task for finding in now)}:
            record.write_thread(factory, concerned)
        return review, [finding for finding in now if finding.is_open]


def _members(factory: Factory, name: str) -> list[str]:
    state = factory.state
    if name.startswith(_LISTED):
        members = list(dict.fromkeys(filter(None, name.removeprefix(_LISTED).split(","))))
        if unknown := [task for task in members if not past.plan(state.history(task))]:
            raise not_planned(unknown[0])
    elif re.fullmatch(r"land-\d+", name):
        raise UsageError(f"{name} names a batch of the merge queue", fix="give --group tasks:A,B")
    else:
        require_goal(state, name)
        units = (u for u in state.units() if u.status not in ("withdrawn", "rejected"))
        plans = (past.last(state.history(unit.id), "planned") for unit in units)
        tasks = (plan.task for plan in plans if plan and plan.goal_id == name)
        members = list(in_need_order({task: factory.header(task).needs for task in tasks}))
    if not members:
        raise UsageError(f"the group {name} has no units", fix="give a goal's id, or tasks:A,B")
    return members


async def _combine(factory: Factory, members: list[str], base: str) -> _Combined:
    repo = factory.repo
    tip = await repo.commit_of(base) if base else await (await Target.find(factory)).tip()
    if not tip:
        raise Refusal("base", f"--base {base} names no commit", fix="check the name")
    stack, missing, conflicts = Stack(factory, tip), [], []
    for member in members:
        history = past.since(factory.history(member), "planned")
        landed = past.last(history, "landed", "land_corrected")
        if (
            landed
            and await repo.commit_of(landed.commit)
            and await repo.is_ancestor(landed.commit, tip)
        ):
            continue
        candidate = await Candidate.of(factory, member)
        if not candidate.commit and (finished := past.last(history, "finished")):
            candidate = changed(candidate, commit=await repo.commit_of(finished.commit))
        if not candidate.commit:
            missing.append(member)
            continue
        if not candidate.base:  # a branch that the lead made
            candidate = changed(
                candidate, base=await repo.git.text("merge-base", tip, candidate.commit)
            )
        conflicts += [(member, path) for path in await stack.add(candidate)]
    if len(missing) == len(members):
        raise FlywheelError(
            "no unit of the group has committed work to combine",
            fix=f"flywheel run {' '.join(members)} -j 4",
        )
    return _Combined(tip, stack.head, missing, conflicts)


async def _run_gates(
    factory: Factory, task: str, members: list[str], combined: _Combined
) -> list[Event]:
    gates = {f"g{n}": command for n, command in enumerate(factory.config.review.group_gates, 1)}
    if not gates:
        return []
    headers = [factory.header(member) for member in members]
    return await read_in_a_copy(
        factory, combined.commit, gates, headers, task=task, base=combined.tip
    )


def _who_is_in(factory: Factory, members: list[str], combined: _Combined) -> str:
    lines = [f"{member} owns {', '.join(factory.header(member).owns)}" for member in members]
    lines += (f"{member} has no work yet, and is left out" for member in combined.missing)
    lines += (
        f"{member} conflicts in {path}, and is left out" for member, path in combined.conflicts
    )
    return section("The units", "\n".join(lines))


def _conflict(member: str, path: str) -> Report:
    return Report(
        severity="blocker",
        category=INTEGRATION,
        file=path,
        claim=f"the change of {member} conflicts with the rest of the group",
        scenario="putting it on top of the base and the members before it stops at a conflict",
        fix="rebase it onto their work",
    )


def _owner(factory: Factory, members: list[str], path: str) -> str:
    return next((member for member in members if covers(factory.header(member).owns, path)), "")


def _note(members: list[str], combined: _Combined, readings: list[Event], found: int) -> str:
    lists = {
        "members": members,
        "missing": combined.missing,
        "conflicts": [f"{member}:{path}" for member, path in combined.conflicts],
        "gates": [f"{r.gate}={r.reason or r.rc}" for r in readings],
    }
    parts = (f"{name} {','.join(items) or 'none'}" for name, items in lists.items())
    return f"{'; '.join(parts)}; {found} finding(s)"
