"""Shell commands that flywheel runs to their end: gates, setup and preflight."""

import os
import shutil
import time
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import anyio

from flywheel.concurrency import work_through
from flywheel.masking import Mask
from flywheel.runtime._hosts import Runner
from flywheel.runtime._jobs import Environment, Job


class Ran(NamedTuple):
    rc: int | None  # None if it never gave one
    duration_ms: int
    timed_out: bool
    log: Path  # stdout and stderr as they came, but for secrets
    sha256: str  # of the log

    @property
    def ok(self) -> bool:
        return self.rc == 0

    @property
    def outcome(self) -> str:
        return "timed out" if self.timed_out else "died" if self.rc is None else f"exit {self.rc}"


async def run_command(
    host: Runner,
    command: str,
    *,
    stem: Path,
    log: Path,
    cwd: Path,
    environment: Environment,
    timeout: float,
) -> Ran:
    """Run `command` in the gates' shell. However this ends, no process of the command is left.

    Commands with one `stem` take turns; one that a killed flywheel left running is ended first.
    The raw output stays beside `stem`, in a private file, until the next of them.
    """
    raw = Path(f"{stem}.out")
    job = Job(
        stem=str(stem),
        argv=(_shell(), "-c", "--", command),
        cwd=str(cwd),
        environment=environment,
        output=str(raw),
        errors=str(raw),
        tethered=True,
    )
    await host.forget(job)
    raw.unlink(missing_ok=True)
    began = time.monotonic()
    try:
        await host.start(job)
        with anyio.move_on_after(timeout) as limit:
            await host.wait(job)
        rc = None if limit.cancelled_caught else (await host.status(job)).rc
        duration_ms = round((time.monotonic() - began) * 1000)
    finally:
        await host.forget(job)
    return Ran(rc, duration_ms, limit.cancelled_caught, log, await keep_log(raw, log))


async def keep_log(raw: Path, log: Path) -> str:
    """Copy a command's output without its secrets. Returns the copy's SHA-256."""
    return await work_through(raw.stat().st_size, partial(_copy_masked, raw, log))


def _copy_masked(raw: Path, log: Path) -> str:
    log.parent.mkdir(parents=True, exist_ok=True)
    digest = sha256()
    with (
        raw.open(errors="surrogateescape", encoding="utf-8", newline="") as source,
        log.open("wb") as copy,
    ):
        for text in Mask().stream(iter(partial(source.read, 1 << 20), "")):
            copy.write(data := text.encode(errors="surrogateescape"))
            digest.update(data)
    return digest.hexdigest()


@cache
def _shell() -> str:
    return os.path.basename(shutil.which("bash") or "sh")
