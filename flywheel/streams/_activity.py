"""What an agent did with its tools."""

import posixpath
from bisect import insort
from collections.abc import Callable, Iterable

from flywheel.streams._attempt import Context
from flywheel.streams._bounds import clipped_line, remember
from flywheel.streams._denials import attribute
from flywheel.streams._observations import Call, JobEnded, JobStarted

# The protocol's figures.
_MAX_WROTE = 50
_MAX_COMMANDS = 100
_COMMAND_CHARS = 300
_GATE_CHARS = 40
_OFF_COURSE_READS = 5

_MAX_NAMED = 10  # more than fit in a note
_PATH_MAX = 4096


class Activity:
    """Calls, jobs and denials. A call counts once it has ended, because it may yet be denied."""

    def __init__(self, context: Context, mask: Callable[[str], str]) -> None:
        self.workdir = context.workdir
        self.read_outside: list[str] = []
        self.wrote_outside: list[str] = []
        self.denials: list[str] = []
        self._mask = mask
        self._patterns = context.denied
        self._open: dict[str, Call] = {}
        self._denied: dict[str, str] = {}  # by call: an agent may tell of one denial many times
        self._commands: list[Call] = []
        self._wrote: list[str] = []  # sorted
        self._unrun = {str(n): _squeeze(g)[:_GATE_CHARS] for n, g in enumerate(context.gates, 1)}
        self._job_names: dict[str, str] = {}
        self._running: dict[str, None] = {}
        self._abandoned: list[str] = []

    @property
    def has_calls(self) -> bool:
        return bool(self._open)

    @property
    def has_jobs(self) -> bool:
        return bool(self._running)

    @property
    def off_course(self) -> bool:
        return len(self.read_outside) >= _OFF_COURSE_READS

    @property
    def commands(self) -> tuple[str, ...]:
        return tuple(call.target for call in self._commands)

    @property
    def gates_unrun(self) -> tuple[str, ...]:
        return tuple(self._unrun)

    @property
    def abandoned(self) -> list[str]:
        """The jobs that were cut off, or would be if the agent ended now."""
        return self._abandoned + [self._job_names.get(job, job) for job in self._running]

    def wrote(self, changed: Iterable[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The paths written, and those of them that only `changed` tells of."""
        in_tree = {path for path in changed if not path.startswith(".flywheel/")}
        paths = sorted(in_tree.union(self._wrote))[:_MAX_WROTE]
        return tuple(paths), tuple(path for path in paths if path not in self._wrote)

    def begin(self, call: Call) -> None:
        if call.effect == "shell":
            if call.target and len(self._commands) < _MAX_COMMANDS:
                clipped = self._mask(call.target)[:_COMMAND_CHARS]
                self._commands.append(Call(call.id, call.tool, target=clipped))
        elif call.effect == "read" and not self.off_course:
            path = self._locate(call.target)
            if self._is_outside(path):
                _name(self.read_outside, path)
        if not call.id:
            self._count(call)
        elif oldest := remember(self._open, call.id, call):
            self._count(oldest)

    def end(self, call_id: str, *, failed: bool) -> None:
        call = self._open.pop(call_id, None)
        if call and (call.effect == "shell" or not failed):  # a command that failed still ran
            self._count(call)

    def settle(self) -> None:
        """Stop waiting for the open calls. Nothing says that they failed, so they count."""
        for call_id in list(self._open):
            self.end(call_id, failed=False)

    def deny(self, call: Call) -> str:
        """Take back a call that was not allowed, and describe it."""
        if call.id in self._denied:
            return self._denied[call.id]
        call = self._open.pop(call.id, call)
        if call.effect == "shell":
            denial = f"{call.tool}: {attribute(self._mask(call.target), self._patterns)}"
        else:
            denial = self._mask(f"{call.tool or 'a tool'} {self._locate(call.target)}")
        denial = clipped_line(denial)
        _name(self.denials, denial)
        if call.id:
            remember(self._denied, call.id, denial)
            self._commands = [ran for ran in self._commands if ran.id != call.id]
        return denial

    def start_job(self, job: JobStarted) -> None:
        remember(self._running, job.id, None)
        call = self._open.get(job.call)
        command = call.target if call else ""
        if command or job.id not in self._job_names:
            name = clipped_line(self._mask(command or job.description or job.id))
            remember(self._job_names, job.id, name)

    def end_job(self, job: JobEnded) -> None:
        self._running.pop(job.id, None)
        if job.abandoned and job.id in self._job_names:
            _name(self._abandoned, self._job_names[job.id])

    def describe(self, call: Call) -> str:
        target = call.target if call.effect == "shell" else self._locate(call.target)
        return f"{call.tool} {target}"

    def _count(self, call: Call) -> None:
        if call.effect == "shell" and self._unrun:
            command = _squeeze(call.target)
            self._unrun = {n: gate for n, gate in self._unrun.items() if gate not in command}
        elif call.effect == "write" and (path := self._locate(call.target)):
            if self._is_outside(path):
                _name(self.wrote_outside, path)
            if path not in self._wrote:
                insort(self._wrote, path)
                del self._wrote[_MAX_WROTE:]

    def _locate(self, path: str) -> str:
        """`path` relative to the tree if it is in it, else absolute; empty if it is no path."""
        if not 0 < len(path) <= _PATH_MAX:
            return ""
        if not self.workdir:
            return posixpath.normpath(path)
        tree = self.workdir.rstrip("/") + "/"
        path = posixpath.normpath(path if path.startswith("/") else tree + path)
        return (path[len(tree) :] or ".") if f"{path}/".startswith(tree) else path

    def _is_outside(self, located: str) -> bool:
        return bool(self.workdir) and located.startswith("/")


def _squeeze(text: str) -> str:
    return " ".join(text.split())


def _name(names: list[str], name: str) -> None:
    if len(names) < _MAX_NAMED and name not in names:
        names.append(name)
