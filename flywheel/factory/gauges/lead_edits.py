"""`flywheel claim-edit`: the lead says that a change is its own, and no unit's stray."""

import os
import time
from collections.abc import Collection, Sequence
from pathlib import Path

from flywheel.errors import UsageError
from flywheel.factory.context import Factory
from flywheel.factory.gauges.places import checkout_at, inside, recorded
from flywheel.factory.trees.work import fingerprint
from flywheel.ledger import Event, State, parse_ts
from flywheel.protocol.globs import is_pattern


async def claim_edit(
    factory: Factory,
    paths: Sequence[str],
    *,
    session: str,
    note: str = "",
    worktree: Path | None = None,
) -> Event:
    """Bind the claim to what each file holds now."""
    factory.require_lead("claim an edit")
    tree = checkout_at(worktree) if worktree else factory.paths.root
    contents = {}
    for name in paths:
        file = tree / inside(tree, name)
        is_folder = name.endswith("/") or (file.is_dir() and not file.is_symlink())
        if is_folder or (is_pattern(name) and not os.path.lexists(file)):
            raise UsageError(
                f"{name} is a pattern or a folder, and a claim binds one file's content",
                fix="name each file",
            )
        contents[str(file.relative_to(tree))] = fingerprint(file)
    event = Event(
        kind="lead_edit",
        session=session,
        owns=tuple(contents),
        baseline=contents,
        note=note,
        workdir=recorded(factory, tree),
    )
    await factory.record(event)
    return event


class LeadEdits:
    """The claims that count in one tree: made for it, before now, and by none of `workers`."""

    def __init__(
        self, state: State, tree: Path, *, workdirs: Collection[str], workers: Collection[str]
    ) -> None:
        self._tree = tree
        self._sessions: dict[str, dict[str, str]] = {}  # path -> content -> who claimed it
        now = time.time_ns()
        for claim in state.of_kind("lead_edit"):
            is_earlier = (parse_ts(claim.ts) or now) < now
            if is_earlier and claim.workdir in workdirs and claim.session not in workers:
                for path, content in (claim.baseline or {}).items():
                    self._sessions.setdefault(path, {})[content] = claim.session

    def author_of(self, path: str) -> str:
        """`lead <session>` while the file holds what was claimed, else ""."""
        claims = self._sessions.get(path)
        session = claims and claims.get(fingerprint(self._tree / path))
        return f"lead {session}" if session else ""
