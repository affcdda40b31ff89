"""100 one-file units at 16 slots, landed: through OpenSSH on loopback, and on this machine."""

import json
import sys

from benchmarks import wave
from benchmarks._harness import Contender, Sample, Scratch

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
    return [Contender("over SSH", over_ssh), Contender("local", wave.flywheel)]


def over_ssh(scratch: Scratch) -> Sample:
    from tests import sshd

    repo = wave.planned(scratch, wave.UNITS)
    with sshd.serving(scratch.path / "ssh", sshd.openssh, path=scratch.env["PATH"]) as server:
        (scratch.path / ".ssh").symlink_to(server.client_home / ".ssh")
        config = repo / ".flywheel/config.json"
        hosts = [{"name": "far", "ssh": server.direct_address, "slots": int(wave.JOBS)}]
        config.write_text(json.dumps(json.loads(config.read_text()) | {"hosts": hosts}))
        command = (sys.executable, "-c", COUNTING, "run", "--all", "--land")
        sample = scratch.time(*command, cwd=repo, online=True)
    wave.require_landed(scratch, repo, wave.UNITS)
    trips, units = int(sample.output.rpartition("round trips:")[2].split()[0]), len(wave.UNITS)
    cpu = sample.cpu_seconds / units * 1000
    print(f"  a unit over SSH: {trips / units:.1f} round trips, {cpu:.0f} ms of the lead's CPU")
    return sample
