"""Running one command of GitHub's CLI, which holds the user's login."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import anyio

from flywheel.diagnostics import note_end
from flywheel.errors import FlywheelError
from flywheel.repo._git import REPOSITORY_VARIABLES
from flywheel.repo._retry import patiently

_TIMEOUT = 120
# These would put colours and traces among the data.
_DROPPED = ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG", *REPOSITORY_VARIABLES)
_ENVIRONMENT = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}


class GhError(FlywheelError):
    def __init__(self, command: str, stderr: str) -> None:
        super().__init__(
            f"gh {command} failed: {stderr}",
            fix="see to that (`gh auth status` shows your login), then run the same command again",
        )
        self.stderr = stderr


class Gh:
    """gh in one directory. Write a user's value as `--flag=value`, so that it is no option."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    async def run(self, *args: str, stdin: bytes = b"") -> bytes:
        """The output of a command that is safe to repeat; a 502 or a dropped line is retried."""
        return await patiently(lambda: self.once(*args, stdin=stdin))

    async def once(self, *args: str, stdin: bytes = b"") -> bytes:
        """The output of a command that creates something, and so must not be repeated blindly."""
        if not (program := shutil.which("gh")):
            raise FlywheelError(
                "gh is not on PATH", fix="install it (https://cli.github.com), then: gh auth login"
            )
        env = {k: v for k, v in os.environ.items() if k not in _DROPPED} | _ENVIRONMENT
        command, began = " ".join(args[:2]), time.monotonic()
        with anyio.move_on_after(_TIMEOUT):
            done = await anyio.run_process(
                [program, *args],
                input=stdin or None,
                stdin=None if stdin else subprocess.DEVNULL,
                cwd=self.directory,
                env=env,
                check=False,
            )
            note_end("gh", began, args=args, cwd=self.directory, rc=done.returncode)
            if done.returncode:
                raise GhError(command, done.stderr.decode(errors="replace").strip())
            return done.stdout
        raise GhError(command, f"timed out after {_TIMEOUT}s")
