"""Logging in to a machine, and saying why that failed."""

import asyncio
import re
import shlex
from typing import Any, NamedTuple

import asyncssh

from flywheel.errors import FlywheelError
from flywheel.runtime._hosts import Unreachable

_ADDRESS = re.compile(r"(?:ssh://)?(?:(\S+)@)?(?:\[([\w:.%]+)\]|(\w[\w.-]*))(?::(\d{1,5}))?")
_CONNECT_TIMEOUT = 20
_KEEPALIVE_INTERVAL = 10


class Address(NamedTuple):
    """What is left out comes from `~/.ssh/config`."""

    name: str
    user: str
    host: str
    port: int

    @classmethod
    def parse(cls, name: str, text: str) -> "Address":
        match = _ADDRESS.fullmatch(text)
        if not match or int(match[4] or 0) > 65535:
            raise FlywheelError(
                f"host {name}: {text!r} is not an SSH address",
                fix='write "ssh" as [USER@]HOST[:PORT], and put other settings in ~/.ssh/config',
            )
        return cls(name, match[1] or "", match[2] or match[3], int(match[4] or 0))

    @property
    def command(self) -> str:
        """How the user would log in."""
        port = ["-p", str(self.port)] if self.port else []
        return shlex.join(["ssh", *port, f"{self.user}@{self.host}" if self.user else self.host])

    def unreachable(self, cause: object) -> Unreachable:
        return Unreachable(
            f"host {self.name} cannot be reached: {str(cause) or 'no answer'}",
            fix=f"see whether `{self.command}` works",
        )


async def connect(address: Address) -> asyncssh.SSHClientConnection:
    """Raises `Unreachable` when trying again may help. A host that refuses us is not gone."""
    where: dict[str, Any] = {
        "host": address.host,
        "port": address.port or (),
        "username": address.user or (),
    }
    try:
        theirs = await asyncio.to_thread(asyncssh.SSHClientConnectionOptions, config=(), **where)
        ciphers = [name.decode() for name in theirs.encryption_algs]
        return await asyncssh.connect(
            **where,
            # asyncssh would take `UserKnownHostsFile none` as leave to trust any key.
            known_hosts=([], [], []) if theirs.known_hosts is None else (),
            connect_timeout=theirs.connect_timeout or _CONNECT_TIMEOUT,
            keepalive_interval=theirs.keepalive_interval or _KEEPALIVE_INTERVAL,
            # Of the ciphers that the user allows, asyncssh is much the quickest with these.
            encryption_algs=sorted(ciphers, key=lambda name: "gcm" not in name),
            send_env=[],  # whatever `SendEnv` says, only `needs-env` travels
            agent_forwarding=False,
            x11_forwarding=False,
            request_pty=False,
        )
    except asyncssh.HostKeyNotVerifiable as error:
        known_as = theirs.host_key_alias or theirs.host
        entry = known_as if theirs.port == 22 else f"[{known_as}]:{theirs.port}"
        raise FlywheelError(
            f"host {address.name}: its host key is not in known_hosts, or has changed",
            fix=f"run `{address.command}` and check the fingerprint before you accept it; if the"
            f" key was changed on purpose, first run `ssh-keygen -R {shlex.quote(entry)}`",
        ) from error
    except asyncssh.PermissionDenied as error:
        raise FlywheelError(
            f"host {address.name} accepts none of your keys for user {theirs.username}",
            fix=f"make `{address.command}` work without a prompt: `ssh-add` loads a key that has a"
            " passphrase, and `ssh-copy-id` installs one",
        ) from error
    except (ValueError, FileNotFoundError) as error:  # of the config, a key or known_hosts
        raise FlywheelError(
            f"host {address.name}: the SSH settings cannot be used: {error}",
            fix="correct that in ~/.ssh",
        ) from error
    except (asyncssh.Error, OSError) as error:
        raise address.unreachable(error) from error
