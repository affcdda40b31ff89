"""The answers that rules need from the disk, and the refusals that most verbs begin with."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from flywheel import config, files
from flywheel.errors import FlywheelError, Refusal
from flywheel.ledger import Header, State, Unit
from flywheel.paths import Paths
from flywheel.protocol import brief
from flywheel.protocol import history as past


@dataclass(frozen=True)
class Facts:
    paths: Paths
    state: State
    workdir: Path | None = None  # one more repository to look for trees in

    def header(self, path: str) -> Header | None:
        data = self._read(path)
        return None if data is None else brief.parse_header(data)

    def prompt_hash(self, path: str) -> str | None:
        data = self._read(path)
        return None if data is None else brief.prompt_hash(data)

    def history(self, task: str) -> past.History:
        return self.state.history(task)

    def title(self, history: past.History) -> str:
        """From the brief as it was sent, if that was kept."""
        sent = (event.snapshot for event in past.dispatches(history) if event.attempt[:1] == "r")
        plan = past.plan(history)
        for name in (*sent, plan.brief if plan else ""):
            if name and (data := self._read(name)) is not None:
                return brief.title(files.text_of(data))
        return ""

    def review(self) -> config.Review:
        return config.load(self.paths.config).review

    def effective_header(self, task: str) -> Header:
        if not (header := past.effective_header(self.history(task), self.header)):
            raise not_planned(task)
        return header

    def changed(self, old: str, new: str, workdirs: Collection[str]) -> list[str] | None:
        from flywheel.repo import Git  # seldom needed, and `verify` starts faster without

        for folder in filter(None, (self.workdir, self.paths.root, *sorted(workdirs))):
            with Git(Path(folder)).spawn(
                "diff-tree", "-r", "-z", "--name-only", "--end-of-options", old, new, "--"
            ) as git:
                names, _ = git.communicate()
            if git.returncode == 0:
                return names.decode(errors="backslashreplace").split("\0")[:-1]
        return None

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


def require_at_rest(unit: Unit | None) -> None:
    if unit and unit.in_flight:
        raise Refusal(
            "in-flight",
            f"{unit.id} {unit.current} is still {unit.status}",
            fix=f"follow it to its end: flywheel run {unit.id} -j 1",
        )
