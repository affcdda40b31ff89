"""`flywheel init`: the `.flywheel` folder. Whatever is already there is left as it is."""

import os
import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from flywheel import config, files, streams
from flywheel.errors import FlywheelError
from flywheel.factory.detection import Detected, detect
from flywheel.ledger import (
    IGNORE_ALL,
    STATUS_END,
    STATUS_START,
    Reader,
    ignore_if_new,
    write_projections,
)
from flywheel.paths import BOARD, Paths
from flywheel.protocol.groups import groups
from flywheel.repo import Git, Repository

_IGNORE_WHEN_TRACKED = "runs/\nworktrees/\nlocks/\nleases/\ncache/\n*.tmp\n"
_ATTRIBUTES = "* text eol=lf\nevents.jsonl merge=union\nevents/*.jsonl merge=union\n"
_BOARD = f"""\
# flywheel

## Status

{STATUS_START}
{STATUS_END}

## Main session

## Workers

## Roles

## Task log
"""


@dataclass(frozen=True, kw_only=True)
class Choices:
    gates: Sequence[str] = ()
    setup: str | None = None  # None leaves it to detection
    model: str = ""
    variant: str = ""
    track: bool = False  # commit the ledger and the board
    ignore: bool = False  # name the board in the project's own .gitignore
    force: bool = False  # start the board afresh


@dataclass(frozen=True)
class Initialised:
    paths: Paths
    config: config.Config
    has_agent: bool
    has_commit: bool
    detected: Detected
    excluded: list[str]  # the toolchains' products that git did not ignore before


async def init(directory: Path, choices: Choices = Choices()) -> Initialised:
    """Set flywheel up in the repository that holds `directory`."""
    if not directory.is_dir():
        raise FlywheelError(f"{directory} is not a directory", fix="check the path")
    with closing(Repository(directory.resolve())) as repo:
        paths = Paths(await repo.top_level())
        exclude = repo.root / await repo.git.text("rev-parse", "--git-path", "info/exclude")
        has_commit = bool(await repo.commit_of("HEAD"))

    git = Git(paths.root)
    # Trees hold only what is committed, so nothing else counts once there is a commit.
    listing = ("--cached",) if has_commit else ("--cached", "--others", "--exclude-standard")
    names = set(map(os.fsdecode, await git.fields("ls-files", "-z", *listing)))
    detected = detect(paths.root, os.path.relpath(directory.resolve(), paths.root), names)
    if not paths.config.exists():
        setup = detected.setup if choices.setup is None else choices.setup
        choices = replace(choices, gates=choices.gates or detected.gates, setup=setup or None)
    settings = _write_config(paths, choices)
    excluded = await _unignored(git, detected)
    for pattern in excluded:
        _set_line(exclude, pattern, present=True)
    paths.briefs.mkdir(exist_ok=True)
    ignore = paths.home / ".gitignore"
    is_default = ignore.exists() and ignore.read_bytes() == IGNORE_ALL.encode()
    if choices.track and (is_default or not ignore.exists()):
        files.replace(ignore, _IGNORE_WHEN_TRACKED)
        _set_line(exclude, f"/{BOARD}", present=False)
    elif is_default or ignore_if_new(paths.home):
        _set_line(exclude, f"/{BOARD}", present=True)
    if choices.ignore:
        _set_line(paths.root / ".gitignore", BOARD, present=True)
    if not (attributes := paths.home / ".gitattributes").exists():
        files.replace(attributes, _ATTRIBUTES)
    if choices.force or not paths.board.exists():
        files.replace(paths.board, _BOARD)
    (paths.home / "events.jsonl").open("ab").close()
    state = Reader(paths.home).state
    write_projections(paths, state, groups(state))

    worker = settings.worker()
    program = worker.command[0] if worker.command else streams.adapter(worker.adapter).program
    return Initialised(paths, settings, bool(shutil.which(program)), has_commit, detected, excluded)


async def _unignored(git: Git, detected: Detected) -> list[str]:
    """What the project's tools make and git does not ignore would count as a unit's work."""
    patterns = [pattern for toolchain in detected.toolchains for pattern in toolchain.products]
    return [
        pattern
        for pattern in patterns
        if (
            await git.run(
                "check-ignore",
                "-q",
                "--no-index",
                f"./{detected.folder}/{pattern.replace('*', 'x')}",
                env={"GIT_LITERAL_PATHSPECS": "0"},
                ok=(0, 1, 128),
            )
        ).returncode
    ]


def _write_config(paths: Paths, choices: Choices) -> config.Config:
    """An existing config keeps all but the gates and setup that were asked for."""
    exists = paths.config.exists()
    if exists:
        document = config.read_document(paths.config)
        config.from_document(document)
    else:
        document = config.default_document(
            _find_agent(), choices.model or "default", choices.variant
        )
    if choices.gates:
        document["review"] = (document.get("review") or {}) | {"group_gates": list(choices.gates)}
    if choices.setup is not None:
        document["worktree"] = (document.get("worktree") or {}) | {"setup": choices.setup}
    if not exists or choices.gates or choices.setup is not None:
        config.write_document(paths.config, document)
    return config.from_document(document)


def _find_agent() -> str:
    found = (a.name for a in streams.ADAPTERS.values() if a.is_agent and shutil.which(a.program))
    return next(found, "claude")


def _set_line(path: Path, line: str, *, present: bool) -> None:
    lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    others = [old for old in lines if old.strip() != line.encode()]
    if present and others == lines:
        separator = b"\n" if lines and not lines[-1].endswith(b"\n") else b""
        files.replace(path, b"".join((*lines, separator, f"{line}\n".encode())))
    elif not present and others != lines:
        files.replace(path, b"".join(others))
