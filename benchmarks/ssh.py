"""100 one-file units at 16 slots, landed: through OpenSSH and Dask on loopback, and locally."""

import json
import sys

import psutil

from benchmarks import wave
from benchmarks._harness import Contender, Sample, Scratch
from tests import sshd
from tests.cluster import running_cluster

# flywheel, which says at its end how many replies it waited for from the far shells.
COUNTING = """
import atexit, sys
from flywheel.cli import main
from flywheel.runtime.ssh._shell import Shell

take, replies = Shell._take, []
def counted(shell, buffer):
    replies.append(buffer is shell._output)
    return take(shell, buffer)
Shell._take = counted
atexit.register(lambda: print("round trips:", sum(replies)))
sys.exit(main(sys.argv[1:]))
"""


def contenders() -> list[Contender]:
    return [
        Contender("over SSH", over_ssh),
        Contender("through Dask", through_dask),
        Contender("local", lambda scratch: _shown("local", wave.flywheel(scratch))),
    ]


def over_ssh(scratch: Scratch) -> Sample:
    with sshd.serving(scratch.path / "ssh", sshd.openssh, path=scratch.env["PATH"]) as server:
        (scratch.path / ".ssh").symlink_to(server.client_home / ".ssh")
        host = {"name": "far", "ssh": server.direct_address, "slots": int(wave.JOBS)}
        sample = _land_through(scratch, host, sys.executable, "-c", COUNTING)
    trips = int(sample.output.rpartition("round trips:")[2].split()[0])
    print(f"  over SSH: {trips / len(wave.UNITS):.1f} round trips a unit")
    return _shown("over SSH", sample)


def through_dask(scratch: Scratch) -> Sample:
    with running_cluster(scratch.path / "dask") as cluster:
        cluster.add_worker("one", slots=int(wave.JOBS), env={"PATH": scratch.env["PATH"]})
        scheduler = psutil.Process(cluster.processes["scheduler"].pid)
        before = sum(scheduler.cpu_times()[:2])
        sample = _land_through(scratch, cluster.entry, "flywheel")
        spent = sum(scheduler.cpu_times()[:2]) - before
    print(f"  through Dask: {_per_unit(spent)} of the scheduler's CPU a unit")
    return _shown("through Dask", sample)


def _land_through(scratch: Scratch, host: dict, *flywheel: str) -> Sample:
    repo = wave.planned(scratch, wave.UNITS)
    scratch.run("flywheel", "config", "set", "hosts", json.dumps([host]), cwd=repo)
    sample = scratch.time(*flywheel, "run", "--all", "--land", cwd=repo, online=True)
    wave.require_landed(scratch, repo, wave.UNITS)
    return sample


def _shown(name: str, sample: Sample) -> Sample:
    print(f"  {name}: {_per_unit(sample.cpu_seconds)} of the lead's CPU a unit")
    return sample


def _per_unit(seconds: float) -> str:
    return f"{seconds / len(wave.UNITS) * 1000:.0f} ms"
