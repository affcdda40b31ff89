"""The integration branch, here and on the remotes, and units whose base it has left behind."""

from dataclasses import dataclass

from flywheel.errors import FlywheelError
from flywheel.factory.context import Factory
from flywheel.factory.trees.pool import ref_of
from flywheel.protocol import history as past

SET_THE_BRANCH = "flywheel config set integration.branch BRANCH"


async def integration_tip(factory: Factory) -> tuple[str, str]:
    """The branch's name and commit: origin's if that is ahead. Both are "" if there is none."""
    repo = factory.repo
    for name in factory.config.integration.names:
        local, remote = await repo.resolve(f"refs/heads/{name}", f"refs/remotes/origin/{name}")
        if remote not in ("", local) and (not local or await repo.is_ancestor(local, remote)):
            return f"origin/{name}", remote
        if local:
            return name, local
    return "", ""


def no_integration_branch(factory: Factory) -> FlywheelError:
    names = " or ".join(factory.config.integration.names)
    return FlywheelError(
        f"integration.branch ({names}) names no branch", fix=f"git fetch, or: {SET_THE_BRANCH}"
    )


@dataclass(frozen=True)
class Stacked:
    """`task` started from `base`, the work of unit `on`, which then landed as `squash`."""

    task: str
    base: str
    on: str
    squash: str

    @property
    def problem(self) -> str:
        return f"base {self.base[:7]} (unit {self.on}) was squash-merged as {self.squash[:7]}"

    @property
    def fix(self) -> str:
        return f"flywheel rebase {self.task}"

    def __str__(self) -> str:
        return f"{self.problem}; run: {self.fix}"


async def stacked(factory: Factory, task: str) -> Stacked | None:
    """Whether the unit's branch still carries the commits of a unit that landed as a squash."""
    repo = factory.repo
    base = await repo.commit_of(past.base(factory.history(task)))
    _, tip = await integration_tip(factory)
    if not base or not tip or await repo.is_ancestor(base, tip):
        return None
    squashes = await _tasks_named(factory, f"{base}..{tip}")
    squashes.pop(task, None)
    for other in await _tasks_named(factory, f"{tip}..{base}"):
        if other in squashes:
            return Stacked(task, base, other, squashes[other])
    # Commits that a person made name no unit.
    for other, squash in squashes.items():
        branch, unit = await repo.commit_of(ref_of(other)), factory.state.unit(other)
        if await repo.is_ancestor(base, branch) if branch else unit and unit.status == "landed":
            return Stacked(task, base, other, squash)
    return None


async def _tasks_named(factory: Factory, commits: str) -> dict[str, str]:
    """Task -> the commit in the range whose trailer names it."""
    listing = await factory.repo.git.text(
        "rev-list",
        "--no-commit-header",
        "--format=%H %(trailers:key=Flywheel-Task,valueonly,unfold,separator=%x20)",
        commits,
    )
    rows = filter(None, (line.split() for line in listing.split("\n")))
    return {task: commit for commit, *tasks in rows for task in tasks}
