"""The SSH host beyond the contract: trust, the user's settings, and broken connections."""

import os
import subprocess

import anyio
import asyncssh
import pytest
from msgspec.structs import replace

from flywheel import config
from flywheel.errors import FlywheelError
from flywheel.runtime import Unreachable, open_group
from tests.runtime.test_host_contract import first_words, job, output_of
from tests.sshd import LOOPBACK, in_process, openssh

pytestmark = pytest.mark.anyio


@pytest.fixture(
    params=[
        pytest.param(("asyncio", in_process), id="asyncio-asyncssh"),
        pytest.param(("asyncio", openssh), id="asyncio-sshd", marks=pytest.mark.real),
        pytest.param(("trio", openssh), id="trio-sshd", marks=pytest.mark.real),
    ]
)
def kind(request):
    return request.param


@pytest.fixture
def anyio_backend(kind):
    return kind[0]


@pytest.fixture
def server(serve_ssh, kind):
    return serve_ssh(kind[1])


@pytest.fixture
async def host(server):
    async with server.host() as host:
        yield host


def write(server, name, text):
    (server.client_home / ".ssh" / name).write_text(text)


async def test_an_unknown_or_changed_host_key_is_refused(server, host):
    entry = f"[{LOOPBACK}]:{server.relay.port}"
    other = asyncssh.generate_private_key("ssh-ed25519").export_public_key().decode()
    for known, settings in [
        ("", ""),
        (f"{entry} {other}", ""),
        ("", "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null"),
        ("", "UserKnownHostsFile none"),
    ]:
        write(server, "known_hosts", known)
        write(server, "config", settings)
        with pytest.raises(FlywheelError, match="host key") as refused:
            await host.run("touch ran")
        assert f"ssh-keygen -R '{entry}'" in refused.value.fix
    assert not (server.home / "ran").exists()


async def test_the_users_config_names_the_machine_and_its_key(server):
    key = server.client_home / ".ssh" / "id_ed25519"
    key.rename(key.with_name("other"))
    key.with_suffix(".pub").unlink()
    async with server.host() as host:
        with pytest.raises(FlywheelError, match="ssh-add"):
            await host.run("")
    alias = f"Host Box\nHostName {LOOPBACK}\nPort {server.relay.port}\nIdentityFile ~/.ssh/other\n"
    write(server, "config", alias + "RequestTTY force\nRemoteCommand false\n")
    async with server.host("Box") as host:
        assert await host.run("echo a") == (0, b"a\n", b"")
    write(server, "config", "Port none")
    async with server.host("Box") as host:
        with pytest.raises(FlywheelError, match="SSH settings"):
            await host.run("")


@pytest.mark.real
async def test_the_ssh_agent_logs_in_and_is_not_forwarded(server, host, monkeypatch):
    key, socket = server.client_home / ".ssh" / "id_ed25519", server.client_home / "agent"
    monkeypatch.setenv("SSH_AUTH_SOCK", str(socket))
    write(server, "config", "ForwardAgent yes")
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL) as agent:
        try:
            while subprocess.run(["ssh-add", key], capture_output=True).returncode:
                assert agent.poll() is None
            key.unlink()
            assert await host.run('echo "<$SSH_AUTH_SOCK>"') == (0, b"<>\n", b"")
        finally:
            agent.terminate()


async def test_a_job_outlives_a_cut_and_is_followed_on(server, host, tmp_path):
    slow = job(tmp_path, "echo a; until [ -e go ]; do sleep 0.02; done; echo b")
    await first_words(host, slow)
    server.relay.cut()
    for call in (host.wait, host.status, host.start, host.end):
        with pytest.raises(Unreachable):
            await call(slow)
    (tmp_path / "go").touch()
    server.relay.restore()
    assert await output_of(host, slow) == b"a\nb\n"


@pytest.mark.real
async def test_a_silent_network_is_noticed(server, host):
    write(server, "config", "ServerAliveInterval 1\nServerAliveCountMax 2\nConnectTimeout 3")
    await host.run("")
    server.relay.hold()
    for _ in ("by keep-alives", "by the handshake's timeout"):
        with pytest.raises(Unreachable):
            await host.run("")
    server.relay.restore()
    assert (await host.run("echo back")).output == b"back\n"


async def test_a_script_whose_input_or_text_was_cut_short_does_not_run(server):
    for script, input in [("cat >got", b"touch got\n" * 99999), ("touch got\n" * 99999, b"")]:
        async with server.host() as host:
            await host.run("")
            server.relay.cut_after(300_000)
            with pytest.raises(Unreachable):
                await host.run(script, input)
            server.relay.restore()
            assert (await host.run("sleep 0.2; ls")).output == b""


async def test_calls_that_meet_a_cut_print_nothing(server, host, monkeypatch, caplog):
    await host.run("")
    create_session = asyncssh.SSHClientConnection.create_session

    def cut_first(connection, *args, **options):
        server.relay.cut()
        return create_session(connection, *args, **options)

    async def call():
        with pytest.raises(Unreachable):
            await host.run("sleep 0.1")

    monkeypatch.setattr(asyncssh.SSHClientConnection, "create_session", cut_first)
    async with anyio.create_task_group() as calls:
        for _ in range(12):
            calls.start_soon(call)
    assert not caplog.records


async def test_any_bytes_travel_and_no_script_disturbs_the_next(host):
    data = b"-%s\\" + bytes(range(256))
    assert await host.run("cat; printf '\\377' >&2", data) == (0, data, b"\xff")
    assert (await host.run("(sleep 0.05; echo late) & echo é")).output == "é\nlate\n".encode()
    with anyio.move_on_after(0.05):
        await host.run("sleep 0.3; echo abandoned")
    assert await host.run("echo next") == (0, b"next\n", b"")


async def test_more_calls_than_sessions_take_more_connections(serve_ssh, kind):
    server = serve_ssh(kind[1], max_sessions=2)
    meet = "touch {}; until [ $(ls | wc -l) -eq 5 ]; do sleep 0.02; done"
    async with server.host() as host, anyio.create_task_group() as group:
        for number in range(5):
            group.start_soon(host.run, meet.format(number))
    assert server.relay.connections == 3


async def test_starts_that_race_run_the_job_once(host, tmp_path):
    once = job(tmp_path, "echo ran")
    async with anyio.create_task_group() as group:
        for _ in range(4):
            group.start_soon(host.start, once)
    assert await output_of(host, once) == b"ran\n"


async def test_a_job_has_the_usual_umask_and_can_be_interrupted(host, tmp_path):
    umask = (await host.run("umask")).output
    assert await output_of(host, job(tmp_path, "umask; kill -s INT $$; echo ignored")) == umask


async def test_neither_send_env_nor_bashrc_reaches_a_job(server, host, tmp_path, monkeypatch):
    monkeypatch.setenv("LC_SECRET", "leaked")
    write(server, "config", "SendEnv LC_*\n")
    (server.home / ".bashrc").write_text("echo noise\n")
    assert await output_of(host, job(tmp_path, "bash -c 'echo \"[$LC_SECRET]\"'")) == b"[]\n"


@pytest.mark.real
async def test_a_reused_pid_is_not_the_job_and_a_stubborn_job_is_killed(host, tmp_path):
    stubborn = job(tmp_path, "trap '' TERM; echo; sleep 600", name="stubborn")
    await first_words(host, stubborn)
    rebooted = job(tmp_path, "")
    with open(stubborn.status_file) as theirs, open(rebooted.status_file, "w") as ours:
        ours.write(theirs.read())
    assert await host.status(rebooted) == (True, False, None, False)
    await host.end(rebooted)
    assert (await host.status(stubborn)).alive
    await host.end(stubborn)
    assert not (await host.status(stubborn)).alive


async def test_a_job_that_cannot_start_says_why(host, tmp_path):
    homeless = job(tmp_path, "")
    with pytest.raises(FlywheelError, match=r"could not start sh.*absent"):
        await host.start(replace(homeless, cwd=os.path.join(tmp_path, "absent")))
    assert not (await host.status(homeless)).started


async def test_a_group_hands_out_its_slots_without_connecting(server):
    async with open_group(config.Host(name="far", ssh=server.address, slots=1)) as group:
        assert await group.reserve("a") is await group.reserve("a")
        with anyio.move_on_after(0.01) as full:
            await group.reserve("b")
        await group.release("a")
        assert [await group.reserve("b")] == await group.machines()
    assert full.cancelled_caught and not server.relay.connections
    with pytest.raises(FlywheelError, match="not an SSH address"):
        async with server.host("-oProxyCommand=false"):
            pass
