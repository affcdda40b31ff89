"""The ledger's events as an async iterator."""

import os
from collections import deque
from typing import Self

import anyio

from flywheel.ledger import Event, Reader
from flywheel.paths import Paths

_LOOK_EVERY = 0.05


class Follower:
    """Events in the order in which they were recorded. It holds nothing that needs closing.

    Cancelling a wait for the next event loses none. A slow reader holds up no writer.
    """

    def __init__(self, reader: Reader, last: int) -> None:
        self._reader = reader
        self._unread = deque(reader.last(last))
        self._stopped = False

    def stop(self) -> None:
        """End the iteration once it has given every event that is recorded by now."""
        if not self._stopped:
            self._unread += self._reader.news()
            self._stopped = True

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        await anyio.lowlevel.checkpoint()
        while not self._unread:
            if self._stopped:
                raise StopAsyncIteration
            self._unread += self._reader.news()
            if not self._unread:
                await anyio.sleep(_LOOK_EVERY)
        return self._unread.popleft()


def follow(directory: str | os.PathLike[str] = ".", *, last: int = 0) -> Follower:
    """The `last` events of the factory in `directory`, then all that any process records.

    "From now on" counts from this call, and not from the start of the iteration.
    """
    return Follower(Reader(Paths.find(directory).home), last)
