"""Calling a library that runs only on asyncio, from asyncio or trio alike."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager
from typing import TypeVar, TypeVarTuple

import anyio
from anyio.from_thread import BlockingPortal, start_blocking_portal

T = TypeVar("T")
Args = TypeVarTuple("Args")


class Portal:
    """The way into an asyncio loop on a thread of its own. A waiting call takes no thread."""

    def __init__(self, portal: BlockingPortal) -> None:
        self._portal = portal

    async def call(self, function: Callable[[*Args], Awaitable[T]], *args: *Args) -> T:
        """Run `function` over there. Cancelling this cancels it, and does not wait for its end."""
        return await self._portal.call_async(function, *args, abandon_on_cancel=True)


@asynccontextmanager
async def open_portal() -> AsyncIterator[Portal]:
    """Calls that are still running at the end of the block are cancelled."""
    stack = ExitStack()
    try:
        portal = await anyio.to_thread.run_sync(stack.enter_context, start_blocking_portal())
        stack.callback(portal.call, portal.stop, True)
        yield Portal(portal)
    finally:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(stack.close)
