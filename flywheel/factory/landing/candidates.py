"""A unit on its way to the target, and putting several of them on top of one commit."""

from collections.abc import Collection
from dataclasses import dataclass, field

from flywheel.factory.context import Factory
from flywheel.factory.trees.pool import ref_of
from flywheel.ledger import Header
from flywheel.protocol import history as past


@dataclass(frozen=True)
class Candidate:
    """A unit's own change: from `base` to `commit`."""

    task: str
    base: str
    commit: str
    title: str
    header: Header
    note: str = ""
    by_lead: bool = False
    allowed_signals: Collection[str] = ()
    allowed_because: str = ""

    @classmethod
    async def of(cls, factory: Factory, task: str) -> "Candidate":
        history = factory.history(task)
        return cls(
            task=task,
            base=past.base(history),
            commit=await factory.repo.commit_of(ref_of(task)),
            title=factory.facts.title(history) or task,
            header=factory.header(task),
        )


@dataclass
class Stack:
    """Candidates on top of `tip`, one commit each. No ref points to them."""

    factory: Factory
    tip: str
    commits: dict[str, str] = field(default_factory=dict)  # by task

    @property
    def head(self) -> str:
        return next(reversed(self.commits.values()), self.tip)

    async def add(self, candidate: Candidate, *, as_user: bool = False) -> tuple[str, ...]:
        """Put `candidate` on top; or return the paths in which it conflicts, and change nothing."""
        repo = self.factory.repo
        merge = await repo.replay(candidate.base, candidate.commit, self.head)
        if not merge.conflicts:
            message = f"{candidate.title}\n\nFlywheel-Task: {candidate.task}\n"
            commit = repo.commit_as_user if as_user else repo.commit
            self.commits[candidate.task] = await commit(merge.tree, self.head, message)
        return merge.conflicts
