"""A Dask cluster as a pool of machines that come and go; docs/hosts.md says how to start one.

A machine is a worker that offers `slots`. A task holds each slot, until about a minute after it
has neither an agent nor a lead. Everything else is a direct call, which Dask never repeats.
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
