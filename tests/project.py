"""A real repository, driven as a user would drive it."""

import io
import json
import subprocess
import sys
import time
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass

import psutil

from flywheel.cli import main
from flywheel.ledger import Reader
from flywheel.testing import ScriptedAgent


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def write(path, content="x\n"):
    """The scripted agent's step that writes a file."""
    return {"write": path, "content": content}


def runs(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def eventually(condition, patience=120):
    """Wait for another process to get somewhere. `patience` only keeps a failure from hanging."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


class Project:
    def __init__(self, scratch):
        self.scratch = scratch  # for files outside the repository
        self.root = scratch / "repo"
        self.home = self.root / ".flywheel"
        self.agent = ScriptedAgent(scratch / "agent")
        self._spawned = []

    @classmethod
    def create(cls, scratch):
        project = cls(scratch)
        project.root.mkdir()
        project.git("init", "-q", "-b", "main", "--template=")
        with (project.root / ".git/config").open("a") as config:
            config.write("[user]\n\tname = Ada\n\temail = ada@example.com\n")
        project.commit({"README.md": "# sample\n"})
        project.configure(version=1, workers=[project.agent.worker()])
        project.run("init")
        return project

    def close(self):
        for process in self._spawned:
            with process:
                process.kill()
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()

    def run(self, *args, code=0, cwd=None):
        """Run a flywheel command in this process, and check its exit code unless that is None."""
        streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
        with chdir(cwd or self.root), redirect_stdout(streams[0]), redirect_stderr(streams[1]):
            returned = main([str(arg) for arg in args])
        result = Result(returned, *(stream.buffer.getvalue().decode() for stream in streams))
        assert code in (None, returned), f"exit {returned}\n{result.out}\n{result.err}"
        return result

    def refused(self, rule, *args, code=6):
        """Run a command that must fail, by `rule` unless that is "", and return its complaint.

        It may change no ref, and record nothing but a dispatch's refusal.
        """
        events, refs = self.events(), self.git("for-each-ref")
        err = self.run(*args, code=code).err
        assert not rule or (f"(rule {rule})" in err and "fix:" in err), err
        is_recorded = args[0] == "run" and rule not in ("", "suspended")
        added = [(event.kind, event.rule) for event in self.events()[len(events) :]]
        assert added == [("dispatch_refused", rule)] * is_recorded
        assert self.git("for-each-ref") == refs
        return err

    def spawn(self, *args, **options):
        """Start a flywheel command as a process of its own, to be signalled or raced."""
        process = subprocess.Popen(
            [sys.executable, "-m", "flywheel", *map(str, args)],
            **{"cwd": self.root, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | options,
            text=True,
        )
        self._spawned.append(process)
        return process

    def git(self, *args, cwd=None):
        done = subprocess.run(["git", *args], cwd=cwd or self.root, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(content)

    def commit(self, files, message="Change files"):
        self.write(files)
        self.git("add", "--", *files)
        self.git("commit", "-q", "-m", message)

    def configure(self, **sections):
        """Replace top-level keys of the config."""
        path = self.home / "config.json"
        old = json.loads(path.read_text()) if path.exists() else {}
        self.write({path: json.dumps(old | sections)})

    def brief(self, task, *turns, owns=None, gate="true", needs="none", header=""):
        """Write a brief whose agent plays `turns`. By default it owns, and writes, `<task>.txt`."""
        script = self.agent.script(*turns or [write(f"{task}.txt")])
        gates = [gate] if isinstance(gate, str) else gate or []
        lines = [f"owns: {owns or f'{task}.txt (new)'}", f"needs: {needs}"]
        lines += [*(f"gate: {command}" for command in gates), *filter(None, [header])]
        path = self.home / "briefs" / f"{task}.txt"
        path.write_text("\n".join(lines) + f"\n\n# TASK: Do {task}\n\n## Checks\n\n{script}\n")
        return path

    def unit(self, task, *turns, **header):
        """Write a brief and plan it."""
        self.run("plan", self.brief(task, *turns, **header))

    def passed(self, task, *turns, worktree=True, flags=(), **header):
        """Plan a unit, run it with `flags`, validate it and give it the lead's pass."""
        checks_in = [{"say": "PLAN order: write", **write(f"{task}.txt")}]  # so raises no signal
        self.unit(task, *turns or [checks_in], **header)
        self.run("run", task, *flags, *["--worktree"] * worktree)
        self.run("validate", task)
        self.run("inspect", task, "--verdict", "pass", "--session", "lead")

    @property
    def state(self):
        return Reader(self.home, cache=False).state

    def status(self, task):
        return self.state.unit(task).status

    def events(self, kind=None, task=None):
        events = Reader(self.home, cache=False).events()
        return [e for e in events if kind in (None, e.kind) and task in (None, e.task)]

    def tree(self, task):
        """The working tree of the unit's latest attempt."""
        return self.root / self.state.unit(task).workdir

    def files(self, ref="main"):
        return self.git("ls-tree", "-r", "--name-only", ref).split("\n")

    def processes(self):
        """What still runs of the agents and gates that this project started."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.environ().get("FLYWHEEL_ATTEMPT", "").startswith(f"{self.home}/"):
                    found.append(process)
        return found

    def verify(self):
        self.run("verify", "--all", "--log")
