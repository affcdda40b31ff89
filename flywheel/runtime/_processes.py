"""Finding and ending a job's processes by their mark, which survives `setsid` and a dead parent."""

import os
import signal
import time
from collections import defaultdict
from contextlib import suppress

import anyio
import psutil

from flywheel.runtime._jobs import MARK, Job

GRACE = 3.0
# A pid that is in two censuses this close together is taken to be the same process.
_TRUSTED_FOR = 2.0
_LONGEST_EXEC = 0.1
_KILL_PATIENCE = 10.0  # a process stuck in the kernel must not hold up everything else


class Census:
    """The machine's processes by mark. Each is read once, and concurrent callers share a look."""

    def __init__(self) -> None:
        self._marks: dict[int, str] = {}
        self._members: dict[str, dict[int, psutil.Process]] = defaultdict(dict)
        self._empty_since: dict[int, float] = {}
        self._taken_at = float("-inf")

    async def end(self, mark: str) -> None:
        """TERM, grace, KILL; and again for any process forked meanwhile, until none is found."""
        deadline = time.monotonic() + GRACE
        warned: set[int] = set()
        pause = 0.001
        while (left := await self._alive(mark)) and time.monotonic() < deadline + _KILL_PATIENCE:
            late = time.monotonic() >= deadline
            for process in left:
                if late or process.pid not in warned:
                    warned.add(process.pid)
                    with suppress(psutil.Error):
                        process.send_signal(signal.SIGKILL if late else signal.SIGTERM)
            await anyio.sleep(pause)
            pause = min(pause * 2, 0.1)

    def vouch_for(self, job: Job, wrapper: int) -> None:
        """Mark the wrapper's descendants where their environment is hidden.

        macOS hides that of its own programs, such as sh, bash and make.
        """
        with suppress(psutil.Error, ProcessLookupError):
            leader = psutil.Process(wrapper)
            if MARK not in leader.environ() and job.status_file in leader.cmdline():
                for process in (leader, *leader.children(recursive=True)):
                    if not self._marks.get(process.pid):
                        self._marks[process.pid] = job.stem
                        self._members[job.stem][process.pid] = process

    async def sessions(self, mark: str) -> set[int]:
        found = set()
        for process in await self._alive(mark):
            with suppress(OSError):
                found.add(os.getsid(process.pid))
        return found

    async def _alive(self, mark: str) -> list[psutil.Process]:
        asked_at = time.monotonic()
        await anyio.lowlevel.checkpoint()
        if self._taken_at < asked_at:
            self._take()
        return [process for process in self._members.get(mark, {}).values() if _runs(process)]

    def _take(self) -> None:
        now = time.monotonic()
        pids = set(psutil.pids())
        for pid in self._marks.keys() - pids:
            self._drop(pid)
        self._empty_since = {pid: at for pid, at in self._empty_since.items() if pid in pids}
        if now - self._taken_at > _TRUSTED_FOR:
            for pid, mark in list(self._marks.items()):
                if not mark or not self._members[mark][pid].is_running():
                    self._drop(pid)
        for pid in sorted(pids - self._marks.keys()):
            with suppress(psutil.NoSuchProcess):
                self._meet(psutil.Process(pid))
        self._taken_at = time.monotonic()

    def _meet(self, process: psutil.Process) -> None:
        try:
            environment = process.environ()
        except (psutil.Error, ProcessLookupError):  # another user's, dying, or a kernel thread
            self._marks[process.pid] = ""
            return
        # One that cleared its environment still belongs to its parent's job.
        mark = environment.get(MARK) or self._marks.get(process.ppid(), "")
        if mark:
            self._members[mark][process.pid] = process
        elif not environment:
            now = time.monotonic()
            if now - self._empty_since.setdefault(process.pid, now) < _LONGEST_EXEC:
                return  # it reads as empty in mid-exec, so look again next time
        self._marks[process.pid] = mark

    def _drop(self, pid: int) -> None:
        if mark := self._marks.pop(pid):
            del self._members[mark][pid]
            if not self._members[mark]:
                del self._members[mark]


def _runs(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
