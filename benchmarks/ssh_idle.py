"""CPU seconds to follow 200 idle jobs for 20 seconds, through sshd on loopback and locally."""

import os
import time
from functools import partial
from unittest.mock import patch

import anyio
import psutil

from benchmarks._harness import Contender, Failed, Sample, Scratch
from flywheel.concurrency import background
from flywheel.runtime import Environment, Host, Job, LocalHost
from tests.sshd import openssh, serving

JOBS = 200
SECONDS = 20


def contenders() -> list[Contender]:
    return [
        Contender("over SSH", partial(anyio.run, over_ssh)),
        Contender("local", partial(anyio.run, locally)),
    ]


async def over_ssh(scratch: Scratch) -> Sample:
    with serving(scratch.path, openssh) as server:
        with patch.dict(os.environ, HOME=str(server.client_home), SSH_AUTH_SOCK=""):
            async with server.host() as host:
                sample = await follow(host, scratch)
        print(f"  {server.relay.connections} connections")
        return sample


async def locally(scratch: Scratch) -> Sample:
    host = LocalHost()
    async with background() as services:
        services.start_soon(host.serve)
        return await follow(host, scratch)


async def follow(host: Host, scratch: Scratch) -> Sample:
    """Counts both ends, from the moment that the jobs fall silent."""
    jobs = [
        Job(
            stem=f"{scratch.path}/runs/{number}",
            argv=("sleep", "600"),
            cwd=str(scratch.path),
            environment=Environment(),
            output=f"{scratch.path}/runs/{number}.out",
            errors=f"{scratch.path}/runs/{number}.err",
        )
        for number in range(JOBS)
    ]
    try:
        async with anyio.create_task_group() as group:
            for job in jobs:
                group.start_soon(host.start, job)
        before = cpu_seconds()
        with anyio.move_on_after(SECONDS):
            async with anyio.create_task_group() as group:
                for job in jobs:
                    group.start_soon(host.wait, job, 0)
        spent = cpu_seconds() - before
        if not all([(await host.status(job)).alive for job in jobs]):
            raise Failed("a job ended")
        return Sample(spent, psutil.Process().memory_info().rss / 2**20)
    finally:
        for job in jobs:
            await host.end(job)


def cpu_seconds() -> float:
    descendants = psutil.Process().children(recursive=True)
    return time.process_time() + sum(sum(each.cpu_times()[:4]) for each in descendants)
