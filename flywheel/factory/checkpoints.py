"""Checkpoints: a unit's unfinished work, kept under refs of flywheel's own."""

import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

import anyio

from flywheel.errors import FlywheelError, Refusal
from flywheel.factory.context import Factory
from flywheel.factory.facts import require_at_rest
from flywheel.factory.trees.work import CHECKPOINTS, checkpoint, checkpoint_ref, survey
from flywheel.ledger import format_ts
from flywheel.protocol.phrases import some


@dataclass(frozen=True)
class Checkpoint:
    task: str
    attempt: str
    commit: str
    taken_at: str


async def keep_checkpointing(
    factory: Factory, task: str, attempt: str, fetch: Callable[[], Awaitable[None]] | None = None
) -> None:
    """Until cancelled, checkpoint a running attempt in a tree of ours whenever it has changed."""
    every, kept = factory.config.limits.checkpoint_every, ""
    site = factory.trees.site_of(task)
    while every and site.is_ours:
        await anyio.sleep(every)
        # The agent is changing the tree under us; what fails now is tried again next time.
        with suppress(FlywheelError, OSError):
            if fetch:  # the work from its host
                await fetch()
            work = await survey(factory, task, site)
            if work.own and work.snapshot.tree != kept:
                await checkpoint(factory, task, attempt, work)
                kept = work.snapshot.tree


async def checkpoints(factory: Factory, task: str = "") -> list[Checkpoint]:
    """Each unit's checkpoints, oldest first."""
    listing = await factory.repo.git.text(
        "for-each-ref",
        "--format=%(refname:strip=3) %(objectname) %(committerdate:unix)",
        CHECKPOINTS,
    )
    found = []
    for name, commit, seconds in (line.split(" ") for line in listing.split("\n") if line):
        owner, _, attempt = name.rpartition("/")
        if task in ("", owner):
            found.append(Checkpoint(owner, attempt, commit, format_ts(int(seconds) * 10**9)))

    def order(one: Checkpoint) -> tuple[str, int]:
        attempts = [e.attempt for e in factory.history(one.task) if e.kind == "dispatched"]
        return one.task, attempts.index(one.attempt) if one.attempt in attempts else -1

    return sorted(found, key=order)


async def find(factory: Factory, task: str, attempt: str = "") -> Checkpoint:
    """The checkpoint of `attempt`, or the unit's newest."""
    for one in reversed(await checkpoints(factory, task)):
        if one.task == task and attempt in ("", one.attempt):
            return one
    raise FlywheelError(
        f"{f'{task} {attempt}'.strip()} has no checkpoint", fix="see `flywheel checkpoint list`"
    )


async def diff(factory: Factory, one: Checkpoint) -> str:
    done = await factory.repo.git.run("diff-tree", "-p", f"{one.commit}^", one.commit)
    return done.stdout.decode(errors="backslashreplace")


async def restore(factory: Factory, one: Checkpoint, *, force: bool = False) -> list[str]:
    """Put the checkpoint's files in the unit's tree, and return their paths.

    With `force`, the uncommitted work that they replace is kept under a ref.
    """
    factory.require_lead("restore a checkpoint")
    repo, task = factory.repo, one.task
    with factory.working_on(task):
        require_at_rest(factory.state.unit(task))
        tree = (await factory.trees.kept_by(task)).tree
        changes = await repo.changes_of(one.commit)
        head, now = await tree.head(), (await tree.snapshot()).tree
        dirty = {change.name for change in await repo.diff(head, now)}
        if at_risk := [change.path for change in changes if change.name in dirty]:
            if not force:
                raise Refusal(
                    "checkpoint",
                    f"restoring would overwrite uncommitted changes to {some(at_risk)}",
                    fix=f"flywheel checkpoint restore {task} {one.attempt} --force",
                )
            replaced = await repo.commit(now, head, f"before restoring {task} {one.attempt}\n")
            ref = await repo.keep(task, replaced)
            factory.say(f"{task}: what was there is kept at {ref}")

        gone = {change.name for change in changes if change.new_mode == "000000"}
        tree.remove(name for name in gone if not (tree.path / os.fsdecode(name)).is_dir())
        if present := [change.name for change in changes if change.name not in gone]:
            await tree.git.run(
                "restore", f"--source={one.commit}", "--worktree",
                "--pathspec-from-file=-", "--pathspec-file-nul",
                stdin=b"\0".join(present),
            )  # fmt: skip
        return [change.path for change in changes]


async def drop(factory: Factory, one: Checkpoint) -> None:
    factory.require_lead("drop a checkpoint")
    ref = checkpoint_ref(one.task, one.attempt)
    await factory.repo.update_refs({ref: ""}, expect={ref: one.commit})
