"""What every kind of host must do. The machines share this disk, so the tests can look there."""

import os
import shutil
from contextlib import asynccontextmanager

import anyio
import psutil
import pytest

from flywheel.concurrency import background
from flywheel.runtime import FULL_READ, MARK, Environment, Job, LocalHost
from tests.project import runs
from tests.sshd import openssh

pytestmark = pytest.mark.anyio


@asynccontextmanager
async def local():
    host = LocalHost()
    async with background() as services:
        services.start_soon(host.serve)
        yield host


@pytest.fixture
def local_machine():
    return local


@pytest.fixture
def ssh_machine(ssh_server):
    return ssh_server.host


@pytest.fixture
def sshd_machine(sshd):
    return sshd.host


@pytest.fixture
def sshd_machine_like_a_mac(serve_ssh, tmp_path_factory):
    """Its `sh` is bash, and it has no setsid, no tool beyond these, and no word of Linux."""
    tools = tmp_path_factory.mktemp("tools")
    for name in "awk cat date env find head mkdir mktemp perl ps rm sleep tail touch wc".split():
        (tools / name).symlink_to(shutil.which(name))
    (tools / "sh").symlink_to(shutil.which("bash"))
    (tools / "uname").write_text("#!/bin/sh\necho Darwin\n")
    (tools / "uname").chmod(0o755)
    return serve_ssh(openssh, path=str(tools)).host


@pytest.fixture(
    params=[
        "local_machine",
        pytest.param("dask_machine", marks=pytest.mark.real),
        "ssh_machine",
        pytest.param("sshd_machine", marks=pytest.mark.real),
        pytest.param("sshd_machine_like_a_mac", marks=pytest.mark.real),
    ]
)
def connect(request):
    """Each call gives `async with` a new `Host` for one machine, as a new flywheel would have."""
    return request.getfixturevalue(request.param)


@pytest.fixture
async def host(connect):
    async with connect() as host:
        yield host


def job(folder, script, *, name="job", environment=None, **fields):
    stem = folder / "it's $new" / name
    return Job(
        stem=str(stem),
        argv=("sh", "-c", script),
        cwd=str(folder),
        environment=environment or Environment(),
        output=f"{stem}.out",
        errors=f"{stem}.err",
        **fields,
    )


async def output_of(host, job):
    await host.start(job)
    await host.wait(job)
    await host.end(job)
    output = b""
    while chunk := await host.read(job, len(output)):
        output += chunk
    return output


async def first_words(host, job):
    await host.start(job)
    await host.wait(job, 0)
    return await host.read(job, 0)


async def test_a_script_gets_its_input_and_reports_everything(host):
    data = os.urandom(1 << 20)
    assert await host.run("cat; echo 'it'\\''s\nbad' >&2; exit 3", data) == (
        3,
        data,
        b"it's\nbad\n",
    )
    assert await host.run("exit 0", data) == (0, b"", b"")
    assert await host.run("cat; cd /; left=over") == (0, b"", b"")
    assert (await host.run("if")).rc
    assert (await host.run('[ . -ef "$HOME" ] && [ -z "$left" ]')).rc == 0


async def test_a_job_starts_once_and_a_later_flywheel_reads_its_end(connect, tmp_path):
    once = job(tmp_path, "echo ran; until [ -e go ]; do sleep 0.02; done; echo on; exit 3")
    async with connect() as host:
        assert not (await host.status(once)).started
        assert await host.read(once, 0) == b""
        assert await first_words(host, once) == b"ran\n"
    async with connect() as host:
        await host.start(once)
        assert (await host.status(once)).alive
        (tmp_path / "go").touch()
        assert await output_of(host, once) == b"ran\non\n"
        assert await host.status(once) == (True, False, 3, False)
        assert await host.read(once, 5) == b"n\n"
    assert os.stat(once.output).st_mode & 0o777 == 0o600


async def test_a_forgotten_job_can_start_anew(host, tmp_path):
    again = job(tmp_path, "echo ran")
    await output_of(host, again)
    await host.forget(again)
    assert not (await host.status(again)).started
    assert await output_of(host, again) == b"ran\nran\n"


async def test_input_and_large_binary_output_arrive_whole(host, tmp_path):
    data = os.urandom(3 << 20)
    (tmp_path / "in").write_bytes(data)
    assert await output_of(host, cat := job(tmp_path, "cat", input=str(tmp_path / "in"))) == data
    assert len(await host.read(cat, 1)) >= FULL_READ


async def test_a_job_gets_its_environment_and_secrets_stay_out_of_sight(host, tmp_path):
    environment = Environment(
        set={"SET": "a 'b'\n$c"},
        defaults={"HOME": "no", "DEFAULT": "yes"},
        unset=("LOGNAME",),
        path_first=("/first one",),
    )
    script = f'echo "$SET|$DEFAULT|$LOGNAME|${{PATH%%:*}}|${MARK}|$PWD|$HOME|$KEY"; sleep 600'
    shown, secret = job(tmp_path, script, environment=environment), os.urandom(8).hex()
    await host.start(shown, {"KEY": secret})
    *words, home, key = (await first_words(host, shown)).decode().strip().split("|")
    argvs = [process.info["cmdline"] for process in psutil.process_iter(["cmdline"])]
    await host.end(shown)
    assert words == ["a 'b'\n$c", "yes", "", "/first one", shown.stem, str(tmp_path)]
    assert home != "no" and key == secret and secret not in str(argvs)


async def test_ending_a_job_finds_all_of_it_and_nothing_else(host, tmp_path):
    script = "env -i sleep 600 & a=$!; perl -MPOSIX -e 'setsid; $|=1; print qq(@ARGV $$); sleep' $a"
    ended, spared = job(tmp_path, script, name="r1"), job(tmp_path, "echo; sleep 600", name="r10")
    await first_words(host, spared)
    pids = [int(pid) for pid in (await first_words(host, ended)).split()]
    assert await host.runs_a_command(ended) and not await host.runs_a_command(spared)
    await host.end(ended)
    assert len(pids) == 2 and not any(map(runs, pids))
    assert not (await host.status(ended)).alive and (await host.status(spared)).alive
    await host.end(spared)


async def test_a_job_whose_wrapper_was_killed_has_no_exit_status(host, tmp_path):
    killed = job(tmp_path, "kill -9 0")
    await output_of(host, killed)
    assert await host.status(killed) == (True, False, None, False)


async def test_changed_files_are_noticed_but_not_in_git(host, tmp_path):
    tree = tmp_path / "tree"
    (tree / ".git").mkdir(parents=True)
    for name in (".git/index", "old"):
        (tree / name).touch()
    os.utime(tree / "old", (0, 0))
    assert not await host.files_changed(job(tree, ""), within=60)
    (tree / "new").touch()
    assert await host.files_changed(job(tree, ""), within=60)


async def test_many_jobs_run_at_once_and_a_cancelled_wait_harms_none(host, tmp_path):
    os.mkfifo(tmp_path / "never")
    jobs = [job(tmp_path, f"echo {n}; read x <never", name=str(n)) for n in range(14)]
    said = {}

    async def follow(one):
        said[one.stem] = int(await first_words(host, one))
        with anyio.move_on_after(0.05):
            await host.wait(one)
        assert (await host.status(one)).alive

    for step in (follow, host.end):
        async with anyio.create_task_group() as group:
            for one in jobs:
                group.start_soon(step, one)
    assert [said[one.stem] for one in jobs] == list(range(14))
