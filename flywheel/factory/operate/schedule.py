"""`flywheel schedule`: what the timer of one repository, or of the fleet, is called and runs."""

import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from flywheel import files
from flywheel.factory.operate.timers import Errand, Timer, timer
from flywheel.ledger import Reader
from flywheel.paths import Paths
from flywheel.protocol.andon import andon

_FLYWHEEL = (sys.executable, "-P", "-m", "flywheel")
# Where things are. Keys are left out, as a timer's file is no place for a secret.
_CARRIED = ("PATH", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "FLYWHEEL_FLEET")


def timer_of(root: Path | None) -> Timer:
    """With no root, the fleet's."""
    if not root:
        return timer("flywheel-fleet")
    name = re.sub(r"[^A-Za-z0-9]+", "-", root.name)[:40]
    return timer(f"flywheel-{name}-{sha256(os.fsencode(root)).hexdigest()[:8]}")


def errand_of(root: Path | None, every: int, notify: str) -> Errand:
    argv = _controller(root, every) if root and not notify else _tick(root, every, notify)
    return Errand(argv, every, {name: os.environ[name] for name in _CARRIED if name in os.environ})


def tick(root: Path, every: int) -> tuple[bool, list[str]]:
    """Run the controller once. Returns whether that worked, and what is newly on the andon."""
    paths = Paths.find(root)
    code = subprocess.run(_controller(root, every), stdin=subprocess.DEVNULL).returncode
    worked = code in (0, 6)  # 6: a controller is live, which serves as well
    alerts = andon(Reader(paths.home).state, time.time_ns())
    standing = [f"{alert.subject} {alert.state}" for alert in alerts]
    standing += [] if worked else [f"controller failed with exit {code}"]
    told: set[str] = set()
    with suppress(FileNotFoundError):
        told.update((paths.runs / "@andon").read_text().splitlines())
    files.replace(paths.runs / "@andon", "\n".join(standing))
    return worked, [line for line in standing if line not in told]


def _controller(root: Path, every: int) -> list[str]:
    # Health is then recorded at every tick, and is stale once a tick has been missed.
    health = f"{every * 3 // 4}s"
    return [*_FLYWHEEL, "controller", "--once", "--health-every", health, "--dir", str(root)]


def _tick(root: Path | None, every: int, notify: str) -> list[str]:
    scope = ["--dir", str(root)] if root else ["--fleet"]
    return [*_FLYWHEEL, "schedule", "tick", "--every", f"{every}s", *scope, "--notify", notify]
