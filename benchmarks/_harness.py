"""Time contenders in turn, and compare their medians."""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(__file__).parents[1] / ".cache"


class Failed(Exception):
    """A contender could not run, or did not do the work."""


@dataclass(frozen=True)
class Sample:
    seconds: float
    peak_mb: float  # of the largest single process; never below ours, which a child inherits
    cpu_seconds: float = 0
    output: str = ""


class Scratch:
    """A throwaway folder and HOME, with `bin` first on PATH and then the installed flywheel."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.bin = path / "bin"
        self.bin.mkdir()
        (path / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.invalid\n")
        folders = [str(self.bin), str(Path(sys.executable).parent), *os.get_exec_path()]
        self.env = {
            "HOME": str(path),
            "XDG_STATE_HOME": str(path / "state"),
            "PATH": os.pathsep.join(folders),
        }

    def run(self, *argv: str | Path, cwd: Path) -> str:
        """Run a command off the clock, and return its output."""
        done = subprocess.run(argv, cwd=cwd, env=self.env, input="", capture_output=True, text=True)
        _require_success(argv, done.returncode, done.stdout + done.stderr)
        return done.stdout

    def time(self, *argv: str | Path, cwd: Path, online: bool = False) -> Sample:
        """Run a command on the clock, with no network unless it needs this machine's servers."""
        offline = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
        offline = [] if online else offline
        with tempfile.TemporaryFile() as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            start = time.perf_counter()
            process = subprocess.Popen([*offline, *argv], cwd=cwd, env=self.env, **streams)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
            log.seek(0)
            output = log.read().decode(errors="replace")
        _require_success(argv, process.returncode, output)
        return Sample(seconds, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime, output)


@dataclass(frozen=True)
class Contender:
    """`measure` sets up, times the work, and raises `Failed` unless it was really done."""

    name: str
    measure: Callable[[Scratch], Sample]


def compare(contenders: Sequence[Contender], *, rounds: int) -> None:
    """Print each contender's median, and how the first compares with it.

    Rounds are interleaved because a machine's speed drifts. A contender that fails drops out;
    the others are still reported, and then `Failed` is raised.
    """
    samples: dict[Contender, list[Sample]] = {contender: [] for contender in contenders}
    failures = []
    for _ in range(rounds):
        for contender in list(samples):
            with tempfile.TemporaryDirectory(prefix="flywheel-bench.") as folder:
                try:
                    samples[contender].append(contender.measure(Scratch(Path(folder))))
                except (Failed, OSError) as failure:
                    failures.append(f"{contender.name} failed: {failure}")
                    del samples[contender]

    ours = contenders[0]
    medians = {who: statistics.median(run.seconds for run in runs) for who, runs in samples.items()}
    for contender, runs in samples.items():
        times = [run.seconds for run in runs]
        row = f"  {contender.name:<14}{medians[contender]:7.2f} s"
        row += f"  ({min(times):.2f} to {max(times):.2f})"
        row += f"  peak RSS {max(run.peak_mb for run in runs):4.0f} MB"
        if contender is not ours and ours in medians:
            row += f"  {ours.name} is {medians[contender] / medians[ours]:.2f} times as fast"
        print(row, flush=True)
    if failures:
        raise Failed("\n".join(failures))


def npm_package(name: str, version: str) -> Path:
    """The folder of an npm package, installed under .cache the first time."""
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefix"]
    prefix = _installed(f"{name}-{version}", "npm", "install", f"{name}@{version}", *flags)
    return prefix / "node_modules" / name


def pip_package(name: str, version: str) -> Path:
    """The folder to import a Python package from, installed under .cache the first time."""
    pip = [sys.executable, "-m", "pip"]
    return _installed(f"{name}-{version}", *pip, "install", f"{name}=={version}", "--target")


def _installed(folder: str, *install: str) -> Path:
    """`install` is a command that takes the place to install in as its last argument."""
    prefix = CACHE / folder
    if not (prefix / "installed").exists():
        prefix.mkdir(parents=True, exist_ok=True)
        argv = [*install, str(prefix)]
        done = subprocess.run(argv, capture_output=True, text=True)
        _require_success(argv, done.returncode, done.stderr)
        (prefix / "installed").touch()
    return prefix


def _require_success(argv: Sequence[str | Path], status: int, output: str) -> None:
    if status:
        raise Failed(f"{shlex.join(map(str, argv))} exited {status}:\n{output[-2000:]}")
