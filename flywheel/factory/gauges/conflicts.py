"""Has a unit that was sent back with a conflict resolved it?"""

import os
import re

import anyio

from flywheel.factory.context import Factory
from flywheel.factory.trees.work import Work
from flywheel.protocol import history as past
from flywheel.protocol.readings import MARKERS_LEFT, UNRESOLVED

# Our merges label each side with a commit id, which tells them from a document about conflicts.
_LABEL = rb"[0-9a-f]{40}"
_MARKER = re.compile(rb"^(?:<{3,}|>{3,}|\|{3,}) " + _LABEL, re.MULTILINE)
_OPENING = re.compile(rb"^<{7} " + _LABEL, re.MULTILINE)
_DIVIDER = re.compile(rb"^={7}\r?$", re.MULTILINE)
_SET_ASIDE = re.compile(r"~[0-9a-f]{40,64}(_\d+)?$")  # a file whose name a folder has taken


async def unresolved(factory: Factory, task: str, work: Work) -> list[str]:
    history = past.since(factory.history(task), "planned")
    if not (moves := [e for e in history if e.kind == "rebased" and e.paths and e.commit]):
        return []
    latest = moves[-1]
    if past.last(history, "dispatched", "rebased") == latest:
        # Not every conflict has markers: one side may have deleted the file, or it is binary.
        if work.tree == await factory.repo.measured_tree(latest.commit):
            return [UNRESOLVED + path for path in latest.paths]

    found = []
    for change in work.own:  # all of them, as the agent may have moved a file
        file = anyio.Path(work.site.path / os.fsdecode(change.name))
        if _SET_ASIDE.search(change.path) and change.new_mode != "000000":
            found.append(UNRESOLVED + change.path)
        elif await file.is_file() and not await file.is_symlink():
            data = await file.read_bytes()
            if _MARKER.search(data) or (change.path in latest.paths and _DIVIDER.search(data)):
                merged = await _blob(factory, latest.commit, change.name)
                if _has_markers(data, merged, await _blob(factory, work.base, change.name)):
                    found.append(MARKERS_LEFT + change.path)
    return found


def _has_markers(data: bytes, merged: bytes, base: bytes) -> bool:
    if set(_MARKER.findall(data)) - set(_MARKER.findall(base)):
        return True
    # A row of seven "=" may also underline a heading, so only those that the merge made count.
    hunks = len(_OPENING.findall(merged))
    return hunks > 0 and len(_DIVIDER.findall(data)) > len(_DIVIDER.findall(merged)) - hunks


async def _blob(factory: Factory, commit: str, name: bytes) -> bytes:
    spec = f"{commit}:{os.fsdecode(name)}"
    return (await factory.repo.git.run("cat-file", "blob", spec, ok=(0, 128))).stdout
