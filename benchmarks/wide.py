"""Commands on a large input of each kind, and on a tenth of it (or only the kind in $WIDE)."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import wave
from benchmarks._harness import Contender, Sample, Scratch

ONE = ["unit-000"]
PASS = "inspect unit-000 --verdict pass --session lead"
BY_HAND = ("run unit-000 --worktree", "validate unit-000", PASS, "diff unit-000", "recover")
MORNING = ("status", "explain unit-000", "factory --once", "report", "verify --all --log", "clean")


def contenders() -> list[Contender]:
    kinds = {"files": (files, 50_000), "needs": (needs, 2000)}
    kinds |= {"changes": (changes, 5000), "megabytes": (megabytes, 500)}
    return [
        Contender(f"{size} {name}", partial(measure, size))
        for name, (measure, large) in kinds.items()
        if os.environ.get("WIDE", name) == name
        for size in (large // 10, large)
    ]


def files(size: int, scratch: Scratch) -> Sample:
    """One unit in a large repository."""
    return by_hand(scratch, wave.planned(scratch, ONE, files=size))


def changes(size: int, scratch: Scratch) -> Sample:
    """One unit that adds many files."""
    scratch.env["FAKE_CLAUDE_ALSO"] = (
        f"mkdir made; for n in $(seq {size}); do echo $n >made/$n; done"
    )
    return by_hand(scratch, planned(scratch, ONE, lambda number: "owns: made/ (new)\n"))


def megabytes(size: int, scratch: Scratch) -> Sample:
    """One unit whose gate prints a great deal."""
    gate = f"gate: yes 'tests/test_sample.py::test_one PASSED' | head -c {size}000000\n"
    return by_hand(scratch, planned(scratch, ONE, lambda number: gate))


def needs(size: int, scratch: Scratch) -> Sample:
    """A graph in layers of fifty, in which each unit needs two of the layer before."""
    units = [f"unit-{number:03}" for number in range(size)]

    def header(number: int) -> str:
        layer = units[number // 50 * 50 - 50 : number // 50 * 50] if number >= 50 else []
        return f"needs: {layer[number % 50]}, {layer[number * 7 % 50]}\n" if layer else ""

    repo = planned(scratch, units, header)
    commands = ("plan briefs", "run --all --dry-run", "next", "run --all -j 16 --land", *MORNING)
    sample = each(scratch, repo, commands)
    wave.require_landed(scratch, repo, units)
    return sample


def planned(scratch: Scratch, units: list[str], header: Callable[[int], str]) -> Path:
    repo = wave.planned(scratch, units)
    for number, unit in enumerate(units):
        brief = repo / "briefs" / f"{unit}.txt"
        brief.write_text(header(number) + brief.read_text().replace("needs: none\n", ""))
    scratch.run("flywheel", "plan", "briefs", cwd=repo)
    return repo


def by_hand(scratch: Scratch, repo: Path) -> Sample:
    commands = ("lint briefs/unit-000.txt", *BY_HAND, "land unit-000 --merge", *MORNING)
    sample = each(scratch, repo, commands)
    wave.require_landed(scratch, repo, ONE)
    return sample


def each(scratch: Scratch, repo: Path, commands: tuple[str, ...]) -> Sample:
    samples = [scratch.time("flywheel", *command.split(), cwd=repo) for command in commands]
    for command, sample in zip(commands, samples, strict=True):
        costs = f"{sample.seconds:7.2f} s{sample.cpu_seconds:7.2f} s of CPU{sample.peak_mb:5.0f} MB"
        print(f"    {command[:24]:<24}{costs}")
    print(flush=True)
    return Sample(sum(s.seconds for s in samples), max(s.peak_mb for s in samples))
