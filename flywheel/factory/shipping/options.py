"""What `ship` is asked to do."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class ShipOptions:
    integration: str = ""  # by default `integration.branch`, else the remote's main or master
    remote: str = "origin"
    repo: str = ""  # [HOST/]OWNER/REPO; by default read from the remote's URL
    workdir: Path | None = None  # the unit's tree, if not where it last ran
    message: str = ""
    title: str = ""
    body: str = ""
    merge: bool = True
    ci_timeout: float = 45 * 60
    poll: float = 30
    ignore_checks: tuple[str, ...] = ()
    requeue: int = 2
    signature: bool = True
