"""What a host is. Everything that flywheel does on another machine is built on these few calls.

A host never retries: it raises `Unreachable`, and tries to connect again at its next call. So every
call may be repeated, and must do no harm when it is.
"""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

from flywheel import config
from flywheel.errors import FlywheelError
from flywheel.runtime._jobs import Job, Status

FULL_READ = 1 << 18
"""A read that returns fewer bytes has reached the end of the output so far."""


class Unreachable(FlywheelError):
    """The host did not answer, and may yet. Whether the call took effect is not known."""


class HostGone(FlywheelError):
    """The host will not be back, or has been given up."""


class Reply(NamedTuple):
    rc: int
    output: bytes
    errors: bytes


class Runner(Protocol):
    """The part of a host that supervision needs."""

    async def start(self, job: Job) -> None:
        """Start `job` detached, unless it has ever been started. Its files' folders are made."""

    async def status(self, job: Job) -> Status: ...

    async def read(self, job: Job, offset: int) -> bytes:
        """Some of the job's output from `offset` on; empty if there is none yet."""

    async def wait(self, job: Job, offset: int | None = None) -> None:
        """Return once the job has ended, or has output past `offset`."""

    async def files_changed(self, job: Job, *, within: float) -> bool:
        """Whether a file under the job's directory changed in the last `within` seconds."""

    async def runs_a_command(self, job: Job) -> bool:
        """Whether a process of the job has a session of its own, as agents' commands do."""

    async def end(self, job: Job) -> None:
        """End every process of the job that is left: TERM, grace, KILL. Cannot be cancelled."""

    async def forget(self, job: Job) -> None:
        """End the job and drop its status, so that it can be started anew."""


class Host(Runner, Protocol):
    """One machine, with one disk. A job's paths are that machine's."""

    name: str  # what the ledger records: `NAME` or `NAME/MACHINE`, and nothing for this machine

    async def start(self, job: Job, secrets: Mapping[str, str] = ...) -> None:
        """`secrets` join the job's environment, and are never in an argv or on a disk."""

    async def run(self, script: str, input: bytes = b"") -> Reply:
        """Run a short `sh` script to its end, in the home folder. This is how files travel.

        The script sees all of `input` or is not run. Keep input and output to a few megabytes.
        """


class HostGroup(Protocol):
    """One entry of the config's `hosts`: a machine, or a pool of machines that come and go."""

    async def slots(self) -> int:
        """How many agents it may run at once, as of now."""

    async def machines(self) -> list[Host]:
        """Those that are there now."""

    def machine(self, name: str) -> Host:
        """The machine that the ledger calls `name`. If it has left, its calls raise `HostGone`."""

    async def reserve(self, key: str, name: str = "") -> Host:
        """Wait for a slot, on the machine called `name` if given, and hold it as `key`."""

    async def release(self, key: str) -> None:
        """Give back the slot held as `key`, if any. Never fails."""


def open_group(settings: config.Host) -> AbstractAsyncContextManager[HostGroup]:
    """The group for an entry with an address. Nothing connects until it is first used."""
    if settings.ssh:
        from flywheel.runtime.ssh import open_ssh  # asyncssh is slow to import

        return open_ssh(settings)
    from flywheel.runtime._dask import open_dask

    return open_dask(settings)
