"""The end of an attempt's output, kept up as it grows."""

from collections import deque
from threading import Lock

from flywheel.errors import FlywheelError
from flywheel.ledger import Event
from flywheel.paths import Paths
from flywheel.streams import Passage
from flywheel.views.stream import Stream
from flywheel.views.text import printable


class Tail:
    def __init__(self, paths: Paths, dispatched: Event, most: int) -> None:
        self.dispatched = dispatched
        self.passages: tuple[Passage, ...] = ()
        self._stream: Stream | None = Stream(paths, dispatched)
        self._most, self._reading = most, Lock()

    def catch_up(self, *, is_over: bool = False) -> None:
        """For a thread: the first call reads the whole run file."""
        with self._reading:
            if self._stream:
                latest = deque(self.passages, self._most)
                try:
                    latest += self._stream.finish() if is_over else self._stream.read()
                except (FlywheelError, OSError) as error:
                    latest.append(Passage("trouble", printable(str(error))))
                    is_over = True
                self.passages, self._stream = tuple(latest), None if is_over else self._stream
