"""Who reviews, and how its agent is started."""

import shlex
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from flywheel.config import Config, PanelMember, Role, Worker

_READING = (
    "Read",
    "Grep",
    "Glob",
    *(f"Bash({command}:*)" for command in ("git diff", "git log", "git show", "go vet", "go test")),
    *(f"Bash(gh {thing} view:*)" for thing in ("issue", "pr")),
)
_WRITING = ("Edit", "Write", "NotebookEdit")


class Reviewer(NamedTuple):
    dimension: str  # "" for a general review
    worker: Worker
    source: str  # the setting that chose it


def reviewer_for(config: Config, dimension: str = "", worker: str = "") -> Reviewer:
    member = next((m for m in config.review.panel if m.persona == dimension), PanelMember())
    role = config.staffing.reviewer
    if worker:
        return Reviewer(dimension, config.worker(worker), "--worker")
    if member.adapter or member.model:
        return Reviewer(dimension, _like(config, member, member.worker), "review.panel")
    if member.worker:
        return Reviewer(dimension, config.worker(member.worker), f"worker {member.worker}")
    if (role.adapter or role.model) and role.adapter != "cli":
        return Reviewer(dimension, _like(config, role), "staffing.reviewer")
    return Reviewer(dimension, config.worker(), "the default worker")


def _like(config: Config, wanted: PanelMember | Role, name: str = "") -> Worker:
    """The adapter and model, with the command and timeouts of a worker that has that adapter."""
    adapter = wanted.adapter or config.worker(name).adapter
    alike = (w for w in (config.worker(name), *config.workers) if w.adapter == adapter)
    worker = next(alike, Worker(name="reviewer", adapter=adapter, model="default"))
    return replace(worker, model=wanted.model or worker.model)


def read_only(config: Config, worker: Worker, gates: tuple[str, ...]) -> Worker:
    """`worker` with a reviewer's tools. Only claude heeds this; the copy protects the tree."""
    allowed = [*_READING, *config.review.allowed_tools]
    for gate in gates:
        with suppress(ValueError):
            program, first, *_ = shlex.split(gate)
            if not set("(),") & set(program + first) and first not in ("-c", "-e"):
                allowed.append(f"Bash({program} {first}:*)")
    return replace(
        worker,
        permission_mode="dontAsk",
        allowed_tools=tuple(dict.fromkeys(allowed)),
        disallowed_tools=(*_WRITING, *worker.denied_tools),
        mcp={},
    )
