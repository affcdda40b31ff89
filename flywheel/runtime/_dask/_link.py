"""The connection to a scheduler. It lives on asyncio, and no error of Dask's leaves it."""

import logging
import os
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any

import anyio
from distributed import Client, Security
from distributed.comm.core import FatalCommClosedError

from flywheel._version import __version__
from flywheel.errors import FlywheelError
from flywheel.runtime._dask._worker import TOPIC, answer
from flywheel.runtime._hosts import HostGone, Unreachable

_CONNECT_TIMEOUT = 5.0
_ANSWER_TIMEOUT = 60.0
_SLOW_ANSWER_TIMEOUT = 600.0
_SLOW = ("run", "end", "forget", "files_changed")
_QUICK_CALLS_AT_ONCE = 4  # for each worker; every call in flight takes a connection
_TLS_FIX = (
    "set DASK_DISTRIBUTED__COMM__TLS__CA_FILE to the cluster's authority, and "
    "DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT and ...__KEY to a certificate that it signed"
)


@dataclass(eq=False)
class Member:
    """A worker that offers slots."""

    address: str
    slots: int
    turns: anyio.Semaphore = field(default_factory=lambda: anyio.Semaphore(_QUICK_CALLS_AT_ONCE))
    callers: set[anyio.CancelScope] = field(default_factory=set)


class Link:
    def __init__(self, name: str, address: str) -> None:
        self._name, self._address = name, address
        self._client: Any = None
        self._stream: object = None
        self._connecting, self._counting = anyio.Lock(), anyio.Lock()
        self._members: dict[str, Member] = {}
        self._members_known = False
        self._expected: dict[str, set[anyio.Event]] = {}

    @asynccontextmanager
    async def client(self, timeout: float = _ANSWER_TIMEOUT) -> AsyncIterator[Any]:
        """The connected `Client`, for a block that raises `Unreachable` if the pool fails it."""
        try:
            with anyio.fail_after(timeout):
                async with self._connecting:
                    # A client that connected again by itself has lost its subscriptions.
                    if not self._client or self._client.scheduler_comm is not self._stream:
                        await self._connect()
                yield self._client
        except (FatalCommClosedError, ssl.SSLError) as error:
            raise FlywheelError(f"host {self._name}: {error}", fix=_TLS_FIX) from error
        except (OSError, RuntimeError) as error:  # the latter from a client that is closing
            raise Unreachable(
                f"host {self._name} does not answer: {str(error) or 'timed out'}",
                fix=f"check the Dask scheduler at {self._address}, and its workers",
            ) from error

    async def members(self) -> dict[str, Member]:
        """The workers, by the names that the ledger gives them."""
        async with self.client() as client, self._counting:
            while not self._members_known:
                self._members_known = True  # first, as news may come while we ask
                try:
                    self._note_members((await client.scheduler.identity(n_workers=-1))["workers"])
                except BaseException:
                    self._members_known = False
                    raise
        return self._members

    async def member(self, machine: str) -> Member:
        if member := (await self.members()).get(machine):
            return member
        raise _gone(machine)

    async def call(self, machine: str, method: str, *args: Any, **keywords: Any) -> Any:
        """Call a method of the machine's `Station` directly: it is no task, so it runs once."""
        slow = method in _SLOW
        async with (
            self.while_present(machine) as member,
            nullcontext() if slow else member.turns,
            self.client(_SLOW_ANSWER_TIMEOUT if slow else _ANSWER_TIMEOUT) as client,
        ):
            try:
                replies = await client.run(
                    answer, __version__, method, args, keywords, workers=[member.address]
                )
            except ImportError as error:
                raise FlywheelError(
                    f"host {machine} cannot import flywheel: {error}",
                    fix=f"install flywheel {__version__} in the worker's environment",
                ) from error
        result, failure = replies[member.address]
        if failure:
            raise failure
        return result

    async def wait(self, machine: str, *args: Any) -> None:
        """`Host.wait`. It keeps no connection busy, and asks again in case news was lost."""
        word, patience = os.urandom(8).hex(), 20
        with self.expecting(word) as announced:
            while not announced.is_set():
                await self.call(machine, "watch", *args, word, patience)
                async with self.while_present(machine):
                    with anyio.move_on_after(patience):
                        await announced.wait()

    @asynccontextmanager
    async def while_present(self, machine: str) -> AsyncIterator[Member]:
        """A block that ends with `HostGone` as soon as the machine leaves."""
        member = await self.member(machine)
        with anyio.CancelScope() as scope:
            member.callers.add(scope)
            try:
                yield member
            finally:
                member.callers.discard(scope)
        if scope.cancelled_caught:
            raise _gone(machine)

    @contextmanager
    def expecting(self, word: str) -> Iterator[anyio.Event]:
        """An event that is set when a worker announces `word`."""
        self._expected.setdefault(word, set()).add(event := anyio.Event())
        try:
            yield event
        finally:
            self._expected[word].remove(event)
            if not self._expected[word]:
                del self._expected[word]

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            with anyio.move_on_after(_CONNECT_TIMEOUT, shield=True), suppress(OSError):
                await client.close()

    async def _connect(self) -> None:
        await self.close()
        for name in ("distributed", "distributed.client"):  # or it prints what we raise
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._stream = object()
        self._client = client = Client(
            self._address,
            asynchronous=True,
            set_as_default=False,
            name="flywheel",
            security=self._security(),
            timeout=_CONNECT_TIMEOUT,
        )
        await client
        client.subscribe_topic(TOPIC, self._on_announcement)
        client.subscribe_topic("all", self._on_news)
        # Subscribing gets no reply, so hear an announcement of our own before relying on it.
        with self.expecting(word := os.urandom(8).hex()) as echoed:
            while not echoed.is_set():
                await client.log_event(TOPIC, word)
                with anyio.move_on_after(0.05):
                    await echoed.wait()
        self._stream, self._members_known = client.scheduler_comm, False

    def _security(self) -> Security:
        """Dask's own settings name the certificates."""
        encrypted = self._address.startswith("tls:")
        security = Security(require_encryption=encrypted)
        try:
            context = security.get_connection_args("client")["ssl_context"]
        except OSError as error:
            problem = f"host {self._name}: cannot load the TLS certificates: {error}"
            raise FlywheelError(problem, fix=_TLS_FIX) from error
        if encrypted and not context:
            raise FlywheelError(f"host {self._name} needs TLS certificates", fix=_TLS_FIX)
        return security

    def _note_members(self, workers: dict[str, Any]) -> None:
        known = {member.address: member for member in self._members.values()}
        self._members = {
            f"{self._name}/{str(worker['name']).rpartition('://')[2]}": (
                known.get(address) or Member(address, slots)
            )
            for address, worker in workers.items()
            if (slots := int(worker["resources"].get("slots", 0)))
        }

    def _on_announcement(self, event: tuple[float, str]) -> None:
        for waiter in self._expected.get(event[1], ()):
            waiter.set()

    def _on_news(self, event: tuple[float, dict[str, Any]]) -> None:
        action, address = event[1].get("action"), event[1].get("worker")
        if action in ("add-worker", "remove-worker"):
            self._members_known = False
        if action == "remove-worker":
            for member in self._members.values():
                for scope in member.callers if member.address == address else ():
                    scope.cancel()


def _gone(machine: str) -> HostGone:
    return HostGone(f"host {machine} has left its pool")
