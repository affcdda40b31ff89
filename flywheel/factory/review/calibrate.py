"""`flywheel review calibrate`: how many known defects the reviewers find. Nothing is recorded."""

import os
import random
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from flywheel import files
from flywheel.concurrency import task_group
from flywheel.errors import FlywheelError
from flywheel.factory.attempts.checks import require_agent
from flywheel.factory.context import Factory
from flywheel.factory.landing.target import Target
from flywheel.factory.review.hearing import hear
from flywheel.factory.review.reviewers import Reviewer, reviewer_for
from flywheel.factory.review.subject import Subject, section
from flywheel.protocol.answers import Report

_NEAR = 10  # lines between a finding and the defect that it is taken to mean
_SHAPE = 'give a JSON list of {"commit", "file", "line", "base", "claim"}; the first two are needed'


class Case(Struct, frozen=True):
    """A defect that a past commit is known to have."""

    commit: str
    file: str
    line: int = 0
    base: str = ""
    claim: str = ""


class Score(Struct):
    persona: str
    states: int = 0  # the commits that it reviewed to the end
    hits: int = 0
    misses: int = 0
    extra: int = 0
    recall: float | None = None

    def add(self, cases: int, hits: int, extra: int) -> None:
        self.states, self.extra = self.states + 1, self.extra + extra
        self.hits, self.misses = self.hits + hits, self.misses + cases - hits
        self.recall = round(self.hits / (self.hits + self.misses), 4)


class Calibration(Struct):
    personas: list[Score]
    total: Score  # a case is hit if any persona hit it
    missed: list[Case] = []
    cost: float = 0


async def calibrate(
    factory: Factory,
    case_file: Path,
    *,
    dimensions: Sequence[str] = ("",),
    worker: str = "",
    sample: int = 0,
    seed: int = 0,
    main: str = "",
) -> Calibration:
    """Have each persona review the same `sample` of the cases' commits; by default, all."""
    factory.require_lead("review")
    reviewers = [reviewer_for(factory.config, name, worker) for name in dimensions]
    for reviewer in reviewers:
        require_agent(factory, reviewer.worker)
    states: dict[tuple[str, str], list[Case]] = {}
    for case in _read(case_file):
        states.setdefault((case.commit, case.base), []).append(case)
    chosen = random.Random(seed).sample(sorted(states), min(sample or len(states), len(states)))
    # All are checked before any is paid for.
    subjects = [(await _subject(factory, states[key], main), states[key]) for key in chosen]

    result = Calibration([Score(name or "general") for name in dimensions], Score("total"))
    with factory.working_on("@calibration"):
        for subject, cases in subjects:
            await _try(factory, subject, cases, reviewers, result)
    if not result.total.states:
        raise FlywheelError("no review came to an end", fix="see the warnings above")
    return result


def _read(path: Path) -> list[Case]:
    try:
        cases = msgspec.json.decode(files.text_of(path.read_bytes()), type=list[Case])
    except (OSError, msgspec.MsgspecError) as error:
        raise FlywheelError(f"cannot read the cases in {path}: {error}", fix=_SHAPE) from error
    if not cases:
        raise FlywheelError(f"{path} holds no case", fix=_SHAPE)
    return [msgspec.structs.replace(case, file=os.path.normpath(case.file)) for case in cases]


async def _subject(factory: Factory, cases: list[Case], main: str) -> Subject:
    repo = factory.repo

    async def commit_of(name: str) -> str:
        if commit := await repo.commit_of(name):
            return commit
        raise FlywheelError(f"{name} names no commit", fix="check the name, or run `git fetch`")

    commit = await commit_of(cases[0].commit)
    if cases[0].base:
        base = await commit_of(cases[0].base)
    else:
        trunk = await commit_of(main) if main else await (await Target.find(factory)).tip()
        base = await repo.git.text("merge-base", trunk, commit)
        base = await commit_of(f"{commit}^") if base == commit else base
    messages = await repo.git.run("log", "-50", "--format=%B", f"{base}..{commit}")
    subject = Subject(
        task=f"calibration:{commit[:12]}",
        source=factory.trees.at(factory.paths.root).tree,
        base=base,
        commit=commit,
        tree=await repo.tree_of(commit),
        change=commit,
        background=section("The brief", messages.stdout.decode(errors="replace")),
    )
    if absent := {c.file for c in cases} - set(await subject.lengths(c.file for c in cases)):
        raise FlywheelError(f"{cases[0].commit} has no file {min(absent)}", fix="correct the case")
    return subject


async def _try(
    factory: Factory,
    subject: Subject,
    cases: list[Case],
    reviewers: list[Reviewer],
    result: Calibration,
) -> None:
    found: list[tuple[set[int], int]] = []

    async def score(reviewer: Reviewer, own: Score) -> None:
        async with hear(factory, subject, reviewer, 1) as answer:
            result.cost = round(result.cost + answer.cost, 9)
        if answer.failure:
            factory.warn(f"{own.persona} is skipped for {subject.commit[:7]}: {answer.failure}")
            return
        hits = _hits(cases, answer.reports)
        found.append((hits, len(answer.reports) - len(hits)))
        own.add(len(cases), len(hits), found[-1][1])

    async with task_group() as members:
        for reviewer, own in zip(reviewers, result.personas, strict=True):
            members.start_soon(score, reviewer, own)
    if found:
        hit = {index for hits, _ in found for index in hits}
        result.total.add(len(cases), len(hit), sum(extra for _, extra in found))
        result.missed += (case for index, case in enumerate(cases) if index not in hit)


def _hits(cases: list[Case], reports: list[Report]) -> set[int]:
    """The cases that were found. A finding counts for one case, the nearest first."""
    pairs = sorted(
        (abs(case.line - (report.line or 0)) if case.line else _NEAR, index, number)
        for index, case in enumerate(cases)
        for number, report in enumerate(reports)
        if case.file == report.file
    )
    matched: dict[int, int] = {}
    for distance, index, number in pairs:
        if distance <= _NEAR and index not in matched and number not in matched.values():
            matched[index] = number
    return set(matched)
