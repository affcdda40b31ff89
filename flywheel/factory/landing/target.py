"""The branch that units land on, and moving it together with the ledger."""

from dataclasses import dataclass
from pathlib import Path

import anyio
import msgspec

from flywheel import files
from flywheel.errors import FlywheelError, Refusal
from flywheel.factory.context import Factory
from flywheel.ledger import Event
from flywheel.protocol import history as past
from flywheel.repo import GitError, unwind


class TargetMoved(Exception):
    """Someone else moved the target, so what was measured is no longer what would land."""


class _Intent(msgspec.Struct):
    """Written before the target moves, so that a kill before `landed` can be made good."""

    branch: str
    tip: str
    head: str
    events: list[Event]


@dataclass(frozen=True)
class Target:
    factory: Factory
    branch: str

    @classmethod
    async def find(cls, factory: Factory, onto: str = "") -> "Target":
        """`onto`, else the integration branch, else the branch that the root has checked out."""
        await factory.repo.require_commit()
        branch = onto or factory.config.integration.branch or await factory.repo.current_branch()
        if not branch:
            raise FlywheelError(
                "the checkout is on no branch, so there is nowhere to land",
                fix="git switch BRANCH, or: flywheel config set integration.branch BRANCH",
            )
        target = cls(factory, branch)
        await target.tip()
        return target

    def __str__(self) -> str:
        return self.branch

    async def tip(self) -> str:
        if not (tip := await self.factory.repo.commit_of(f"refs/heads/{self.branch}")):
            raise FlywheelError(
                f"there is no local branch {self.branch} to land on",
                fix=f"create it, as in: git branch {self.branch} origin/{self.branch}",
            )
        return tip

    async def advance(self, old: str, new: str, events: list[Event]) -> None:
        """Move from `old` to `new` and append `events`. Hold the ledger-wide lock.

        Raises `TargetMoved`, or a `Refusal` if a person's uncommitted changes are in the way.
        """
        intent = _intent_file(self.factory)
        with anyio.CancelScope(shield=True):
            files.replace(
                intent, msgspec.json.encode(_Intent(self.branch, old, new, events)), durable=True
            )
            await self._move(old, new)
            await self.factory.record_by_task(events)
            intent.unlink()

    async def _move(self, old: str, new: str) -> None:
        repo, ref = self.factory.repo, f"refs/heads/{self.branch}"
        # Moving only the ref of a checked-out branch would make the next commit there undo it.
        checkout = await repo.checkout_of(self.branch)
        if await self.tip() != old:
            raise TargetMoved
        try:
            if checkout:
                await self.factory.trees.at(checkout).tree.fast_forward(new)
            else:
                await repo.update_refs({ref: new}, expect={ref: old})
        except GitError as error:
            if await self.tip() != old:
                raise TargetMoved from error
            if not checkout:
                raise
            problem = f"{checkout} cannot take the change: {' '.join(error.stderr.split())}"
            if await _unwind(self.factory, checkout, old, new):
                raise FlywheelError(
                    problem, fix="check the disk's free space and permissions, then run this again"
                ) from error
            raise Refusal(
                "land",
                problem,
                fix="commit or move away what is in the way, then run the same command again",
            ) from error
        if await self.tip() != new:  # the checkout changed branch under us
            raise TargetMoved


async def finish_interrupted_landing(factory: Factory) -> None:
    """Record a landing that was cut short after the target moved, or else take back its traces.

    Hold the landing lock.
    """
    await factory.tether.clear_up_after_the_dead()  # its git may be moving the target yet
    path = _intent_file(factory)
    if not path.exists():
        return
    try:
        intent = msgspec.json.decode(path.read_bytes(), type=_Intent)
    except msgspec.DecodeError:
        # Its units have still not landed, so the queue measures them on whatever the target is.
        factory.warn(f"dropped {path}, which is damaged; any landing that it began is done again")
        path.unlink()
        return
    repo = factory.repo
    tip, head = await repo.resolve(f"refs/heads/{intent.branch}", f"{intent.head}^{{commit}}")
    if tip and head and await repo.is_ancestor(head, tip):
        async with factory.ledger.exclusive() as state:

            def is_recorded(task: str) -> bool:
                landed = past.last(state.history(task), "landed")
                return landed is not None and landed.head == head

            await factory.record_by_task([e for e in intent.events if not is_recorded(e.task)])
    elif head and tip == intent.tip and (checkout := await repo.checkout_of(intent.branch)):
        await _unwind(factory, checkout, tip, head)
    path.unlink(missing_ok=True)


async def _unwind(factory: Factory, checkout: Path, old: str, new: str) -> bool:
    """The intent goes only once this has succeeded, which on a full disk it may not."""
    intent, tree = _intent_file(factory), factory.trees.at(checkout).tree
    had_begun = await unwind(tree, old, new, began_ns=intent.stat().st_mtime_ns)
    intent.unlink()
    return had_begun


def _intent_file(factory: Factory) -> Path:
    return factory.paths.runs / "@landing.json"
