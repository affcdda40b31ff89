"""CPU time in 100 s (so, % of a core) with 1,000 idle agents and 256 open files; then all land."""

import os
import subprocess
import time

import psutil

from benchmarks import wave
from benchmarks._harness import Contender, Failed, Sample, Scratch

UNITS = [f"unit-{number:04}" for number in range(int(os.environ.get("AGENTS", 1000)))]
SETTLING, WINDOW = 20, 30  # seconds


def contenders() -> list[Contender]:
    return [Contender("flywheel", idle)]


def idle(scratch: Scratch) -> Sample:
    repo, fifo = wave.planned(scratch, UNITS), scratch.path / "go"
    os.mkfifo(fifo)
    script = f"ulimit -n 256; exec flywheel run --all --land -j {len(UNITS)} >../output 2>&1"
    env = scratch.env | {"FAKE_CLAUDE_WAITS": str(fifo)}
    began = time.monotonic()
    with subprocess.Popen(["sh", "-c", script], cwd=repo, env=env) as process:
        try:
            while (repo / ".flywheel/events.jsonl").read_text().count('"started"') < len(UNITS):
                if process.poll() is not None:
                    raise Failed((scratch.path / "output").read_text()[-2000:])
                time.sleep(1)
            starting = time.monotonic() - began
            time.sleep(SETTLING)
            flywheel = psutil.Process(process.pid)
            before = sum(flywheel.cpu_times()[:4])
            time.sleep(WINDOW)
            busy = sum(flywheel.cpu_times()[:4]) - before
            print(f"  {flywheel.memory_info().rss >> 20} MB while they idle")
        except BaseException:
            process.terminate()
            raise
        began = time.monotonic()
        with fifo.open("w"):
            *_, usage = os.wait4(process.pid, 0)
    wave.require_landed(scratch, repo, UNITS)
    print(f"  started in {starting:.0f} s, landed in {time.monotonic() - began:.0f} s", flush=True)
    return Sample(busy * 100 / WINDOW, usage.ru_maxrss / 1024)
