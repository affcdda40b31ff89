"""A Dask cluster as a pool of machines that come and go.

Starting a pool. The lead and every worker need the same version of flywheel with its `cluster`
extra (`pip install '.[cluster]'`), and the same Python. Workers also need git and the agent's CLI,
logged in. Each offers a resource called `slots`:

    dask scheduler --host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0
    dask worker tcp://127.0.0.1:8786 --name one --resources slots=4 --no-nanny \\
        --host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0

    "hosts": [{"name": "pool", "dask": "tcp://127.0.0.1:8786"}]

Whoever can reach a scheduler can run code on its workers; on loopback that is every user of the
machine. One that is not on loopback is refused without TLS. All three ends then have a
certificate from one authority of your own (Dask checks the authority, not the host's name):

    dask scheduler --protocol tls --tls-ca-file ca.pem --tls-cert scheduler.pem \\
        --no-dashboard --dashboard-address 127.0.0.1:0
    dask worker tls://scheduler:8786 --resources slots=4 --no-nanny --tls-ca-file ca.pem \\
        --tls-cert worker.pem --no-dashboard --dashboard-address 127.0.0.1:0

    "hosts": [{"name": "pool", "dask": "tls://scheduler:8786"}]
    export DASK_DISTRIBUTED__COMM__TLS__CA_FILE=ca.pem
    export DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT=lead.pem  # with its key, or set ...__KEY

- A machine is one worker, which the ledger calls `pool/NAME` (its address, if it has no name).
  Run one on each machine. Workers that offer no `slots` are left alone.
- Agents and gates inherit the worker's environment, to which a nanny would add `PYTHONHASHSEED` and
  `OMP_NUM_THREADS`. They run as its user, so they can read its certificate.
- The pool takes as many agents as its workers offer slots. If the entry has `slots`, flywheel asks
  for that many instead, and the requests that wait make an adaptive cluster grow.
- A Dask task holds each slot and does nothing else. The agent is started by a direct call to that
  worker, which Dask never repeats, so a task that it runs again cannot start a second agent.
- Agents outlive the lead, and keep their slots. A slot with neither an agent nor a lead is free
  again after about a minute.
- Agents do not outlive their worker: nothing could follow them, and their units start again
  elsewhere. Workers stop when they lose their scheduler, so restarting it ends every agent.
"""

import ipaddress
from contextlib import AbstractAsyncContextManager
from urllib.parse import urlsplit

from flywheel import config
from flywheel.errors import FlywheelError
from flywheel.runtime._hosts import HostGroup


def open_dask(settings: config.Host) -> AbstractAsyncContextManager[HostGroup]:
    """Raises `FlywheelError` for an unsafe address or a missing extra, before any connection."""
    address = _checked_address(settings)
    try:
        from flywheel.runtime._dask._pool import open_pool
    except ModuleNotFoundError as error:
        raise FlywheelError(
            f"host {settings.name} is a Dask pool, and {error.name} is not installed",
            fix="install flywheel with its extra; in its checkout: pipx install -f '.[cluster]'",
        ) from error
    return open_pool(settings, address)


def _checked_address(settings: config.Host) -> str:
    address = settings.dask if "://" in settings.dask else f"tcp://{settings.dask}"
    try:
        parts = urlsplit(address)
        # Dask parses the address itself, so allow nothing that the two could read differently.
        plain = parts.port and address == f"{parts.scheme}://{parts.netloc}" and "@" not in address
    except ValueError:
        plain = False
    if not plain or parts.scheme not in ("tcp", "tls") or not parts.hostname:
        raise FlywheelError(
            f"host {settings.name}: {settings.dask!r} is not a scheduler's address",
            fix="write it as tls://HOST:PORT, or tcp://127.0.0.1:PORT",
        )
    if parts.scheme == "tcp" and not _is_loopback(parts.hostname):
        raise FlywheelError(
            f"host {settings.name}: {address} is not on loopback and has no TLS, so anyone on "
            "the way could read your code and secrets, and run commands on the workers",
            fix=f"give the cluster certificates, and write tls://{parts.netloc}",
        )
    return address


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
