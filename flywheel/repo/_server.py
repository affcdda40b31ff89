"""A git command that stays open and answers one request after another.

Starting git costs far more than most of what flywheel asks of it.
"""

import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress

from flywheel.diagnostics import note_end
from flywheel.repo._git import Git, GitError


class Server:
    """git answers a bad request by dying, so the next request starts it again."""

    def __init__(self, git: Git, *args: str, env: Mapping[str, str] | None = None) -> None:
        self._git, self._args, self._env = git, args, env
        self._turn = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._open = ExitStack()

    def ask(self, request: bytes, *, until: bytes = b"\n") -> bytes:
        """The answer, up to but without `until`, which ends a line. Blocks; raises `GitError`."""
        with self._turn:
            began, process = time.monotonic(), self._running()
            assert process.stdin and process.stdout
            with suppress(BrokenPipeError):
                process.stdin.write(request)
                process.stdin.flush()
            answer = bytearray()
            while line := process.stdout.readline():
                answer += line
                if answer.endswith(until):
                    note_end("git", began, args=self._args, cwd=self._git.directory, rc=None)
                    return bytes(answer[: -len(until)])
            process.wait()
            self._errors.seek(0)
            raise GitError(self._args[0], self._errors.read().decode(errors="replace").strip())

    def close(self) -> None:
        with self._turn:
            self._stop()

    def _running(self) -> "subprocess.Popen[bytes]":
        if not self._process or self._process.poll() is not None:
            self._stop()
            self._errors = self._open.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            process = self._git.spawn(*self._args, env=self._env, stderr=self._errors.fileno())
            self._process = self._open.enter_context(process)
        return self._process

    def _stop(self) -> None:
        self._process = None
        with suppress(BrokenPipeError):
            self._open.close()
