"""One SSH machine as an entry of `hosts`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from flywheel import config
from flywheel.concurrency import Bell, background
from flywheel.runtime._hosts import Host, HostGroup
from flywheel.runtime.ssh._connections import Address
from flywheel.runtime.ssh._host import SshHost
from flywheel.runtime.ssh._link import open_link

_DEFAULT_SLOTS = 4


@asynccontextmanager
async def open_ssh(settings: config.Host) -> AsyncIterator[HostGroup]:
    address = Address.parse(settings.name, settings.ssh)
    async with open_link(address) as link, background() as services:
        host = SshHost(settings.name, link)
        services.start_soon(host.serve)
        yield _OneMachine(host, settings.slots or _DEFAULT_SLOTS)


class _OneMachine:
    def __init__(self, host: Host, slots: int) -> None:
        self._host, self._slots = host, slots
        self._held: set[str] = set()
        self._released = Bell()

    async def slots(self) -> int:
        return self._slots

    async def machines(self) -> list[Host]:
        return [self._host]

    def machine(self, name: str) -> Host:
        return self._host

    async def reserve(self, key: str, name: str = "") -> Host:
        while key not in self._held and len(self._held) >= self._slots:
            await self._released.wait()
        self._held.add(key)
        return self._host

    async def release(self, key: str) -> None:
        self._held.discard(key)
        self._released.ring()
