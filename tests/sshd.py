"""SSH servers on loopback for tests, with keys, config and homes of their own.

    def test_it(ssh_server):   # asyncssh's server; `sshd` is OpenSSH's, for tests marked `real`
        hosts = [{"name": "far", "ssh": ssh_server.address, "slots": 4}]
        ssh_server.relay.cut()

Both fixtures point HOME at a folder whose `.ssh` knows the server. The far side has this
process's PATH, `server.home` as its HOME, and nothing else of this environment.
"""

import asyncio
import getpass
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import asyncssh
import pytest
from anyio.from_thread import start_blocking_portal

from flywheel import config
from flywheel.runtime import open_group

LOOPBACK = "127.0.0.1"


class Relay:
    """A loopback port that forwards to another, until a test says otherwise."""

    def __init__(self, target):
        self._target = target
        self._listener = socket.create_server((LOOPBACK, 0))
        self.port = self._listener.getsockname()[1]
        self.connections = 0  # that were ever forwarded
        self.sent = self.received = 0  # bytes, as the client sees them
        self._sockets, self._threads = [], []
        self._flowing, self._lock = threading.Event(), threading.RLock()
        self._closed = False
        self.restore()
        self._spawn(self._accept)

    def cut(self):
        """Break every connection, and refuse new ones until `restore`."""
        with self._lock:
            self.is_cut = True
            for each in self._sockets:
                with suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)
        self._flowing.set()

    def cut_after(self, size):
        """Cut once `size` more bytes have passed, in either direction."""
        self._cut_at = self.sent + self.received + size

    def hold(self):
        """Pass nothing on and say nothing, as a dead network does, until `restore`."""
        self._flowing.clear()

    def restore(self):
        self.is_cut, self._cut_at = False, float("inf")
        self._flowing.set()

    def close(self):
        self._closed = True
        self.cut()
        socket.create_connection((LOOPBACK, self.port)).close()  # wakes `accept`
        for thread in self._threads:
            thread.join()
        for each in (self._listener, *self._sockets):
            each.close()

    def _spawn(self, *call):
        thread = threading.Thread(target=call[0], args=call[1:], daemon=True)
        thread.start()
        self._threads.append(thread)

    def _accept(self):
        while not (self._closed and self.is_cut):
            client, _ = self._listener.accept()
            with self._lock:
                if self.is_cut:
                    client.close()
                    continue
                server = socket.create_connection((LOOPBACK, self._target))
                self._sockets += [client, server]
                self.connections += 1
                self._spawn(self._pump, client, server, "sent")
                self._spawn(self._pump, server, client, "received")

    def _pump(self, source, sink, counter):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                self._flowing.wait()
                with self._lock:
                    setattr(self, counter, getattr(self, counter) + len(data))
                    if self.sent + self.received > self._cut_at:
                        self.cut()
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


@dataclass
class Server:
    address: str  # through the relay
    direct_address: str
    relay: Relay
    home: Path  # on the far side
    client_home: Path

    @asynccontextmanager
    async def host(self, address=""):
        """A new `Host` for this server, as a new flywheel would have."""
        async with open_group(config.Host(name="far", ssh=address or self.address)) as group:
            yield group.machine("far")


@contextmanager
def serving(folder, listen, *, path=None, max_sessions=10):
    """Run a server under `folder`. `listen` is `openssh` or `in_process`."""
    home, dot_ssh = folder / "far", folder / "near" / ".ssh"
    home.mkdir(parents=True)
    dot_ssh.mkdir(parents=True)
    for name in (folder / "host_key", dot_ssh / "id_ed25519"):
        key = asyncssh.generate_private_key("ssh-ed25519")
        name.touch(0o600)
        key.write_private_key(name)
        key.write_public_key(f"{name}.pub")
    shutil.copy(dot_ssh / "id_ed25519.pub", folder / "authorized_keys")
    environment = {"HOME": str(home), "PATH": path or os.environ["PATH"]}
    with ExitStack() as stack:
        port = stack.enter_context(listen(folder, environment, max_sessions))
        relay = Relay(port)
        stack.callback(relay.close)
        names = f"[{LOOPBACK}]:{port},[{LOOPBACK}]:{relay.port}"
        (dot_ssh / "known_hosts").write_text(f"{names} {(folder / 'host_key.pub').read_text()}")
        at = f"{getpass.getuser()}@{LOOPBACK}"
        yield Server(f"{at}:{relay.port}", f"{at}:{port}", relay, home, dot_ssh.parent)


@contextmanager
def openssh(folder, environment, max_sessions):
    program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "these tests need OpenSSH's sshd: install openssh-server"
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)  # as its service would; only root's sshd needs it
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    variables = " ".join(f'"{name}={value}"' for name, value in environment.items())
    (folder / "sshd_config").write_text(f"""
        ListenAddress {LOOPBACK}:{port}
        HostKey "{folder}/host_key"
        AuthorizedKeysFile "{folder}/authorized_keys"
        PidFile "{folder}/sshd.pid"
        AuthenticationMethods publickey
        StrictModes no
        PermitUserRC no
        AcceptEnv LC_*
        MaxSessions {max_sessions}
        SetEnv {variables}
    """)
    log = folder / "sshd.log"
    with subprocess.Popen([program, "-D", "-f", folder / "sshd_config", "-E", log]) as process:
        try:
            while not (folder / "sshd.pid").exists():  # written once it listens
                assert process.poll() is None, log.read_text()
                time.sleep(0.01)
            yield port
        finally:
            process.terminate()


@contextmanager
def in_process(folder, environment, max_sessions):
    connections, sessions = [], set()

    async def session(process):
        sessions.add(asyncio.current_task())
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        child = await asyncio.create_subprocess_shell(
            process.command, env=environment, cwd=folder, start_new_session=True, **pipes
        )

        async def feed():
            # A client that gives up on opening a session sends TERM, which ends up here.
            with suppress(OSError, asyncssh.Error, asyncssh.SignalReceived):
                while data := await process.stdin.read(1 << 16):
                    child.stdin.write(data)
            child.stdin.close()

        async def drain(source, sink):
            while data := await source.read(1 << 16):
                with suppress(OSError):
                    sink.write(data)

        feeding = asyncio.create_task(feed())
        try:
            await asyncio.gather(
                drain(child.stdout, process.stdout), drain(child.stderr, process.stderr)
            )
            process.exit(await child.wait())
        finally:
            feeding.cancel()
            child.stdin.close()

    async def start():
        return await asyncssh.listen(
            LOOPBACK,
            0,
            config=None,
            server_host_keys=[folder / "host_key"],
            authorized_client_keys=str(folder / "authorized_keys"),
            acceptor=connections.append,
            process_factory=session,
            encoding=None,
            max_sessions=max_sessions,
        )

    async def stop():
        listener.close()
        for connection in connections:
            connection.abort()
        if sessions:
            await asyncio.wait(sessions, timeout=20)

    with start_blocking_portal("asyncio") as portal:
        listener = portal.call(start)
        try:
            yield listener.get_port()
        finally:
            portal.call(stop)


@pytest.fixture
def serve_ssh(tmp_path_factory, monkeypatch):
    """Starts a server, with the arguments of `serving`, and makes this user its client."""
    with ExitStack() as stack:

        def serve(listen, **options):
            server = stack.enter_context(serving(tmp_path_factory.mktemp("ssh"), listen, **options))
            monkeypatch.setenv("HOME", str(server.client_home))
            monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
            return server

        yield serve


@pytest.fixture
def ssh_server(serve_ssh):
    return serve_ssh(in_process)


@pytest.fixture
def sshd(serve_ssh):
    return serve_ssh(openssh)
