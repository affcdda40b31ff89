"""A far `sh` that stays open and reads one request after another, so a call costs no login.

Requests are shell text on its stdin, and so in no argv. A random token ends each reply.
"""

import asyncio
import os
import shlex
from importlib.resources import files

import asyncssh

from flywheel.runtime._hosts import Reply

_LIBRARY = files(__package__).joinpath("far.sh").read_text()
_INLINE = 8192
_PLAIN = frozenset(range(32, 127)) - frozenset(b"%\\'-")
_FOR_PRINTF = [chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in range(256)]


class Shell(asyncssh.SSHClientSession[bytes]):
    """Raises `OSError` once it has ended. After a cancelled call it can only be closed."""

    def __init__(self) -> None:
        self._channel: asyncssh.SSHClientChannel[bytes]
        self._output, self._errors = bytearray(), bytearray()
        self._news = asyncio.Event()
        self._token = os.urandom(12).hex()
        self.ended = ""  # why, once it has

    async def greet(self) -> None:
        """Load far.sh, and skip whatever the user's start-up files printed."""
        await self.ask(_LIBRARY)

    async def ask(self, commands: str) -> Reply:
        """Run `commands` in the shell itself. They must not exit, or leave a writer behind."""
        self._send(f'{{ {commands}\n}} </dev/null; echo "{self._token} $?" >&2')
        return await self._reply()

    async def run(self, script: str, input: bytes) -> Reply:
        ran, report = f"fw_run {shlex.quote(script)}", f'echo "{self._token} $?" >&2'
        if not input:
            self._send(f"{ran} </dev/null; {report}")
        elif len(input) <= _INLINE:
            escaped = input.decode("latin-1").translate(_FOR_PRINTF)
            self._send(f"printf '{escaped}' | {ran}; {report}")
        else:
            # A shell reads ahead, so the input must wait until it has read the whole request.
            receive = f"fw_receive {len(input)} {self._token}"
            self._send(f"{receive}; {ran} <&3; {report}; exec 3<&-")
            await self._take(self._output)
            self._channel.write(input)
        return await self._reply()

    def close(self) -> None:
        self._channel.abort()

    def _send(self, request: str) -> None:
        # In braces, a request that was cut short is a syntax error and none of it runs.
        self._channel.write(os.fsencode(f"{{ {request}; echo {self._token}\n}}\n"))

    async def _reply(self) -> Reply:
        output, _ = await self._take(self._output)
        errors, rc = await self._take(self._errors)
        return Reply(int(rc), output, errors)

    async def _take(self, buffer: bytearray) -> tuple[bytes, bytes]:
        """What came before the next token, and the rest of the token's line."""
        token, searched = self._token.encode(), 0
        while (at := buffer.find(token, searched)) < 0 or (end := buffer.find(b"\n", at)) < 0:
            if self.ended:
                raise ConnectionError(self.ended)
            searched = at if at >= 0 else max(0, len(buffer) - len(token))
            self._news.clear()
            await self._news.wait()
        taken = bytes(buffer[:at]), bytes(buffer[at + len(token) : end])
        del buffer[: end + 1]
        return taken

    def connection_made(self, chan: asyncssh.SSHClientChannel[bytes]) -> None:
        self._channel = chan

    def data_received(self, data: bytes, datatype: asyncssh.DataType) -> None:
        (self._errors if datatype else self._output).extend(data)
        self._news.set()

    def connection_lost(self, exc: Exception | None) -> None:
        last_words = self._errors[-200:].decode(errors="replace").strip()
        self.ended = str(exc or last_words) or "its shell ended"
        self._news.set()
