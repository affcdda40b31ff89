import os
import subprocess

import anyio
import psutil
import pytest

from flywheel.concurrency import background
from flywheel.runtime import Claims, Environment, Job, LocalHost, run_command
from tests.project import runs

pytestmark = pytest.mark.anyio


@pytest.fixture
async def host():
    host = LocalHost()
    async with background() as services:
        services.start_soon(host.serve)
        yield host


def job(folder, script):
    out = str(folder / "out")
    return Job(
        stem=str(folder / "job"),
        argv=("sh", "-c", script),
        cwd=str(folder),
        environment=Environment(),
        output=out,
        errors=out,
    )


async def test_a_job_starts_once_and_any_host_can_read_its_end(host, tmp_path):
    once = job(tmp_path, "echo ran; exit 3")
    assert not (await host.status(once)).started
    await host.start(once)
    await LocalHost().start(once)
    await host.wait(once)
    await host.start(once)
    assert (await LocalHost().status(once)).rc == 3
    assert await host.read(once, 1) == b"an\n"
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o600
    await host.end(once)


async def test_ending_a_job_finds_a_child_that_cleared_its_environment(host, tmp_path):
    parent = job(tmp_path, "env -i sleep 600 & echo $!; wait")
    await host.start(parent)
    await host.wait(parent, 0)
    await host.end(parent)
    assert not runs(int(await host.read(parent, 0)))


async def test_a_job_is_ended_where_environments_are_hidden(host, tmp_path, monkeypatch):
    monkeypatch.setattr(psutil.Process, "environ", lambda process: {})
    parent = job(tmp_path, "sleep 60 & echo $!; wait")
    await host.start(parent)
    await host.wait(parent, 0)
    await LocalHost().end(parent)
    assert not runs(int(await host.read(parent, 0)))
    await host.end(parent)


async def test_a_cancelled_command_leaves_no_process(host, tmp_path):
    pid = tmp_path / "pid"

    async def command():
        await run_command(
            host,
            "sleep 600 & echo $! >pid; wait",
            stem=tmp_path / "job",
            log=tmp_path / "log",
            cwd=tmp_path,
            environment=Environment(),
            timeout=600,
        )

    async with anyio.create_task_group() as group:
        group.start_soon(command)
        while not (pid.exists() and pid.read_text()):
            await anyio.sleep(0.01)
        group.cancel_scope.cancel()
    assert not runs(int(pid.read_text()))


async def test_a_claim_nests_in_its_task_and_excludes_others(tmp_path):
    claims, seen = Claims.at(tmp_path / "claims"), []

    async def try_to():
        with claims.claim("a") as ours:
            seen.append(ours)

    with claims.claim("a"):
        await try_to()
        async with anyio.create_task_group() as group:
            group.start_soon(try_to)
    await try_to()
    assert seen == [True, False, True]


def test_a_job_whose_start_cannot_be_recorded_does_not_run(tmp_path):
    """As on a full disk. It would pass for never started, and be run a second time."""
    with open(os.devnull) as unwritable:
        subprocess.run(
            job(tmp_path, "touch ran").wrapped,
            cwd=tmp_path,
            stdout=unwritable,
            start_new_session=True,
        )
    assert not (tmp_path / "ran").exists()
