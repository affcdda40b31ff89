"""The owns check: did the unit change only what it owns?"""

import os
import re
from pathlib import Path

import anyio
from msgspec.structs import replace

from flywheel.factory.context import Factory
from flywheel.factory.trees.work import Work
from flywheel.ledger import ChangedFile, Event
from flywheel.protocol import history as past
from flywheel.protocol.readings import NO_CHANGE

_MARKER = re.compile(rb"^(<{7}|>{7}) [0-9a-f]{40}", re.MULTILINE)
_HEADING = re.compile(rb" {0,3}#{1,6}(\s|$)")


async def check_owns(factory: Factory, work: Work, template: Event) -> Event:
    """The `owns_checked` reading of `work`, not yet recorded."""
    history = past.since(factory.history(template.task), "planned")
    conflicted = {path for event in history if event.kind == "rebased" for path in event.paths}
    changed = {change.path: work.site.path / os.fsdecode(change.name) for change in work.own}

    def read_files() -> tuple[list[ChangedFile], list[str]]:
        marked = [path for path in changed if path in conflicted and _has_markers(changed[path])]
        return [_size_up(path, file) for path, file in sorted(changed.items())], marked

    files, marked = await anyio.to_thread.run_sync(read_files)
    did_nothing = not work.own and bool(factory.header(template.task).owns)
    return replace(
        template,
        kind="owns_checked",
        outside=(*work.outside, *(f"conflict markers left in {path}" for path in marked)),
        baselined=tuple(change.path for change in work.baselined),
        files=tuple(files),
        reason=NO_CHANGE if did_nothing else "",
    )


def _has_markers(file: Path) -> bool:
    return file.is_file() and _MARKER.search(file.read_bytes()) is not None


def _size_up(path: str, file: Path) -> ChangedFile:
    lines = headings = 0
    if file.is_file() and not file.is_symlink():
        is_markdown = path.endswith(".md")
        with file.open("rb") as opened:
            while line := opened.readline(1 << 20):
                lines += 1
                headings += is_markdown and _HEADING.match(line) is not None
    return ChangedFile(path, lines, headings)
