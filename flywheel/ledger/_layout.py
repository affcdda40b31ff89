"""Which file an event goes to. Files are named from `.flywheel/`, as `verify --log` names them."""

import os
import re
from hashlib import sha256
from pathlib import Path

from flywheel.errors import FlywheelError
from flywheel.ledger._events import Event
from flywheel.ledger._kinds import FLOOR_KINDS, is_id

SINGLE = "events.jsonl"
SHARDS = "events"
FLOOR = "events/@floor.jsonl"
HEADS = "heads"
# Names each shard as it is appended to, so that a running process need not look at them all.
JOURNAL = "locks/appended"

_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|\Z)", re.IGNORECASE)


def is_sharded(home: Path) -> bool:
    shards = f"{home}/{SHARDS}"
    if not os.access(shards, os.F_OK):
        return False
    if not os.path.isdir(shards):
        raise FlywheelError(f"{shards} is not a directory", fix="move that file away")
    return True


def log_files(home: Path) -> list[str]:
    """Every file of the ledger, in the order in which they are checked."""
    shards = sorted(os.listdir(home / SHARDS)) if is_sharded(home) else []
    return [SINGLE, *(f"{SHARDS}/{name}" for name in shards if name.endswith(".jsonl"))]


def shard_of(event: Event) -> str:
    task, session = event.task, event.session
    if event.kind.startswith("session_"):
        fits = is_id(session) and len(session) <= 64
        name = f"@session-{session}" if fits else f"@session-h{_digest(session)}"
    elif event.kind in FLOOR_KINDS or event.kind in ("learning", "dismissed"):
        return FLOOR
    elif len(task) > 100 or ":" in task:
        name = f"@task-h{_digest(task)}"
    elif _RESERVED_ON_WINDOWS.match(task):
        name = f"@task-{task}"
    else:
        name = task
    return f"{SHARDS}/{name}.jsonl"


def stem_of(file: str) -> str:
    return "@events" if file == SINGLE else file.removeprefix(f"{SHARDS}/").removesuffix(".jsonl")


def lock_of(file: str) -> str:
    return f"locks/{stem_of(file)}.lock"


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:32]
