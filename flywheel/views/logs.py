"""`flywheel logs`: a unit's streams, each between its dispatch and its end."""

import time
from collections.abc import Iterator

from flywheel.errors import FlywheelError
from flywheel.ledger import Event, Reader
from flywheel.paths import Paths
from flywheel.protocol import history as past
from flywheel.protocol.history import History
from flywheel.runtime import Status
from flywheel.streams import Passage
from flywheel.views.attendance import is_attended
from flywheel.views.events import describe
from flywheel.views.story import require_task
from flywheel.views.stream import Stream, dispatch_of

_LOOK_EVERY = 0.1  # seconds


class UnitLog:
    """Yields pairs of an attempt's name and a passage."""

    def __init__(self, paths: Paths, task: str) -> None:
        self._paths, self._task = paths, task
        self._reader, self._is_following = Reader(paths.home), False
        require_task(self._reader.state, task)

    def read(self, attempt: str = "") -> Iterator[tuple[str, Passage]]:
        return self._attempt(dispatch_of(self._history(), attempt))

    def follow(self, attempt: str = "") -> Iterator[tuple[str, Passage]]:
        """Block until the unit starts, and then for as long as anything is working on it."""
        self._is_following = True
        while not attempt and past.status(self._history()) == "planned":
            time.sleep(_LOOK_EVERY)
        sent: Event | None = dispatch_of(self._history(), attempt)
        while sent:
            yield from self._attempt(sent)
            sent = None if attempt else self._wait_for_next(sent)

    def _attempt(self, sent: Event) -> Iterator[tuple[str, Passage]]:
        return ((sent.attempt, passage) for passage in self._passages(sent))

    def _passages(self, sent: Event) -> Iterator[Passage]:
        stream = Stream(self._paths, sent)
        if self._ending(sent) and not stream.path.exists():
            raise FlywheelError(
                f"{sent.task} {sent.attempt} has no run file here; it may have been cleaned",
                fix=f"the ledger's account remains: flywheel explain {sent.task}",
            )
        yield _heading(sent)
        while (
            self._is_following
            and not self._ending(sent)
            and (is_attended(self._paths, self._task) or self._runs(sent))
        ):
            yield from stream.read()
            time.sleep(_LOOK_EVERY)
        if ending := self._ending(sent):
            yield from stream.finish()
            yield _heading(ending)
        else:
            yield from stream.read()

    def _wait_for_next(self, sent: Event) -> Event | None:
        while True:
            # Asked first, so that no dispatch slips between.
            is_in_hand = is_attended(self._paths, self._task)
            following = next((e for e in self._after(sent) if e.kind == "dispatched"), None)
            if following or not is_in_hand:
                return following
            time.sleep(_LOOK_EVERY)

    def _ending(self, sent: Event) -> Event | None:
        ends = (event for event in self._after(sent) if event.kind in ("finished", "lost"))
        return next((event for event in ends if event.attempt in ("", sent.attempt)), None)

    def _after(self, sent: Event) -> History:
        history = self._history()
        return history[history.index(sent) + 1 :] if sent in history else ()

    def _history(self) -> History:
        state = self._reader.refresh() if self._is_following else self._reader.state
        return state.history(self._task)

    def _runs(self, sent: Event) -> bool:
        """An agent outlives the flywheel that started it."""
        path = self._paths.run(sent.task, sent.attempt, ".status")
        return path.exists() and Status.parse(path.read_text("latin-1"), wrapper_alive=True).alive


def _heading(event: Event) -> Passage:
    return Passage("info", f"{event.task} {event.attempt} {event.kind} {describe(event)}")
