"""Putting an agent's job, and the files that it starts from, on its host."""

import os
from pathlib import Path

from msgspec.structs import replace

from flywheel import streams
from flywheel.config import Worker
from flywheel.factory.attempts import git_guard
from flywheel.factory.attempts.manifest import forget_files
from flywheel.factory.context import Factory
from flywheel.factory.remote.link import sh, written
from flywheel.factory.remote.mirror import Mirror
from flywheel.factory.trees.variables import pip_fence
from flywheel.runtime import Environment, Job

_OWN_SETTINGS = ".flywheel/opencode-worker.json"  # an adapter may name it, from the root


def far_program(worker: Worker) -> tuple[str, ...]:
    return worker.command or (streams.adapter(worker.adapter).program,)


async def send_job(
    factory: Factory,
    mirror: Mirror,
    worker: Worker,
    launch: streams.Launch,
    tools: Environment,
    prompt: bytes,
) -> tuple[Job, tuple[str, ...]]:
    """As `write_job`. The job's own files are named as they are here; all else is the host's."""
    adapter, machine, stem = streams.adapter(worker.adapter), mirror.machine, launch.stem
    far = mirror.beside(Path(stem).name)
    if (factory.paths.root / _OWN_SETTINGS).is_file():
        await machine.lend(_OWN_SETTINGS)
    command = adapter.command(
        replace(
            launch,
            workdir=str(mirror.path),
            stem=str(far),
            root=str(machine.root),
            recording=f"{far}.recording",
            settings=await _settings(mirror, adapter),
        )
    )
    contents = {path: text.encode() for path, text in command.files.items()}
    contents[f"{far}.in"] = command.preamble.encode() + prompt
    if f"{far}.recording" in command.args:
        contents[f"{far}.recording"] = Path(launch.recording).read_bytes()
    forget_files(stem)
    mirror.stem = str(far)
    lines = b"".join(written(Path(path), data) for path, data in contents.items())
    await mirror.ask('rm -f "$state"/agent/*\nwrite_files\n', lines)

    job = Job(
        stem=stem,
        argv=(*far_program(worker), *command.args),
        cwd=str(mirror.path),
        environment=tools
        | pip_fence(factory.paths.root, Path(mirror.path), tools)
        | git_guard.leading_path(str(mirror.state / "guard"))
        | Environment(set=command.env, defaults=command.env_defaults),
        input=f"{stem}.in",
        output=f"{stem}.jsonl",
        errors=f"{stem}.err",
        ceiling=float(factory.config.limits.attempt_timeout),
    )
    return job, command.denied


async def _settings(mirror: Mirror, adapter: streams.Adapter) -> tuple[bytes, ...]:
    """The agent's own settings on the host, which a variable such as `CODEX_HOME` may move."""
    if not adapter.settings({}):
        return ()
    listing = os.fsdecode(await mirror.ask("env | grep '^[A-Z_]*HOME=' || :\n"))
    homes = dict(line.split("=", 1) for line in listing.splitlines())
    paths = (
        path.replace("~", homes.get("HOME", "~"), path[0] == "~")
        for path in adapter.settings(homes)
    )
    texts = [await mirror.ask(sh("cat", path).strip() + " || :\n") for path in paths]
    return tuple(filter(None, texts))
