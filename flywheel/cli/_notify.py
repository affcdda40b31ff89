"""`--notify`: telling someone that a command has returned."""

import os
import subprocess

from flywheel.cli._output import warn

_PATIENCE = 60
_STDERR = 2  # stdout may be carrying JSON


def notify(command: str, news: str, *, variable: str = "FLYWHEEL_FINISHED") -> None:
    """Run the user's shell `command` with `news` in `variable`. Its failure only warns."""
    try:
        subprocess.run(
            command,
            shell=True,
            check=True,
            env=os.environ | {variable: news},
            stdin=subprocess.DEVNULL,
            stdout=_STDERR,
            timeout=_PATIENCE,
        )
    except (subprocess.SubprocessError, OSError) as error:
        warn(f"--notify failed: {error}")
