"""`HostGroup` and `Host` over a link. Each call crosses to the link's own event loop."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, cast

import anyio

from flywheel import config
from flywheel.concurrency import background
from flywheel.runtime._dask._link import Link
from flywheel.runtime._dask._slots import Slots
from flywheel.runtime._hosts import Host, HostGroup, Reply
from flywheel.runtime._jobs import Job, Status
from flywheel.runtime._portal import Portal, open_portal


@asynccontextmanager
async def open_pool(settings: config.Host, address: str) -> AsyncIterator[HostGroup]:
    async def build() -> tuple[Link, Slots]:  # over there, as a lock belongs to its first loop
        link = Link(settings.name, address)
        return link, Slots(link)

    async with open_portal() as portal:
        link, slots = await portal.call(build)
        try:
            async with background() as services:
                services.start_soon(portal.call, slots.keep_renewing)
                yield Pool(portal, link, slots, settings.slots)
        finally:
            with anyio.CancelScope(shield=True):
                await portal.call(link.close)


class Pool:
    def __init__(self, portal: Portal, link: Link, slots: Slots, wanted: int) -> None:
        self._portal, self._link, self._slots, self._wanted = portal, link, slots, wanted

    async def slots(self) -> int:
        members = await self._portal.call(self._link.members)
        return self._wanted or sum(member.slots for member in members.values())

    async def machines(self) -> list[Host]:
        return [self.machine(name) for name in sorted(await self._portal.call(self._link.members))]

    def machine(self, name: str) -> Host:
        return Machine(self._portal, self._link, name)

    async def reserve(self, key: str, name: str = "") -> Host:
        return self.machine(await self._portal.call(self._slots.reserve, key, name))

    async def release(self, key: str) -> None:
        with anyio.CancelScope(shield=True):
            await self._portal.call(self._slots.release, key)


class Machine:
    def __init__(self, portal: Portal, link: Link, name: str) -> None:
        self._portal, self._link, self.name = portal, link, name

    async def start(self, job: Job, secrets: Mapping[str, str] = {}) -> None:
        await self._call("start", job, dict(secrets))

    async def run(self, script: str, input: bytes = b"") -> Reply:
        return Reply(*await self._call("run", script, input))

    async def status(self, job: Job) -> Status:
        return Status(*await self._call("status", job))

    async def read(self, job: Job, offset: int) -> bytes:
        return cast(bytes, await self._call("read", job, offset))

    async def wait(self, job: Job, offset: int | None = None) -> None:
        await self._portal.call(self._link.wait, self.name, job, offset)

    async def files_changed(self, job: Job, *, within: float) -> bool:
        return bool(await self._call("files_changed", job, within=within))

    async def runs_a_command(self, job: Job) -> bool:
        return bool(await self._call("runs_a_command", job))

    async def end(self, job: Job) -> None:
        with anyio.CancelScope(shield=True):
            await self._call("end", job)

    async def forget(self, job: Job) -> None:
        await self._call("forget", job)

    async def _call(self, method: str, *args: Any, **keywords: Any) -> Any:
        return await self._portal.call(
            lambda: self._link.call(self.name, method, *args, **keywords)
        )
