"""The answers that rules need from the disk."""

from dataclasses import dataclass

from flywheel.errors import FlywheelError
from flywheel.ledger import Header, State
from flywheel.paths import Paths
from flywheel.protocol import brief
from flywheel.protocol import history as past


@dataclass(frozen=True)
class Facts:
    paths: Paths
    state: State

    def header(self, path: str) -> Header | None:
        data = self._read(path)
        return None if data is None else brief.parse_header(data)

    def prompt_hash(self, path: str) -> str | None:
        data = self._read(path)
        return None if data is None else brief.prompt_hash(data)

    def history(self, task: str) -> past.History:
        return self.state.history(task)

    def effective_header(self, task: str) -> Header:
        if not (header := past.effective_header(self.history(task), self.header)):
            raise not_planned(task)
        return header

    def _read(self, path: str) -> bytes | None:
        try:
            return (self.paths.root / path).read_bytes()
        except (OSError, ValueError):
            return None


def not_planned(task: str) -> FlywheelError:
    return FlywheelError(
        f"no unit {task!r} is planned",
        fix="plan its brief with `flywheel plan BRIEF`; `flywheel status` lists the units",
    )
