"""The calls of a host, as requests to the functions of far.sh."""

import hashlib
import os
import re
import time
from collections.abc import Iterator, Mapping
from shlex import join, quote

import anyio

from flywheel.errors import FlywheelError
from flywheel.runtime._hosts import Reply
from flywheel.runtime._jobs import MARK, Job, Status
from flywheel.runtime._watches import Pace, Watch, Watches
from flywheel.runtime.ssh._link import Link

_CHUNK = 1 << 20
_PACE = Pace(fastest=1 / 64, slowest=2, share=1 / 8, fastest_for_output=1 / 4)
_SHELL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SIZE = re.compile(r"^ *(\d+) (.*)$", re.MULTILINE)

# Goes before the wrapper. Whoever creates the status file runs the job, and lets fw_start return.
_CLAIM = """\
kill -s 0 -- -$$ || { echo 'a job needs setsid, or an sh with job control' >&2; exit 1; }
set -C; exec >"$1"; set +C; exec >>"$1"
echo "pid $$" || exit
umask "$2"; shift 2
exec 2>/dev/null; kill -s KILL $PPID
"""


class SshHost:
    """Runs jobs on one machine. `serve` must be running for `wait` to return."""

    def __init__(self, name: str, link: Link) -> None:
        self.name, self._link = name, link
        self._watches = Watches(self._look, _PACE)
        self._path = ""

    async def serve(self) -> None:
        await self._watches.serve()

    async def run(self, script: str, input: bytes = b"") -> Reply:
        return await self._link.run(script, input)

    async def start(self, job: Job, secrets: Mapping[str, str] = {}) -> None:
        self._path = self._path or await self._text('printf %s "$PATH"')
        sh, _, wrapper, _, *arguments = job.wrapped
        places = join([job.status_file, job.output, job.errors, job.cwd])
        claim = join([sh, "-c", _CLAIM + wrapper, _tag(job), job.status_file])
        command = f'{claim} "$fw_umask" {join(arguments)}'
        exports = quote("\n".join(_exports(job, secrets, self._path)))
        # Shielded, or an `end` that follows a cancellation could overtake the start.
        with anyio.CancelScope(shield=True):
            reply = await self._link.ask(f"(fw_start {places} {exports} {command})")
        if reply.rc:
            said = reply.errors.decode(errors="replace").strip()
            raise FlywheelError(
                f"host {self.name} could not start {job.argv[0]}: {said}",
                fix="check the host with `flywheel doctor`",
            )

    async def status(self, job: Job) -> Status:
        return _status(await self._text(_status_request(job)))

    async def read(self, job: Job, offset: int) -> bytes:
        request = f"tail -c +{offset + 1} {quote(job.output)} | head -c {_CHUNK}"
        return (await self._link.ask(request)).output

    async def wait(self, job: Job, offset: int | None = None) -> None:
        await self._watches.wait(job, offset)

    async def files_changed(self, job: Job, *, within: float) -> bool:
        moment = time.gmtime(max(0, int(await self._text("date +%s")) - within))  # by its clock
        stamp = time.strftime("%Y%m%d%H%M.%S", moment)
        return bool(await self._text(f"fw_changed {quote(job.cwd)} {stamp}"))

    async def runs_a_command(self, job: Job) -> bool:
        request = f"fw_runs_a_command {_tag(job)} {quote(job.status_file)}"
        return (await self._link.ask(request)).rc == 0

    async def end(self, job: Job) -> None:
        with anyio.CancelScope(shield=True):
            await self._link.ask(f"fw_end {_tag(job)}")

    async def forget(self, job: Job) -> None:
        status = quote(job.status_file)
        with anyio.CancelScope(shield=True):
            await self._link.ask(f"if [ -e {status} ]; then fw_end {_tag(job)}; rm {status}; fi")

    async def _look(self, watches: list[Watch]) -> list[bool]:
        """One request for all, which starts one process however many they are."""
        requests = [_status_request(watch.job) for watch in watches]
        if outputs := [watch.job.output for watch in watches if watch.offset is not None]:
            requests.append(f"wc -c {join(outputs)}")
        *lines, counts = (await self._text("\n".join(requests))).split("\n", len(watches))
        sizes = {path: int(size) for size, path in _SIZE.findall(counts)}
        return [
            not _status(line).alive
            or (watch.offset is not None and sizes.get(watch.job.output, 0) > watch.offset)
            for watch, line in zip(watches, lines, strict=True)
        ]

    async def _text(self, commands: str) -> str:
        return os.fsdecode((await self._link.ask(commands)).output)


def _tag(job: Job) -> str:
    """Stands for the job's mark, which grep and ps could not tell from a longer one."""
    return f"FLYWHEEL_JOB={hashlib.sha256(os.fsencode(job.stem)).hexdigest()[:20]}"


def _status_request(job: Job) -> str:
    return f"fw_status {_tag(job)} {quote(job.status_file)}"


def _status(line: str) -> Status:
    wrapper, *facts = line.strip().split(",")
    return Status.parse("\n".join(facts), wrapper_alive=wrapper == "alive")


def _exports(job: Job, secrets: Mapping[str, str], path: str) -> Iterator[str]:
    """Commands that turn the far environment, whose PATH is `path`, into the job's."""
    environment = job.environment
    values = environment.applied_to({"PATH": path, **secrets}) | {MARK: job.stem}
    certain = {"PATH", *secrets, *environment.set}
    for name in filter(_SHELL_NAME.fullmatch, environment.unset):
        yield f"unset {name}"
    for name in filter(_SHELL_NAME.fullmatch, values):
        unless_set = f'[ "${{{name}+set}}" ] || ' if name in environment.defaults else ""
        yield f"{'' if name in certain else unless_set}export {name}={quote(values[name])}"
    yield f"export {_tag(job)}"
