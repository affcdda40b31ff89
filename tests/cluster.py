"""A real Dask cluster on loopback: a scheduler and workers, each a process of its own.

Each worker has its own home folder, as a machine would. Tests that use these are marked `real`.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import asynccontextmanager, contextmanager

import pytest

from flywheel import config
from flywheel.runtime import open_group

# Dask's own command line. It can look for its address by aiming a socket at a public one, so any
# address but loopback ends the process before the system call is made.
_DASK = """
import os, sys

def only_loopback(event, args):
    if event in ("socket.bind", "socket.connect", "socket.sendto") and type(args[1]) is tuple:
        host = args[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0]
    else:
        return
    if host not in ("127.0.0.1", "::1"):
        print(f"NOT LOOPBACK: {event} {host!r}", file=sys.stderr, flush=True)
        os._exit(1)

sys.addaudithook(only_loopback)
from dask.__main__ import main
main()
"""
_ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    def __init__(self, folder, options=()):
        self.folder, self._options = folder, options
        self.address = ""
        self.processes = {}

    @property
    def entry(self):
        """The entry of the config's `hosts`. Its machines are called `pool/WORKER`."""
        return {"name": "pool", "dask": self.address}

    def open(self, **fields):
        return open_group(config.Host(**self.entry | fields))

    def start_scheduler(self):
        """Start it; after a kill, on the port that it had."""
        file = self.folder / "scheduler.json"
        file.unlink(missing_ok=True)
        port = self.address.rpartition(":")[2] or "0"
        self._start("scheduler", ["scheduler", "--port", port, "--scheduler-file", file], {})
        self._wait_for("scheduler", lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def add_worker(self, name, slots=2, env=None):
        """Return once it has joined. `env` adds to the environment that its jobs inherit."""
        argv = ["worker", self.address, "--name", name, "--no-nanny", "--nthreads", "1"]
        argv += ["--resources", f"slots={slots}"] if slots else []
        self._start(name, [*argv, "--local-directory", self.home(name)], env or {})
        self._wait_for(name, lambda: "Registered to" in self.log(name))

    def kill(self, name):
        """SIGKILL a worker, or `scheduler`."""
        process = self.processes.pop(name)
        process.kill()
        process.wait()
        assert "NOT LOOPBACK" not in self.log(name)

    def home(self, name):
        return self.folder / name

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def _start(self, name, argv, env):
        self.home(name).mkdir(parents=True, exist_ok=True)
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                [sys.executable, "-c", _DASK, *argv, *_ON_LOOPBACK, *self._options],
                cwd=self.home(name),
                env=os.environ | {"HOME": str(self.home(name))} | env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _wait_for(self, name, ready):
        while not ready():
            assert self.processes[name].poll() is None, self.log(name)
            time.sleep(0.05)


@contextmanager
def running_cluster(folder, *options):
    """A scheduler with no workers yet. `options` go to it and to every worker."""
    cluster = Cluster(folder, options)
    try:
        cluster.start_scheduler()
        yield cluster
    finally:
        logs = [cluster.folder / f"{name}.log" for name in cluster.processes]
        for process in cluster.processes.values():
            process.kill()
            process.wait()
        assert not [log for log in logs if "NOT LOOPBACK" in log.read_text()]


@pytest.fixture
def cluster(tmp_path_factory):
    """A scheduler of the test's own; call `add_worker`."""
    with running_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    """Workers `one` and `two`, with two slots each, for tests that kill nothing."""
    with running_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.add_worker("one")
        cluster.add_worker("two")
        yield cluster


@pytest.fixture
def dask_machine(shared_cluster):
    @asynccontextmanager
    async def connect():
        async with shared_cluster.open() as pool:
            yield pool.machine("pool/one")

    return connect
