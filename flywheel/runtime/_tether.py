"""What a killed flywheel leaves running besides its agents, and clearing that up.

Its git calls must run to their end, and may be moving a branch or a tree meanwhile. Its gates and
set-up commands have nobody to report to, and may be writing in a tree.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import anyio
import psutil

from flywheel.concurrency import flocked, task_group
from flywheel.runtime._claims import Claims
from flywheel.runtime._jobs import MARK, TETHER
from flywheel.runtime._processes import Census

# A daemon that git started, such as a credential cache, keeps git's descriptors for good.
_PATIENCE = 120


class Tether:
    """A claim that dies with this process, and a locked file that lives on in its git children."""

    def __init__(self, folder: Path, claims: Claims, name: str, fd: int) -> None:
        self._folder, self._claims = folder, claims
        self.name, self.fd = name, fd

    async def clear_up_after_the_dead(self) -> None:
        """Return once no dead flywheel's git or gate can still change anything."""
        for name in os.listdir(self._folder):
            if not self._claims.is_taken(f"tether {name}"):
                await end_jobs_tethered_to(name)
                with anyio.move_on_after(_PATIENCE):
                    async with flocked(self._folder / name):
                        pass
                (self._folder / name).unlink(missing_ok=True)


async def end_jobs_tethered_to(name: str) -> None:
    environments = (process.info["environ"] or {} for process in psutil.process_iter(["environ"]))
    marks = {env[MARK] for env in environments if env.get(TETHER) == name and MARK in env}
    census = Census()
    async with task_group() as group:
        for mark in marks:
            group.start_soon(census.end, mark)


@contextmanager
def tethered(folder: Path, claims: Claims) -> Iterator[Tether]:
    name = os.urandom(8).hex()
    folder.mkdir(parents=True, exist_ok=True)
    with claims.claim(f"tether {name}"), (folder / name).open("wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield Tether(folder, claims, name, file.fileno())
        finally:
            (folder / name).unlink(missing_ok=True)
