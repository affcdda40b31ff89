"""What `validate` tells the lead beside pass and fail."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from flywheel.factory.context import Factory
from flywheel.factory.landing.integration import integration_tip
from flywheel.factory.trees.work import Work
from flywheel.ledger import Event
from flywheel.protocol import history as past
from flywheel.protocol.history import History
from flywheel.protocol.passes import INCONCLUSIVE
from flywheel.protocol.phrases import some
from flywheel.protocol.readings import describe, outside, passed

_SEARCHED_BYTES = 1 << 20
_PATH = re.compile(r"[\w@+./-]+")


def blame_neighbours(factory: Factory, work: Work, reading: Event) -> Event:
    """In a shared tree, a failure that names only other people's changed files decides nothing."""
    if work.site.is_ours or passed(reading) or reading.reason:
        return reading
    named = _paths_named(factory.paths.root / reading.path, work.site.path)
    theirs = sorted(named.intersection(c.path for c in (*work.strays, *work.baselined)))
    if not theirs or not named.isdisjoint(change.path for change in work.own):
        return reading
    return replace(reading, reason=INCONCLUSIVE, note=f"blocked by {some(theirs)}")


def _paths_named(log: Path, tree: Path) -> set[str]:
    with log.open("rb") as file:
        output = file.read(_SEARCHED_BYTES).decode(errors="replace").replace(f"{tree}/", " ")
    words = (word.rstrip(".") for word in _PATH.findall(output))
    return {word.removeprefix("./") for word in words}


def on_gate(history: History, reading: Event) -> Iterator[str]:
    gate = f"gate {reading.gate}:"
    if passed(reading):
        yield f"{gate} pass" + (f" ({reading.note})" if reading.note else "")
        return
    if reading.reason == INCONCLUSIVE:
        yield f"{gate} inconclusive ({reading.note}) {reading.path}".rstrip()
    else:
        yield f"{gate} FAIL ({describe(reading)}) {reading.path}"
    probes = [e for e in history if e.kind == "gate_probed" and e.command == reading.command]
    if probes and probes[-1].rc:
        yield (
            f"{gate} note: this gate already failed on the base tree before dispatch"
            f" (exit {probes[-1].rc}): {probes[-1].reason}"
        )


def on_attempt(history: History) -> Iterator[str]:
    finished = past.last(past.since(history, "planned"), "finished")
    if finished and finished.gates_unrun:
        yield (
            f"note: the worker never ran gate(s) {', '.join(finished.gates_unrun)} itself;"
            " its report's claims about them are unmeasured"
        )


def on_owns(check: Event) -> Iterator[str]:
    if check.attributed:
        yield f"owns: attributed {some(check.attributed)}"
    if check.ignored:
        yield f"owns: git ignores {some(check.ignored)}, which will not land"
    churn = check.churn or {}
    paths = [f"{path} ({churn[path]})" if path in churn else path for path in outside(check)]
    yield f"owns: outside {some(paths)}" if paths else "owns: ok"


async def base_drift(factory: Factory, task: str, work: Work) -> str:
    """Notice a branch that was moved onto a newer commit by hand, with no `rebased` event."""
    repo, head = factory.repo, await work.site.tree.head()
    if head == work.base or work.site.path == factory.paths.root:
        return ""
    _, upstream = await integration_tip(factory)
    fork = upstream and await repo.fork_point(head, upstream)
    if fork in ("", work.base) or not await repo.is_ancestor(work.base, fork):
        return ""
    return (
        f"recorded {work.base[:7]}, branch forks from {fork[:7]}; record it: flywheel log"
        f" --task {task} --kind rebased --base {fork[:12]} --note 'rebased by hand'"
    )
