"""What the floor reads: the ledger as it grows, and the briefs' titles."""

import time
from contextlib import suppress

from flywheel import config
from flywheel.errors import FlywheelError
from flywheel.factory.facts import Facts
from flywheel.ledger import SECOND, Reader, State, instant
from flywheel.masking import Mask
from flywheel.paths import Paths
from flywheel.views.board import Surveyor
from flywheel.views.text import printable

_QUIET = 5 * SECOND  # pauses end and processes die with no event to say so


class Source:
    """`now` stops the clock, at so many nanoseconds since the epoch."""

    def __init__(self, paths: Paths, now: int | None = None) -> None:
        self.paths, self.config = paths, config.load(paths.config)
        self._now = now
        self._reader, self._surveyor = Reader(paths.home), Surveyor(paths, self.config)
        self._mask = Mask()
        self._titles: dict[str, str] = {}
        self._seen = self.state, self.state.folded.events
        self.board = self._surveyor.board(self.state, self.now)

    @property
    def state(self) -> State:
        return self._reader.state

    @property
    def now(self) -> int:
        return time.time_ns() if self._now is None else self._now

    def refresh(self) -> bool:
        """Whether there is a new board. Raises `FlywheelError` if the ledger cannot be read."""
        state, old = self._reader.refresh(), self.board
        if (state, state.folded.events) == self._seen and self.now - instant(old.now) < _QUIET:
            return False
        self._seen = state, state.folded.events
        self.board = self._surveyor.board(state, self.now)
        before = {row.task: row.updated_at for row in old.units}
        for row in self.board.units:
            if before.get(row.task) != row.updated_at:
                self._titles.pop(row.task, None)
        return True

    def complaint(self, error: Exception) -> str:
        """Without the repository's own path, which may take more room than the rest."""
        return printable(str(error).replace(f"{self.paths.root}/", ""))

    def title(self, task: str) -> str:
        if task not in self._titles:
            with suppress(FlywheelError, OSError):  # which the next refresh reports
                title = Facts(self.paths, self.state).title(self.state.history(task))
                self._titles[task] = self._mask(title)
        return self._titles.get(task, "")
