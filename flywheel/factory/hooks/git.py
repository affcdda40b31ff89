"""The checks behind the commit-msg and pre-push hooks."""

import os
import re
from contextlib import closing, suppress
from pathlib import Path

from flywheel import files
from flywheel.errors import FlywheelError, Refusal
from flywheel.factory.verify import verify
from flywheel.ledger import Reader, check_chain, is_id
from flywheel.paths import Paths
from flywheel.repo import Git, Repository

_EXEMPT = re.compile(
    r"Merge (branch|remote-tracking|tag|commit|pull request)"
    r'|Re(vert|apply) "|(fixup|squash|amend)! '
)


async def check_message(directory: Path, message: bytes) -> None:
    git = Git(directory)
    if _EXEMPT.match(files.text_of(message)):
        return
    trailers = await git.text("interpret-trailers", "--parse", "--no-divider", stdin=message)
    if any(map(is_id, re.findall(r"(?im)^Flywheel-Task: (.*)", trailers))):
        return
    if not await git.succeeds("rev-parse", "-q", "--verify", "MERGE_HEAD"):
        raise Refusal(
            "trailer", "the commit names no unit", fix="add --trailer 'Flywheel-Task: TASK'"
        )


async def check_push(directory: Path, updates: str) -> None:
    """`updates` is what git gives the hook: a local ref and id, then the remote's, on each line."""
    if not (factories := await _factories(directory)):
        return
    for paths in factories:
        if broken := check_chain(paths.home).broken:
            raise Refusal("T10", f"the ledger is broken: {broken}", fix="flywheel verify --log")
    tasks = await _tasks_pushed(directory, updates)
    # A unit answers to each ledger that knows it. One that none knows fails in the first.
    known = [tasks.intersection(Reader(paths.home).state.tasks()) for paths in factories]
    known[0] |= tasks.difference(*known)
    for paths, own in zip(factories, known, strict=True):
        for item in verify(paths, sorted(own)) if own else ():
            if not (item.passes or item.inconclusive):
                raise Refusal(
                    item.rule, f"{item.task}: {item.reason}", fix=f"flywheel verify {item.task}"
                )


async def _factories(directory: Path) -> list[Paths]:
    """The main checkout's and this tree's: all of a repository's trees share its hooks."""
    first, *_ = await Git(directory).fields("worktree", "list", "--porcelain", "-z")
    found = {}
    for folder in (os.fsdecode(first.removeprefix(b"worktree ")), directory):
        with suppress(FlywheelError):
            paths = Paths.find(folder)
            found[paths.root] = paths
    return list(found.values())


async def _tasks_pushed(directory: Path, updates: str) -> set[str]:
    tasks: set[str] = set()
    with closing(Repository(directory)) as repo:
        for *_, new, _, old in (line.split() for line in updates.splitlines() if line):
            if tip := await repo.commit_of(new):  # else a deletion
                known = filter(None, [await repo.commit_of(old), "--remotes"])
                trailers = "--format=%(trailers:key=Flywheel-Task,valueonly)"
                log = ("log", "--no-show-signature", trailers, tip, "--not", *known, "--")
                tasks.update((await repo.git.text(*log)).split())
    return tasks
