"""100 one-file units, 16 at once, landed; only flywheel gates them and keeps a record."""

import json
import platform
from pathlib import Path

from benchmarks._harness import Contender, Failed, Sample, Scratch, npm_package

HERE = Path(__file__).parent
UNITS = [f"unit-{number:03}" for number in range(100)]
JOBS = "16"
TARGET = "work"

BRIEF = """\
owns: {unit}.txt (new)
needs: none
gate: test -s {unit}.txt

# TASK: Create {unit}.txt

## Checks

The file is not empty.
"""


def contenders() -> list[Contender]:
    return [
        Contender("flywheel", flywheel),
        Contender("Ralphy 4.7.2", ralphy),
        Contender("plain git", plain_git),
    ]


def flywheel(scratch: Scratch) -> Sample:
    repo = repository(scratch)
    (repo / "briefs").mkdir()
    for unit in UNITS:
        (repo / "briefs" / f"{unit}.txt").write_text(BRIEF.format(unit=unit))
    scratch.run("flywheel", "init", "--gate", "test -s README.md", cwd=repo)
    scratch.run("flywheel", "plan", "briefs/", cwd=repo)
    return land(scratch, repo, "flywheel", "run", "--all", "-j", JOBS, "--land")


def ralphy(scratch: Scratch) -> Sample:
    processor = "arm64" if platform.machine() == "aarch64" else "x64"
    program = npm_package("ralphy-cli", "4.7.2") / "dist" / f"ralphy-linux-{processor}"
    repo = repository(scratch)
    tasks = [{"title": f"Create {u}.txt", "completed": False, "parallel_group": 1} for u in UNITS]
    (repo / "tasks.yaml").write_text(json.dumps({"tasks": tasks}))  # JSON is YAML
    scratch.env["FAKE_CLAUDE_COMMITS"] = "1"
    flags = ["--claude", "--yaml", "tasks.yaml", "--base-branch", TARGET, "--fast", "--no-browser"]
    return land(scratch, repo, program, *flags, "--parallel", "--max-parallel", JOBS)


def plain_git(scratch: Scratch) -> Sample:
    repo = repository(scratch)
    scratch.env["FAKE_CLAUDE_COMMITS"] = "1"
    return land(scratch, repo, "sh", HERE / "plain_git.sh", scratch.path / "trees", JOBS, *UNITS)


def repository(scratch: Scratch) -> Path:
    """A repository of one file, with the fake claude on PATH."""
    (scratch.bin / "claude").symlink_to(HERE / "fake_claude.sh")
    repo = scratch.path / "repo"
    repo.mkdir()
    (repo / "README.md").write_text("# bench\n")
    scratch.run("git", "init", "-q", "-b", TARGET, cwd=repo)
    scratch.run("git", "add", ".", cwd=repo)
    scratch.run("git", "commit", "-qm", "Start", cwd=repo)
    return repo


def land(scratch: Scratch, repo: Path, *argv: str | Path) -> Sample:
    """Time a command, and believe only the target branch about what it did."""
    sample = scratch.time(*argv, cwd=repo)
    landed = scratch.run("git", "ls-tree", "--name-only", TARGET, cwd=repo).split()
    if missing := [unit for unit in UNITS if f"{unit}.txt" not in landed]:
        raise Failed(f"{len(missing)} of {len(UNITS)} units did not land, {missing[0]} first")
    return sample
