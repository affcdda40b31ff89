"""The owns check: did the unit change only what it owns?"""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from flywheel.concurrency import work_through
from flywheel.factory.context import Factory
from flywheel.factory.gauges.authors import Authors, committed_paths, sibling_changes, written
from flywheel.factory.gauges.conflicts import unresolved
from flywheel.factory.trees.work import Work
from flywheel.ledger import ChangedFile, Event
from flywheel.protocol import history as past
from flywheel.protocol.owns import covers, is_bookkeeping
from flywheel.protocol.readings import LEFT_OUT, NO_CHANGE
from flywheel.repo import shown

_ROW_BYTES = 1024  # about what opening a file costs
_HEADING = re.compile(rb" {0,3}#{1,6}(\s|$)")
_CHURN = {
    "line endings only": ("--ignore-cr-at-eol",),
    "whitespace only": ("--ignore-all-space", "--ignore-blank-lines"),
}


async def check_owns(factory: Factory, work: Work, template: Event) -> Event:
    """The `owns_checked` reading of `work`, not yet recorded."""
    task = template.task
    changed = {change.path: work.site.path / os.fsdecode(change.name) for change in work.own}
    size = sum(_ROW_BYTES + _size(file) for file in changed.values())
    files = await work_through(size, lambda: [_size_up(*item) for item in sorted(changed.items())])
    did_nothing = not work.own and bool(factory.header(task).owns)
    strays, left_out = await _strays(factory, task, work)
    found = await sibling_changes(factory, task, work.site)
    if strays:
        authors = Authors(factory, task, work.site)
        found |= {path: authors.of(path) for path in strays}
    outside = sorted(path for path, author in found.items() if not author)
    churn = await _churn(factory, work, {*outside, *left_out})
    if left_out:
        outside.append(LEFT_OUT + ", ".join(left_out))
    return replace(
        template,
        kind="owns_checked",
        outside=(*outside, *await unresolved(factory, task, work)),
        churn=churn or None,
        baselined=tuple(change.path for change in work.baselined),
        attributed=tuple(f"{path} -> {author}" for path, author in sorted(found.items()) if author),
        ignored=await _ignored(factory, task, work),
        files=tuple(files),
        reason=NO_CHANGE if did_nothing else "",
    )


async def _strays(factory: Factory, task: str, work: Work) -> tuple[set[str], list[str]]:
    """The unit's changes outside its owns; and apart, those that its branch is known to lack."""
    history = past.since(factory.history(task), "planned")
    finished = past.last(history, "finished")
    uncommitted = finished.uncommitted if finished else ()
    if work.site.is_ours and not (work.outside or uncommitted):
        return set(), []
    head = await work.site.tree.head() or work.base
    dirty = {change.path for change in await factory.repo.diff(head, work.snapshot.tree)}
    dirty.update(work.snapshot.unreadable)
    strays = set(work.outside)
    if strays - dirty:
        strays &= dirty | await committed_paths(factory, task, work, head)
    # Undoing a commit that came after the base leaves no difference from the base.
    owns = factory.header(task).owns
    undone = dirty.difference(change.path for change in (*work.baselined, *work.bookkeeping))
    strays.update(path for path in undone if not covers(owns, path))
    left_out = sorted(dirty.intersection(uncommitted))
    return strays.difference(left_out), left_out


async def _churn(factory: Factory, work: Work, outside: set[str]) -> dict[str, str]:
    """Label the strays that an editor or a formatter probably made. It excuses none."""
    edited = {c.path for c in work.strays if c.path in outside and c.old_mode == c.new_mode}
    labels: dict[str, str] = {}
    for label, flags in _CHURN.items() if edited else ():
        rows = await factory.repo.git.fields(
            "diff-tree", "-r", "-z", "--numstat", *flags, work.base, work.snapshot.tree
        )
        counts = (shown(row).split("\t", 2) for row in rows)
        differing = {path for added, deleted, path in counts if (added, deleted) != ("0", "0")}
        labels = dict.fromkeys(edited - differing, label) | labels
    return dict(sorted(labels.items()))


async def _ignored(factory: Factory, task: str, work: Work) -> tuple[str, ...]:
    """Owned files, named in the brief or written by the agent, that git does not see."""
    owns = factory.header(task).owns
    named = {*owns, *written(factory, task)}.difference(change.path for change in work.own)
    there = [
        path
        for path in sorted(named)
        if covers(owns, path) and not is_bookkeeping(path) and _is_file_of(work.site.path, path)
    ]
    blobs = there and await factory.repo.resolve(*(f"{work.tree}:{path}" for path in there))
    if not (unseen := [path for path, blob in zip(there, blobs, strict=True) if not blob]):
        return ()
    names = await work.site.tree.git.fields(
        "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", *unseen
    )
    return tuple(shown(name) for name in names)


def _is_file_of(tree: Path, path: str) -> bool:
    return not os.path.isabs(path) and ".." not in path.split("/") and os.path.isfile(tree / path)


def _size(file: Path) -> int:
    return file.stat().st_size if file.is_file() else 0


def _size_up(path: str, file: Path) -> ChangedFile:
    lines = headings = 0
    if file.is_file() and not file.is_symlink():
        is_markdown = path.endswith(".md")
        with file.open("rb") as opened:
            while line := opened.readline(1 << 20):
                lines += 1
                headings += is_markdown and _HEADING.match(line) is not None
    return ChangedFile(path, lines, headings)
