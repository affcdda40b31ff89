"""All that was decided at dispatch, kept beside the run file, so any process can see it through."""

import os
import sys
from pathlib import Path

import msgspec
from msgspec.structs import replace

from flywheel import config as configuration
from flywheel import files, streams
from flywheel.config import Worker
from flywheel.factory.attempts.checks import money_left, program_of
from flywheel.factory.attempts.draft import Draft, Request
from flywheel.factory.attempts.git_guard import guarded
from flywheel.factory.attempts.git_writes import GitState
from flywheel.factory.attempts.messages import on_project_gates
from flywheel.factory.attempts.sessions import carried_plan, spent_by
from flywheel.factory.context import Factory
from flywheel.factory.trees.environment import environment
from flywheel.factory.trees.pool import Site
from flywheel.factory.trees.variables import pip_fence
from flywheel.paths import Paths
from flywheel.protocol.brief import parse_header
from flywheel.runtime import Environment, Job, Limits


class Supervised(msgspec.Struct, frozen=True):
    """A run of an agent, be it a worker or a reviewer."""

    job: Job
    context: streams.Context
    limits: Limits


class Away(msgspec.Struct, frozen=True):
    """Where an attempt runs, if not here."""

    host: str
    seat: int  # the number of its tree there
    stem: str  # its job's, there


class Manifest(Supervised, frozen=True):
    before: str  # the tree's contents at dispatch
    git: GitState
    away: Away | None = None


def load_manifest(paths: Paths, task: str, attempt: str) -> Manifest | None:
    """None if the attempt was dispatched by another tool or in another clone."""
    try:
        found = msgspec.json.decode(paths.run(task, attempt, ".json").read_bytes(), type=Manifest)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
    # Most of it is the rules and the deny list, which a thousand agents can share.
    job = replace(found.job, argv=tuple(map(sys.intern, found.job.argv)))
    context = replace(found.context, denied=tuple(map(sys.intern, found.context.denied)))
    return replace(found, job=job, context=context)


async def write_manifest(
    factory: Factory, draft: Draft, site: Site, *, base: str, before: str, git: GitState
) -> None:
    """Write the manifest, the agent's input, and any file that its command line names."""
    worker, history = draft.worker, factory.history(draft.task)
    stem = factory.paths.run(draft.task, draft.attempt)
    budget = money_left(factory, draft.task, worker)
    launch = replace(
        launch_of(factory, worker, stem, site.path),
        task=draft.task,
        attempt=draft.attempt,
        model=draft.model,
        session=draft.session,
        budget_usd=budget,
    )
    lead = streams.lead_message(resume=bool(draft.session), increment=draft.request.increment)
    if not (draft.session or parse_header(draft.prompt).gates):
        lead = on_project_gates(draft.header.gates) + lead
    tools = environment(factory, site, draft.task, base)
    prompt, away = f"{lead}\n".encode() + draft.prompt, None
    if mirror := site.mirror:
        from flywheel.factory.remote.launch import send_job

        job, denied = await send_job(factory, mirror, worker, launch, tools, prompt)
        away = Away(mirror.machine.name, mirror.number, str(mirror.beside(stem.name)))
    else:
        job, denied = write_job(factory, worker, launch, tools, prompt)
    manifest = Manifest(
        job=job,
        context=streams.Context(
            task=draft.task,
            attempt=draft.attempt,
            adapter=worker.adapter,
            model=draft.model,
            workdir=job.cwd,
            gates=draft.header.gates,
            denied=denied,
            session=draft.session,
            checked_in=bool(carried_plan(history, draft.session, draft.attempt)),
            spent_before=spent_by(history, draft.session),
        ),
        limits=limits_of(factory, worker, budget, draft.request),
        before=before,
        git=git,
        away=away,
    )
    files.replace(Path(f"{stem}.json"), msgspec.json.encode(manifest), mode=0o600)


def launch_of(factory: Factory, worker: Worker, stem: Path, workdir: Path) -> streams.Launch:
    """What the config asks of `worker`, whatever the task."""
    config = factory.config
    return streams.Launch(
        workdir=str(workdir),
        model=worker.model,
        variant=worker.variant,
        permission_mode=worker.permission_mode,
        max_turns=config.max_turns(worker),
        allowed_tools=worker.permitted_tools,
        denied_tools=worker.denied_tools,
        denied_commands=config.worker_policy.deny,
        mcp=worker.mcp,
        shell_timeout=float(config.limits.shell_timeout),
        stem=str(stem),
        root=str(factory.paths.root),
        recording=str(factory.paths.root / worker.model),
        settings=_settings(streams.adapter(worker.adapter)),
    )


def write_job(
    factory: Factory, worker: Worker, launch: streams.Launch, tools: Environment, prompt: bytes
) -> tuple[Job, tuple[str, ...]]:
    """Write the files that the agent starts from. Returns its job, and the patterns denied it."""
    command, stem = streams.adapter(worker.adapter).command(launch), launch.stem
    job = Job(
        stem=stem,
        argv=(*program_of(factory, worker), *command.args),
        cwd=launch.workdir,
        environment=tools
        | pip_fence(factory.paths.root, Path(launch.workdir), tools)
        | guarded(factory, Path(stem))
        | Environment(set=command.env, defaults=command.env_defaults),
        input=f"{stem}.in",
        output=f"{stem}.jsonl",
        errors=f"{stem}.err",
        ceiling=float(factory.config.limits.attempt_timeout),
    )
    forget_files(stem)
    for path, text in command.files.items():
        files.replace(factory.paths.root / path, text, mode=0o600)
    files.replace(Path(job.input), command.preamble.encode() + prompt, mode=0o600)
    return job, command.denied


def forget_files(stem: str) -> None:
    """A ledger that was rewound gives out an attempt's number again; old files must not count."""
    for suffix in (".status", ".stop", ".jsonl", ".err"):
        Path(stem + suffix).unlink(missing_ok=True)


def limits_of(factory: Factory, worker: Worker, budget: float, request: Request) -> Limits:
    return Limits(
        start=_start_timeout(factory, worker, request),
        stall=float(request.stall_timeout or worker.stall_timeout),
        linger=float(factory.config.limits.linger),
        output_bytes=factory.config.limits.run_file_bytes,
        cost=budget,
    )


def _settings(adapter: streams.Adapter) -> tuple[bytes, ...]:
    paths = (Path(path).expanduser() for path in adapter.settings(os.environ))
    return tuple(path.read_bytes() for path in paths if path.is_file())


def _start_timeout(factory: Factory, worker: Worker, request: Request) -> float:
    """Unless the user chose a time, an agent that is mute until its model answers gets longer."""
    start = factory.config.limits.start_timeout
    is_chosen = request.start_timeout or start != configuration.Limits().start_timeout
    if is_chosen or streams.adapter(worker.adapter).greets:
        return float(request.start_timeout or start)
    return float(start + (request.stall_timeout or worker.stall_timeout))
