"""Getting one reviewer's answer, under the runtime that workers have.

Each run is decided on disk before it starts, and stays there until its answer is in the ledger. So
a command that was killed finds its reviewers again, running or done, and pays for none twice.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from string import ascii_lowercase

import anyio
import msgspec
from msgspec.structs import replace

from flywheel import files, streams
from flywheel.factory.attempts.draft import Request
from flywheel.factory.attempts.manifest import Supervised, launch_of, limits_of, write_job
from flywheel.factory.attempts.unrecorded import run_unrecorded
from flywheel.factory.context import Factory
from flywheel.factory.review.reviewers import Reviewer, read_only
from flywheel.factory.review.subject import Subject, discard, instructions, section
from flywheel.factory.review.waiting import until_it_may_start, wait_out
from flywheel.factory.trees.variables import own_tools
from flywheel.ledger import Event, Tokens
from flywheel.protocol.answers import BadAnswer, Report, objections, read_reports
from flywheel.protocol.pauses import LIMITED
from flywheel.protocol.phrases import flat, some
from flywheel.repo import REPOSITORY_VARIABLES
from flywheel.runtime import Environment, reset

_CUT_OFF = ("interrupted", "suspended")
_GO_ON = "You were cut off. Finish your review, and end with the JSON object.\n"
_CAUSE_LENGTH = 300
_NOT_FOR_GIT = "*.jsonl\n*.prompt.md\n.gitignore\n"  # raw output may hold secrets


@dataclass
class Answer:
    """What came of all the runs. With a `failure` there are no findings to believe."""

    reports: list[Report] = field(default_factory=list)
    failure: str = ""
    was_cut: bool = False  # the diff in the prompt
    cost: float = 0
    tokens: Tokens = field(default_factory=Tokens)
    transcripts: list[str] = field(default_factory=list)


class _Run(Supervised, frozen=True):
    tree: str


def folder_of(factory: Factory) -> Path:
    return factory.paths.home / "reviews"


def was_begun(factory: Factory, subject: Subject, number: int, dimension: str) -> bool:
    """Whether a command that did not live to record it has started this review."""
    run = _load(_stem(factory, _name(subject, number, dimension)))
    return bool(run and run.tree == subject.tree)


@asynccontextmanager
async def hear(
    factory: Factory, subject: Subject, reviewer: Reviewer, number: int, *, notes: str = ""
) -> AsyncIterator[Answer]:
    """Record the answer within the block: its runs are forgotten when that ends without error."""
    hearing = _Hearing(factory, subject, reviewer, number, notes)
    try:
        await hearing.conduct()
    finally:
        with anyio.CancelScope(shield=True):
            await discard(hearing.copy)
    with anyio.CancelScope(shield=True):
        yield hearing.answer
        for stem in hearing.stems:
            _manifest(stem).unlink(missing_ok=True)


def _name(subject: Subject, number: int, dimension: str, index: int = 0) -> str:
    is_a_member = dimension not in ("", "integration")
    letter = ascii_lowercase[index % 26] * (index // 26 + 1) if index else ""
    return f"{subject.name}.{number}{letter}" + (f".{dimension}" if is_a_member else "")


def _stem(factory: Factory, name: str) -> Path:
    """Among the workers' files, so that a reviewer can no more act as the lead than they can."""
    return factory.paths.run("@review", name)


def _manifest(stem: Path) -> Path:
    return Path(f"{stem}.json")


def _load(stem: Path) -> _Run | None:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(_manifest(stem).read_bytes(), type=_Run)
    return None


class _Hearing:
    def __init__(
        self, factory: Factory, subject: Subject, reviewer: Reviewer, number: int, notes: str
    ) -> None:
        self._factory, self._subject, self._notes = factory, subject, notes
        self._dimension = reviewer.dimension
        self._worker = read_only(factory.config, reviewer.worker, subject.gates)
        self._name = partial(_name, subject, number, reviewer.dimension)
        self.copy = factory.trees.folder / "review" / self._name()
        self.answer = Answer()
        self.stems: list[Path] = []

    async def conduct(self) -> None:
        """A refused answer is asked for once more, and a panel's member gets a second go."""
        shown, self.answer.was_cut = await self._subject.shown()
        prompt = "\n".join(filter(None, (instructions(self._dimension), self._notes, shown)))
        for _ in range(1 if self._dimension in ("", "integration") else 2):
            refusal = ""
            for _ in range(2):
                finished, reply = await self._reply(prompt + refusal)
                if finished.reason != "stop":
                    self._fail(f"the reviewer ended with {finished.reason}: {finished.note}")
                    break
                try:
                    self.answer.reports, self.answer.failure = await self._checked(reply), ""
                    return
                except BadAnswer as error:
                    self._fail(f"the answer was refused: {error}")
                    refusal = "\n" + section("Why an earlier answer was refused", str(error))

    def _fail(self, cause: str) -> None:
        self.answer.failure = flat(cause)[:_CAUSE_LENGTH].removesuffix(":")

    async def _checked(self, reply: str) -> list[Report]:
        reports = read_reports(reply, workdir=str(self.copy))
        lengths = await self._subject.lengths(report.file for report in reports)
        if problems := list(objections(reports, lengths, self._dimension)):
            raise BadAnswer(some(problems))
        return reports

    async def _reply(self, prompt: str) -> tuple[Event, str]:
        """One session to its end, through rate limits and interruptions."""
        session, spent, limits = "", Tokens(), count(1)
        while True:
            run, is_new = await self._next_run(_GO_ON if session else prompt, session, spent)
            finished, reply = await run_unrecorded(
                self._factory, run, after_silence=True, is_adopted=not is_new
            )
            self.answer.cost = round(self.answer.cost + finished.cost, 9)
            self.answer.tokens += finished.tokens or Tokens()
            if finished.reason == LIMITED:
                await wait_out(self._factory, finished, next(limits) if is_new else 0)
            elif finished.reason not in _CUT_OFF or is_new:
                return finished, reply
            if finished.steps and finished.session:
                session, spent = finished.session, spent + (finished.tokens or Tokens())

    async def _next_run(self, prompt: str, session: str, spent: Tokens) -> tuple[_Run, bool]:
        factory, subject, worker = self._factory, self._subject, self._worker
        name = self._name(len(self.stems))
        self.stems.append(stem := _stem(factory, name))
        output = folder_of(factory) / f"{name}.jsonl"
        self.answer.transcripts.append(factory.paths.relative(output))
        if output.exists() and (old := _load(stem)):
            if old.tree == subject.tree:
                if not self.copy.exists():
                    await subject.copy_to(self.copy)
                return old, False
            await reset(factory.host, old.job)

        budget = await until_it_may_start(factory, subject.task, worker)
        await subject.copy_to(self.copy)
        launch = replace(
            launch_of(factory, worker, stem, self.copy),
            task=subject.name,
            attempt="review",
            session=session,
            budget_usd=budget,
            rules="",
        )
        variables = {"FLYWHEEL_TASK": subject.task, "FLYWHEEL_BASE": subject.base}
        tools = Environment(set=variables, unset=REPOSITORY_VARIABLES) | own_tools(
            factory.paths.root, self.copy, factory.config.worktree.setup
        )
        job, _ = write_job(factory, worker, launch, tools, prompt.encode(errors="replace"))
        run = _Run(
            job=replace(job, output=str(output)),
            context=streams.Context(
                task=subject.task,
                attempt="review",
                adapter=worker.adapter,
                model=worker.model,
                workdir=str(self.copy),
                session=session,
                spent_before=spent,
            ),
            limits=limits_of(factory, worker, budget, Request(task=subject.task)),
            tree=subject.tree,
        )
        files.replace(output.with_name(".gitignore"), _NOT_FOR_GIT)
        files.replace(output, b"", mode=0o600)
        files.replace(output.with_suffix(".prompt.md"), factory.ledger.mask(prompt), mode=0o600)
        files.replace(_manifest(stem), msgspec.json.encode(run), mode=0o600)
        return run, True
