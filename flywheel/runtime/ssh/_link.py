"""A pool of far shells. asyncssh needs asyncio, so the pool lives in a thread with its own loop."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

import anyio
import asyncssh

from flywheel.errors import FlywheelError
from flywheel.runtime._hosts import Reply
from flywheel.runtime._portal import Portal, open_portal
from flywheel.runtime.ssh._connections import Address, connect
from flywheel.runtime.ssh._shell import Shell

T = TypeVar("T")

_SHELLS = 16
_SCRIPTS = 12  # fewer, so that slow scripts cannot hold up the following of jobs
_GREETING_TIMEOUT = 60


class Link:
    """Calls raise as `connect` does. What a cancelled call has sent runs on."""

    def __init__(self, portal: Portal, pool: "_Pool") -> None:
        self._portal, self._pool = portal, pool
        self._scripts = anyio.Semaphore(_SCRIPTS)

    async def ask(self, commands: str) -> Reply:
        return await self._portal.call(self._pool.lend, lambda shell: shell.ask(commands))

    async def run(self, script: str, input: bytes) -> Reply:
        async with self._scripts:
            return await self._portal.call(self._pool.lend, lambda shell: shell.run(script, input))


@asynccontextmanager
async def open_link(address: Address) -> AsyncIterator[Link]:
    logging.getLogger("asyncio").addFilter(_is_news)
    async with open_portal() as portal:
        pool = _Pool(address)
        try:
            yield Link(portal, pool)
        finally:
            with anyio.CancelScope(shield=True):
                await portal.call(pool.close)


def _is_news(record: logging.LogRecord) -> bool:
    """asyncio prints a line for each write to a broken connection, whose calls raise anyway."""
    return record.msg != "socket.send() raised exception."


class _Pool:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._connections: list[asyncssh.SSHClientConnection] = []
        self._idle: list[Shell] = []
        self._turns = asyncio.Semaphore(_SHELLS)
        self._connecting: asyncio.Task[asyncssh.SSHClientConnection] | None = None

    async def lend(self, use: Callable[[Shell], Awaitable[Reply]]) -> Reply:
        async with self._turns:
            self._idle = [shell for shell in self._idle if not shell.ended]
            try:
                shell = self._idle.pop() if self._idle else await self._open_shell()
                reply = await _or_close(shell, use(shell))
            except (asyncssh.Error, OSError) as error:
                raise self._address.unreachable(error) from error
            self._idle.append(shell)
            return reply

    async def close(self) -> None:
        if self._connecting:
            self._connecting.cancel()
            with suppress(asyncio.CancelledError, FlywheelError):
                await self._connecting
        for connection in self._connections:
            connection.abort()
            await connection.wait_closed()

    async def _open_shell(self) -> Shell:
        full: list[asyncssh.SSHClientConnection] = []
        while True:
            self._connections = [each for each in self._connections if not each.is_closed()]
            spare = next((each for each in self._connections if each not in full), None)
            connection = spare or await self._connect()
            try:
                _, shell = await connection.create_session(Shell, "exec sh", encoding=None)
            except asyncssh.ChannelOpenError:  # the server's MaxSessions
                full.append(connection)
                if len(full) > _SHELLS:
                    raise
            else:
                assert isinstance(shell, Shell)
                await _or_close(shell, asyncio.wait_for(shell.greet(), _GREETING_TIMEOUT))
                return shell

    async def _connect(self) -> asyncssh.SSHClientConnection:
        """Callers share one handshake and its failure: sshd drops a crowd of them (MaxStartups)."""

        async def add() -> asyncssh.SSHClientConnection:
            connection = await connect(self._address)
            self._connections.append(connection)
            return connection

        if not self._connecting or self._connecting.done():
            self._connecting = asyncio.create_task(add())
            # All of its callers may have been cancelled by the time that it fails.
            self._connecting.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._connecting)


async def _or_close(shell: Shell, call: Awaitable[T]) -> T:
    try:
        return await call
    except BaseException:
        shell.close()
        raise
