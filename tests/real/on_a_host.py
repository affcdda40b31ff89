"""Run a command while a host of one kind is up, with its entry of `hosts` in $HOSTS.

python -m tests.real.on_a_host ssh|dask FOLDER COMMAND...
"""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests import cluster, sshd


@contextmanager
def ssh(folder):
    with sshd.serving(folder, sshd.openssh) as server:
        os.environ["HOME"] = str(server.client_home)
        yield {"name": "far", "ssh": server.direct_address, "slots": 4}


@contextmanager
def dask(folder):
    with cluster.running_cluster(folder) as pool:
        pool.add_worker("one")
        pool.add_worker("two")
        yield pool.entry


if __name__ == "__main__":
    kind, folder, *command = sys.argv[1:]
    with {"ssh": ssh, "dask": dask}[kind](Path(folder)) as entry:
        status = subprocess.call(command, env=os.environ | {"HOSTS": json.dumps([entry])})
    sys.exit(status)
