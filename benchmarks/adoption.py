"""A controller takes over 200 live attempts whose wave was killed."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks._harness import Contender, Failed, Sample, Scratch
from benchmarks.wave import BRIEF, repository

UNITS = [f"unit-{number:03}" for number in range(200)]
AGENT = """\
#!/bin/sh
[ "$1" = --version ] && { echo '2.1.358 (Claude Code)'; exit; }
echo '{"type":"system","subtype":"init","session_id":"session-'$$'"}'
exec sleep 600
"""


def contenders() -> list[Contender]:
    return [Contender("flywheel", adopt)]


def adopt(scratch: Scratch) -> Sample:
    """From the controller's start until it holds every attempt's lease."""
    repo = repository(scratch)
    (scratch.bin / "claude").unlink()
    (scratch.bin / "claude").write_text(AGENT)
    (scratch.bin / "claude").chmod(0o755)
    (repo / "briefs").mkdir()
    for unit in UNITS:
        (repo / "briefs" / f"{unit}.txt").write_text(BRIEF.format(unit=unit))
    scratch.run("flywheel", "init", cwd=repo)
    scratch.run("flywheel", "plan", "briefs/", cwd=repo)

    try:
        with started(scratch, repo, "run", "--all", "-j", str(len(UNITS))) as wave:
            wait_for_each(wave, " started ")
        start = time.perf_counter()
        with started(scratch, repo, "controller") as controller:
            wait_for_each(controller, " adopted")
            for unit in UNITS:
                lease = repo / ".flywheel/leases" / f"{unit}.r1.json"
                while json.loads(lease.read_text())["pid"] != controller.pid:
                    time.sleep(0.005)
            seconds, process = time.perf_counter() - start, psutil.Process(controller.pid)
            sample = Sample(
                seconds, process.memory_info().rss / 2**20, sum(process.cpu_times()[:4])
            )
        counts = json.loads(scratch.run("flywheel", "status", "--json", cwd=repo))["counts"]
    finally:
        scratch.run("flywheel", "suspend", "--stop", "--session", "bench", cwd=repo)
    if counts.get("running") != len(UNITS):
        raise Failed(f"not every attempt was still running: {counts}")
    return sample


@contextmanager
def started(scratch: Scratch, repo: Path, *words: str) -> Iterator["subprocess.Popen[str]"]:
    """A flywheel command, which is killed after the block."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(["flywheel", *words], cwd=repo, env=scratch.env, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_each(process: "subprocess.Popen[str]", news: str) -> None:
    left, line = set(UNITS), ""
    for line in process.stdout:
        if news in line:
            left.discard(line.split()[0])
        if not left:
            return
    raise Failed(f"flywheel ended early: {line}")
