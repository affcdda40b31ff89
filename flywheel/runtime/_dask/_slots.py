"""Getting slots from Dask, and keeping them. Lives on asyncio, beside the link."""

import os
from collections import defaultdict
from contextlib import suppress
from hashlib import sha256
from typing import Any

import anyio
from distributed import fire_and_forget

from flywheel.concurrency import task_group
from flywheel.errors import FlywheelError
from flywheel.runtime._dask._link import Link
from flywheel.runtime._dask._worker import LEASE, hold_slot
from flywheel.runtime._hosts import HostGone

_PREFIX = "flywheel-slot-"
_LOOK_AGAIN = 0.5


class Slots:
    """The scheduler's tasks are the only record of slots, so a later lead finds them there."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._held: dict[str, str] = {}  # slot: machine
        self._placing = anyio.Lock()

    async def reserve(self, key: str, name: str) -> str:
        """Return the machine on which `key` now holds a slot.

        Dask queues a task on any worker that has the resource, even if all of it is in use. So a
        request names the workers with room, and is made anew when it waits while there are some.
        """
        slot, request = _slot(key), None
        try:
            while True:
                with self._link.expecting(slot) as granted:
                    async with self._placing:
                        if machine := await self._claim(slot, name, request):
                            return machine
                        room = await self._with_room(name)
                        if room or not request or request.done():
                            if request:
                                request.release()
                            request = await self._request(slot, room or ([name] if name else []))
                        if room:
                            with anyio.move_on_after(_LOOK_AGAIN * 4):
                                await granted.wait()
                            if machine := await self._claim(slot, name, request):
                                return machine
                    if not room:
                        with anyio.move_on_after(_LOOK_AGAIN):
                            await granted.wait()
        finally:
            if request:
                request.release()

    async def release(self, key: str) -> None:
        """If the pool cannot be told, the lease runs out."""
        self._held.pop(slot := _slot(key), None)
        with anyio.move_on_after(10), suppress(FlywheelError):
            for machine, slots in (await self._by_machine()).items():
                if slot in slots:
                    await self._link.call(machine, "release", slot)

    async def keep_renewing(self) -> None:
        async def renew(machine: str, slots: list[str]) -> None:
            with anyio.move_on_after(LEASE / 4), suppress(FlywheelError):
                await self._link.call(machine, "renew", slots, LEASE)

        while True:
            await anyio.sleep(LEASE / 4)
            by_machine = defaultdict(list)
            for slot, machine in self._held.items():
                by_machine[machine].append(slot)
            async with task_group() as group:
                for machine, slots in by_machine.items():
                    group.start_soon(renew, machine, slots)

    async def _claim(self, slot: str, name: str, request: Any) -> str:
        """The machine that holds `slot` already, if it will do."""
        for machine, slots in (await self._by_machine()).items():
            if slot in slots:
                with suppress(HostGone):
                    if name not in ("", machine):
                        await self._link.call(machine, "release", slot)
                    elif await self._link.call(machine, "renew", [slot], LEASE):
                        fire_and_forget(request)  # outlive us
                        self._held[slot] = machine
                        return machine
        return ""

    async def _with_room(self, name: str) -> list[str]:
        taken = await self._by_machine()
        members = {name: await self._link.member(name)} if name else await self._link.members()
        free = {m: member.slots - len(taken.get(m, ())) for m, member in members.items()}
        most = max((1, *free.values()))
        return [machine for machine, count in free.items() if count == most]

    async def _request(self, slot: str, machines: list[str]) -> Any:
        members = await self._link.members()
        addresses = [members[machine].address for machine in machines if machine in members]
        async with self._link.client() as client:
            return client.submit(
                hold_slot,
                slot,
                key=f"{_PREFIX}{slot}-{os.urandom(4).hex()}",
                resources={"slots": 1},
                workers=addresses or None,
                allow_other_workers=bool(addresses),  # or a dead worker's task waits for ever
            )

    async def _by_machine(self) -> dict[str, list[str]]:
        """The slots that each machine holds, or has been asked for."""
        members = await self._link.members()
        async with self._link.client() as client:
            tasks = await client.processing()
        return {
            machine: [
                key.split("-")[2]
                for key in map(str, tasks.get(member.address, ()))
                if key.startswith(_PREFIX)
            ]
            for machine, member in members.items()
        }


def _slot(key: str) -> str:
    return sha256(key.encode(errors="surrogateescape")).hexdigest()[:24]
