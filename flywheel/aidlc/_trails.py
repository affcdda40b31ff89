"""Finding shards, and reading those of one intent together as a trail."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import BinaryIO

from flywheel import files
from flywheel.aidlc._format import TITLE, Block, has_event, parse
from flywheel.errors import FlywheelError

SEAL = ".seal"  # after a shard's name
_MAX_BYTES = 512 << 20
_GAP_UNDER_HEADING = re.compile(rb"(\n## .*\n)\n+(?=\*\*Timestamp\*\*)")


class NotAShard(FlywheelError):
    """A file is not in the audit format of AI-DLC 2."""


class FirstVersion(NotAShard):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is an AI-DLC 1 audit.md: prose by a model, with no Event fields to check",
            fix="name the shards of AI-DLC 2, under aidlc/spaces/<space>/intents/<intent>/audit",
        )


class Shard:
    def __init__(self, path: Path, data: bytes) -> None:
        self.path, self.data = path, data
        self.text = files.text_of(data).replace("\r\n", "\n")
        self.blocks, self.torn = parse(self.text, str(path))
        if not has_event(self.text) and (self.blocks or self.torn):
            if path.name == "audit.md" or "**AI Response**" in self.text:
                raise FirstVersion(path)
            if not TITLE.startswith(self.text[: len(TITLE)]):
                raise NotAShard(
                    f"{path} is not an AI-DLC shard: it has neither the title nor an Event field",
                    fix="name a shard; if this is one, save it as UTF-8 with LF line ends",
                )

    @classmethod
    def read(cls, path: Path) -> "Shard":
        with path.open("rb") as file:
            return cls.read_from(path, file)

    @classmethod
    def read_from(cls, path: Path, file: BinaryIO) -> "Shard":
        fix = "split it after a `---` line into shards of the same folder"
        return cls(path, files.read_at_most(file, _MAX_BYTES, name=path, fix=fix))

    @cached_property
    def as_written(self) -> bytes:
        """The bytes, less what a checkout on Windows, an editor or a formatter does to them."""
        data = self.data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
        data = _GAP_UNDER_HEADING.sub(rb"\1", data)
        return data + b"\n" if data.endswith(b"\n---") else data


@dataclass
class Trail:
    """The shards of one folder: an intent's history, or a space's."""

    folder: Path
    shards: list[Shard] = field(default_factory=list)
    seals: list[Path] = field(default_factory=list)
    unread: dict[Path, NotAShard] = field(default_factory=dict)

    @cached_property
    def blocks(self) -> list[Block]:
        """By position within a shard and by time across shards; a tie falls to the file name."""
        return in_order(*(shard.blocks for shard in self.shards))

    def of(self, *events: str) -> list[Block]:
        """The blocks of these events, in order."""
        places = sorted(chain.from_iterable(self._places.get(event, ()) for event in events))
        return list(map(self.blocks.__getitem__, places))

    @cached_property
    def _places(self) -> dict[str | None, list[int]]:
        places = defaultdict(list)
        for place, block in enumerate(self.blocks):
            places[block.event].append(place)
        return places


def in_order(*runs: list[Block]) -> list[Block]:
    return sorted(chain(*runs), key=attrgetter("second"))


def read(path: Path) -> Iterator[Trail]:
    """The trail of one shard, or every trail under a folder. Raises if there is none."""
    if not path.is_dir():
        seals = [seal] if (seal := seal_of(path)).exists() else []
        if not (seals or path.exists()):
            raise FlywheelError(f"{path} does not exist", fix="name a shard, or a folder above one")
        yield Trail(path.parent, [Shard.read(path)] if path.exists() else [], seals)
        return
    found = False
    unread: list[NotAShard] = []
    for folder, names in _folders(path):
        trail = _trail(folder, names)
        if trail.shards or trail.seals:
            found = True
            yield trail
        else:
            unread += trail.unread.values()
    if not found:
        raise next(iter(unread), None) or NotAShard(
            f"no AI-DLC shard under {path}", fix="name a folder above an intent's audit/*.md"
        )


def _folders(top: Path) -> Iterator[tuple[Path, list[str]]]:
    def fail(error: OSError) -> None:
        raise error

    for folder, below, names in os.walk(top, onerror=fail):
        # Hidden folders hold worktrees, whose copies of the shards would count twice.
        below[:] = sorted(name for name in below if name[0] != "." and name != "node_modules")
        yield Path(folder), sorted(names)


def _trail(folder: Path, names: list[str]) -> Trail:
    trail = Trail(folder, seals=[folder / name for name in names if name.endswith(f".md{SEAL}")])
    holds_shards = bool(trail.seals) or folder.resolve().name == "audit"
    for path in (folder / name for name in names if name.endswith(".md")):
        if path.is_file() and (holds_shards or path.name == "audit.md" or _has_title(path)):
            try:
                trail.shards.append(Shard.read(path))
            except NotAShard as error:
                trail.unread[path] = error
    return trail


def _has_title(path: Path) -> bool:
    with path.open("rb") as file:
        return files.text_of(file.readline(len(TITLE) + 8)).strip() == TITLE.strip()


def seal_of(shard: Path) -> Path:
    return shard.with_name(shard.name + SEAL)


def workspace_of(path: Path) -> Path | None:
    """The `aidlc` folder, in the project's root, if `path` is in its spaces/<space>/intents."""
    path = path.resolve()
    for folder in (path, *path.parents):
        if folder.name == "intents" and folder.parent.parent.name == "spaces":
            return folder.parents[2]
    return None
