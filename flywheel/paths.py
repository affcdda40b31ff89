"""Where a factory keeps its files."""

import os
from pathlib import Path

from flywheel.errors import FlywheelError

HOME = ".flywheel"
BOARD = "flywheel.md"
# Lies beside a repository's trees and names the checkout that they belong to.
POOL_MARKER = "flywheel-root"


class Paths:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.home = root / HOME
        self.board = root / BOARD
        self.config = self.home / "config.json"
        self.state = self.home / "state.json"
        self.briefs = self.home / "briefs"
        self.prompts = self.home / "prompts"
        self.runs = self.home / "runs"
        self.evidence = self.home / "evidence"
        self.leases = self.home / "leases"
        self.locks = self.home / "locks"
        self.cache = self.home / "cache"
        self.worktrees = self.home / "worktrees"

    @classmethod
    def find(cls, start: str | os.PathLike[str] = ".") -> "Paths":
        """The factory that `start` lies in. A unit's tree belongs to its main checkout."""
        folder = Path(start).resolve()
        if not folder.is_dir():
            raise FlywheelError(f"{start} is not a directory", fix="check the path")
        for candidate in (folder, *folder.parents):
            if (marker := candidate.parent / POOL_MARKER).is_file():
                return cls(Path(os.fsdecode(marker.read_bytes())))
            if candidate.parent.parts[-2:] == (HOME, "worktrees"):
                return cls(candidate.parents[2])
            if (candidate / HOME).is_dir():
                return cls(candidate)
            if (candidate / ".git").exists():
                break
        raise FlywheelError(f"{folder} has no {HOME} folder", fix="run `flywheel init` there")

    def run(self, task: str, attempt: str, suffix: str = "") -> Path:
        """An attempt's run file (`.jsonl`), or one of the files that lie beside it."""
        return self.runs / f"{task}.{attempt}{suffix}"

    def relative(self, path: Path) -> str:
        """`path` as the ledger records it: from the root where possible."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)
