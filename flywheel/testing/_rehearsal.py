"""Trying a brief or a worker on a throwaway clone."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flywheel import config
from flywheel.factory.briefs import read_brief
from flywheel.factory.context import Factory, open_factory
from flywheel.factory.plan import plan, plan_event
from flywheel.factory.wave.options import Options
from flywheel.factory.wave.run import run_wave
from flywheel.ledger import Event, Header
from flywheel.paths import Paths
from flywheel.protocol.brief import parse_header
from flywheel.repo import Git
from flywheel.testing._scripted import ScriptedAgent, Step

# What decides whether work passes. The rest could start a paid agent or reach another machine.
_KEPT_SETTINGS = ("gates", "lint", "worker_policy")
_IDENTITY = ("user.name=rehearsal", "user.email=rehearsal@flywheel.invalid", "commit.gpgSign=false")


@dataclass(frozen=True)
class Rehearsal:
    """How a brief fared."""

    landed: bool
    cause: str  # why not
    changed: list[str]  # the paths that landed
    prompts: list[str]  # what the scripted agent was sent: the brief, then each correction
    events: list[Event]  # the unit's history


async def rehearse(
    brief: str | os.PathLike[str],
    *turns: Sequence[Step] | Step,
    repository: str | os.PathLike[str] = ".",
    worker: Mapping[str, Any] | None = None,
    corrections: int = 0,
) -> Rehearsal:
    """Plan, run and land `brief` in a clone of the repository's HEAD, which is then deleted.

    The scripted agent plays `turns`, as `ScriptedAgent.script` takes them, unless `worker` gives
    an entry of the config's `workers` to run in its place. The project's setup, gates and lint
    rules apply; there is no review, and the brief's needs count as landed. Raises `FlywheelError`
    if `plan` refuses the brief, or the project's gates fail without it.
    """
    if worker and turns:
        raise TypeError("only the scripted agent plays turns; give turns or a worker")
    source = Paths.find(repository)
    data = read_brief(source.root / brief)
    with tempfile.TemporaryDirectory(prefix="flywheel-rehearsal-") as folder:
        scratch = Path(folder).resolve()
        clone, agent = Paths(scratch / "repository"), ScriptedAgent(scratch / "agent")
        identity = (f"--config={setting}" for setting in _IDENTITY)
        git = Git(scratch)
        await git.run("clone", "-q", "--shared", *identity, "--", str(source.root), str(clone.root))
        await Git(clone.root).run("checkout", "-q", "-B", "rehearsal")
        await _untrack_the_factory(clone)
        entry = {"name": "default", "model": "default", **worker} if worker else agent.worker()
        config.write_document(clone.config, _settings(source, entry, scratch / "trees"))
        copy = scratch / Path(brief).name
        copy.write_bytes(data if worker else data + f"\n{agent.script(*turns)}\n".encode())

        async with open_factory(clone.root, project=False) as factory:
            base = await factory.repo.require_commit()
            await _count_as_landed(factory, parse_header(data).needs, base)
            (task,) = (await plan(factory, [copy])).planned
            tally = await run_wave(factory, [task], Options(land=True, corrections=corrections))
            changed = await factory.repo.git.fields("diff", "-z", "--name-only", base, "HEAD")
            return Rehearsal(
                landed=not tally.exit_code,
                cause=tally.ends[task].cause if tally.exit_code else "",
                changed=list(map(os.fsdecode, changed)),
                prompts=[call.prompt for call in agent.calls()],
                events=list(factory.history(task)),
            )


async def _untrack_the_factory(clone: Paths) -> None:
    """A committed config or ledger is the real factory's, and the clone starts its own."""
    git = Git(clone.root)
    await git.run("rm", "-rq", "--ignore-unmatch", "--", clone.home.name)
    await git.run("commit", "-q", "--allow-empty", "-m", "Start a rehearsal")
    clone.home.mkdir(exist_ok=True)
    (clone.home / ".gitignore").write_text("*\n")


def _settings(source: Paths, worker: Mapping[str, Any], trees: Path) -> dict[str, Any]:
    gates = config.load(source.config).review.group_gates
    document = config.read_document(source.config)
    return {key: document[key] for key in _KEPT_SETTINGS if key in document} | {
        "version": 1,
        "workers": [dict(worker)],
        "review": {"group_gates": list(gates)},
        "worktree": (document.get("worktree") or {}) | {"root": str(trees)},
    }


async def _count_as_landed(factory: Factory, needs: Sequence[str], commit: str) -> None:
    for need in needs:
        planned = plan_event("planned", need, need, Header(owns_none=True), "")
        await factory.ledger.append(planned, Event(task=need, kind="landed", commit=commit))
