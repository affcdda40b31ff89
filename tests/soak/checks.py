"""What must hold after a round. Each check yields its complaints.

They ask git, the process table and the agents' own witness, and not only flywheel's ledger.
"""

import os
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from itertools import pairwise

import psutil

from tests.soak.scene import GATE, gate_of

_TRAILERS = "--format=%(trailers:key=Flywheel-Task,valueonly)"


def always_green(scene):
    """Each commit that the target pointed to passes the gates, run here on a copy of its files."""
    git = scene.project.git
    tips = git("rev-list", "--walk-reflogs", "main").split()[::-1]
    for tip in tips:
        gates = [GATE, *map(gate_of, git("log", _TRAILERS, tip).split()), "! ls | grep ^stray-"]
        script = f'git archive {tip} | tar -xC "$0" && cd "$0" && ' + " && ".join(gates)
        with tempfile.TemporaryDirectory() as copy:
            if subprocess.run(["sh", "-c", script, copy], cwd=scene.project.root).returncode:
                yield f"main pointed to {tip}, which is red"
    for old, new in pairwise(tips):
        if git("rev-list", f"{new}..{old}"):
            yield f"main dropped commits when it moved from {old} to {new}"


def landed_once(scene):
    in_git = Counter(scene.project.git("log", _TRAILERS, "main").split())
    in_ledger = Counter(event.task for event in scene.project.events("landed"))
    for task in scene.roles:
        if (in_git[task], in_ledger[task]) not in ((0, 0), (1, 1)):
            yield f"{task} has {in_git[task]} commits on main and {in_ledger[task]} landings"


def nothing_lost(scene):
    """Every line that an agent wrote is on the target, or under a ref if its unit did not land."""
    git, landed = scene.project.git, _landed(scene)
    for task in scene.roles:
        if task in landed:
            kept = git("show", f"main:{task}.work")
        else:
            kept = git("log", "-p", "--format=", "--glob=refs/*", "--", f"{task}.work")
        for attempt in scene.witnessed(f"{task}.work"):
            if attempt not in kept.replace("+", "").split():
                yield f"the work of {attempt} is not reachable"
    shared = git("show", "main:shared.txt").split()
    for task in landed:
        if scene.roles[task] == "conflicts" and task not in shared:
            yield f"the line of {task} has gone from shared.txt"


def no_process_left(scene, patience=5):
    deadline = time.monotonic() + patience  # the far ends of closed connections take a moment
    while (left := processes(scene)) and time.monotonic() < deadline:
        time.sleep(0.1)
    for process in left:
        yield f"still running: {process.info['cmdline']}"


def one_agent_each(scene):
    starts = (line.split()[0] for t in scene.roles for line in scene.witnessed(f"{t}.starts"))
    for attempt, agents in Counter(starts).items():
        if agents > 1:
            yield f"{attempt} had {agents} agents"
    yield from scene.witnessed("overlaps")
    events = scene.project.events()
    counts = Counter((event.task, event.attempt, event.kind) for event in events)
    for event in events:
        if event.kind == "dispatched":
            record = [counts[event.task, event.attempt, k] for k in ("dispatched", "finished")]
            if record != [1, 1]:
                yield f"{event.task}.{event.attempt} has {record} dispatches and finishes"


def all_that_can_land(scene):
    landed = _landed(scene)
    for task, role in scene.roles.items():
        if (task in landed) == (task in scene.hopeless):
            yield f"{task}, which {role}, {'landed' if task in landed else 'did not land'}"


def checkout_is_clean(scene):
    if changes := scene.project.git("status", "--porcelain", "--", ":!.flywheel", ":!flywheel.md"):
        yield f"the user's checkout has changes: {changes}"


def ledger_verifies(scene):
    result = scene.project.run("verify", "--all", "--log", code=None)
    if result.code:
        failed = (line for line in result.out.splitlines() if not line.startswith("PASS"))
        yield "\n".join([*failed, result.err])


CHECKS = (
    no_process_left,
    always_green,
    landed_once,
    nothing_lost,
    one_agent_each,
    all_that_can_land,
    checkout_is_clean,
    ledger_verifies,
)


def complaints(scene):
    """By the name of each check that fails."""
    return {check.__name__: found for check in CHECKS if (found := list(check(scene)))}


def processes(scene):
    """Whatever works in the scene's folder, or belongs to one of its jobs, on any host."""
    found, inside = [], f"{scene.folder}/"
    for process in psutil.process_iter(["cmdline"]):
        with suppress(psutil.Error, OSError):
            places = (process.cwd(), process.environ().get("FLYWHEEL_ATTEMPT", ""))
            if process.pid != os.getpid() and any(p.startswith(inside) for p in places):
                found.append(process)
    return found


def _landed(scene):
    return set(scene.project.git("log", _TRAILERS, "main").split())
