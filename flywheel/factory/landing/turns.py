"""Conflicts are settled one unit at a time.

Ten units that change one file would otherwise all be sent back at once, and nine of them again
when the tenth lands. So a unit that is sent back for a conflict has the right of way in its
files: until it has landed or stopped, others that change them wait, at no cost.
"""

import anyio

from flywheel.factory.landing.candidates import Candidate
from flywheel.repo import Repository


class Turns:
    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._holders: dict[str, tuple[set[str], anyio.Event]] = {}

    async def give(self, candidate: Candidate, conflicts: tuple[str, ...]) -> None:
        paths = await self._paths(candidate) | set(conflicts)
        self.end(candidate.task)
        self._holders[candidate.task] = (paths, anyio.Event())

    def end(self, task: str) -> None:
        if turn := self._holders.pop(task, None):
            turn[1].set()

    async def ahead_of(self, candidate: Candidate) -> anyio.Event | None:
        """The end of the turn that `candidate` must wait for. A holder never waits: no deadlock."""
        if not self._holders or candidate.task in self._holders:
            return None
        paths = await self._paths(candidate)
        return next((over for held, over in self._holders.values() if held & paths), None)

    async def _paths(self, candidate: Candidate) -> set[str]:
        return {change.path for change in await self._repo.diff(candidate.base, candidate.commit)}
