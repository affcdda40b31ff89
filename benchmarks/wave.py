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


def flywheel(scratch: Scratch, *, units: list[str] = UNITS, jobs: str = JOBS, **repo) -> Sample:
    command = ("flywheel", "run", "--all", "-j", jobs, "--land")
    return land(scratch, planned(scratch, units, **repo), *command, units=units)


def planned(scratch: Scratch, units: list[str], *, files: int = 0, shared_gate: str = "") -> Path:
    """A repository with `units` planned. `shared_gate` is the project's and every unit's too."""
    repo = repository(scratch, files)
    (repo / "briefs").mkdir()
    for unit in units:
        own = f"gate: {shared_gate}\n" if shared_gate else ""
        (repo / "briefs" / f"{unit}.txt").write_text(own + BRIEF.format(unit=unit))
    scratch.run("flywheel", "init", "--gate", shared_gate or "test -s README.md", cwd=repo)
    scratch.run("flywheel", "plan", "briefs/", cwd=repo)
    return repo


def ralphy(scratch: Scratch) -> Sample:
    processor = "arm64" if platform.machine() == "aarch64" else "x64"
    program = npm_package("ralphy-cli", "4.7.2") / "dist" / f"ralphy-linux-{processor}"
    repo = repository(scratch)
    tasks = [{"title": f"Create {u}.txt", "completed": False, "parallel_group": 1} for u in UNITS]
    (repo / "tasks.yaml").write_text(json.dumps({"tasks": tasks}))  # JSON is YAML
    scratch.run("git", "add", "tasks.yaml", cwd=repo)  # or Ralphy may stash it, and then miss it
    scratch.run("git", "commit", "-qm", "List the tasks", cwd=repo)
    scratch.env["FAKE_CLAUDE_COMMITS"] = "1"
    flags = ["--claude", "--yaml", "tasks.yaml", "--base-branch", TARGET, "--fast", "--no-browser"]
    command = (program, *flags, "--parallel", "--max-parallel", JOBS)
    # It loses some tasks in some runs. It is let off those, which only makes it faster.
    sample = scratch.time("sh", "-c", '"$@" || :', "sh", *command, cwd=repo)
    if lost := unlanded(scratch, repo, UNITS):
        if len(lost) > len(UNITS) // 4:
            raise Failed(f"it lost {len(lost)} units:\n{sample.output[-2000:]}")
        print(f"  Ralphy lost {len(lost)} units", flush=True)
    return sample


def plain_git(
    scratch: Scratch, *, units: list[str] = UNITS, jobs: str = JOBS, files: int = 0
) -> Sample:
    repo = repository(scratch, files)
    scratch.env["FAKE_CLAUDE_COMMITS"] = "1"
    script = ("sh", HERE / "plain_git.sh", scratch.path / "trees", jobs, *units)
    return land(scratch, repo, *script, units=units)


def repository(scratch: Scratch, files: int = 0) -> Path:
    """A repository of a README and `files` modules, with the fake claude on PATH."""
    (scratch.bin / "claude").symlink_to(HERE / "fake_claude.sh")
    repo = scratch.path / "repo"
    repo.mkdir()
    (repo / "README.md").write_text("# bench\n")
    for number in range(files):
        module = repo / f"src/package{number // 50}/module{number}.py"
        module.parent.mkdir(parents=True, exist_ok=True)
        module.write_text(f"value = {number}\n" * 100)
    scratch.run("git", "init", "-q", "-b", TARGET, cwd=repo)
    scratch.run("git", "add", ".", cwd=repo)
    scratch.run("git", "commit", "-qm", "Start", cwd=repo)
    return repo


def land(scratch: Scratch, repo: Path, *argv: str | Path, units: list[str] = UNITS) -> Sample:
    sample = scratch.time(*argv, cwd=repo)
    require_landed(scratch, repo, units)
    return sample


def require_landed(scratch: Scratch, repo: Path, units: list[str]) -> None:
    if missing := unlanded(scratch, repo, units):
        raise Failed(f"{len(missing)} of {len(units)} units did not land, {missing[0]} first")


def unlanded(scratch: Scratch, repo: Path, units: list[str]) -> list[str]:
    """Believe only the target branch about what a command did."""
    landed = set(scratch.run("git", "ls-tree", "--name-only", TARGET, cwd=repo).split())
    return [unit for unit in units if f"{unit}.txt" not in landed]
